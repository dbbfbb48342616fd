"""Replaying recorded traffic on the simulator, under another configuration."""
