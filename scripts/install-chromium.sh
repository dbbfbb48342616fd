#!/bin/sh
# Usage: install-chromium.sh PYTHON
set -eu

if command -v chromium >/dev/null || command -v chromium-browser >/dev/null; then
    exit
elif grep -qsx 'ID=debian' /etc/os-release; then
    sh "$(dirname "$0")/install-package.sh" chromium chromium
else
    "$1" -m playwright install --with-deps --only-shell chromium
fi
