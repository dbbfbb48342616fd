"""The real kernel on a virtual clock."""
