"""Overload, usage, forecasts and what-if."""
