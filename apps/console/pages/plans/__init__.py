"""Plans, and the queue of their HUMAN steps."""
