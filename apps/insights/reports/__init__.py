"""Questions that the roll-ups answer. Each takes an actor, and reads only what it may see."""
