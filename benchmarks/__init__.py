"""Measures the product over HTTP against a real `capacity up`: `python -m benchmarks --help`."""
