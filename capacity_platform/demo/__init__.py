"""`capacity demo`: the Work Permit batch through a real installation, and again with no admission control."""

from capacity_platform.demo.command import main

__all__ = ["main"]
