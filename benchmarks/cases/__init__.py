"""One case a module. Its docstring's first line is its title, and `run(bench)` yields its figures.

A case that sets `ON_REQUEST = True` runs only when it is named, or with `--all`. One that sets
`LARGE = True` uses `benchmarks.large`, and runs after the others.
"""
