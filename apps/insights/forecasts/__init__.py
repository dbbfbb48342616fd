"""What demand and spend will be, and what to do about it. Nothing here changes a limit."""
