"""Every decision, with no Django, I/O or clock. `docs/explanation/architecture.md` is the map."""
