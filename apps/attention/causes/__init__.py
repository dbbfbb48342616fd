"""What opens an item. Each module turns one kind of state into findings."""
