"""Who waits, in what order, and until when."""
