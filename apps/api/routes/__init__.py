"""The governance viewsets. Every module here is found by itself, and registers its own with the router."""
