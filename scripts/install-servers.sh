#!/bin/sh
# Usage: install-servers.sh PYTHON
# The product finds PostgreSQL and Redis or takes them from conda-forge. Failing that, the system's packages.
set -eu
python=$1

provide() {
    finder="$python -m capacity_platform.embedded.programs $1"
    $finder 2>/dev/null && return
    sh "$(dirname "$0")/install-package.sh" "$2" "$3"
    $finder
}

provide postgresql postgresql postgresql@17
provide redis redis-server valkey
