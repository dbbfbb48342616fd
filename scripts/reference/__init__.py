"""Writes the manual's reference from the code. Run `python -m scripts.reference` after a change to either."""
