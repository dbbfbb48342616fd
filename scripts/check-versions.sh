#!/bin/bash
# Usage: check-versions.sh PYTHON lowest-direct|highest
# Installs this checkout with the lowest or the newest versions that pyproject.toml allows. Then it runs the
# tests of the code that leans most on libraries, and the demo. Needs uv on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export VIRTUAL_ENV=$scratch/venv

uv venv --quiet --python "$1" "$VIRTUAL_ENV"
uv pip install --quiet --resolution "$2" --requirement pyproject.toml
uv pip freeze --quiet | tee "$scratch/chosen.txt" | xargs
uv pip install --quiet --no-deps --editable .
"$VIRTUAL_ENV/bin/python" scripts/import_everything.py

uv pip install --quiet --constraint "$scratch/chosen.txt" \
    aiosmtpd anthropic boto3 factory-boy openai playwright psutil pytest pytest-django pytest-timeout
"$VIRTUAL_ENV/bin/pytest" --quiet --tb=short --maxfail=3 \
    tests/api/protection/test_bounds.py \
    tests/attention/delivery \
    tests/capacity_platform/test_{celery,redis_over_tls,web}.py \
    tests/configuration/test_{drafting,files,sheets}.py \
    tests/console/single_sign_on \
    tests/gateway/{test_tracing.py,upstreams} \
    tests/promises/test_restarts_fail_no_call.py
"$VIRTUAL_ENV/bin/capacity" demo --port 0 --exit
