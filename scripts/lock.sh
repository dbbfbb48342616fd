#!/bin/sh
# Usage: lock.sh UV
# Keeps the versions already pinned where they still fit. To upgrade everything, empty both files first.
set -eu

compile="$1 pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate"
$compile pyproject.toml --output-file requirements.lock
$compile --group dev --constraints requirements.lock --output-file requirements-dev.lock
