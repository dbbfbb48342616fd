"""Drafts from what a service says that it offers."""
