"""Read-only figures from the kernel's state, for the snapshot, balances and pages."""
