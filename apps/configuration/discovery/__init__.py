"""Drafts of what a service says that it offers. Nothing here reaches the network."""
