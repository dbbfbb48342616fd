"""Callers and faults against real processes, and a check of what the callers were told."""
