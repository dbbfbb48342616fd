"""The governance routes. Every module here is found by itself, and has a `Routes` named `api`."""
