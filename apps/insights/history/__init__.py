"""Simulated history, so that a new installation's reports and forecasts have something to show."""
