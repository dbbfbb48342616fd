#!/usr/bin/env python
"""The `capacity` command, under the name that Django developers expect."""

from capacity_platform.cli import main

if __name__ == "__main__":
    main()
