"""Simulating a workload file: reading it, and showing the report."""
