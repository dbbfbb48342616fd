#!/bin/sh
# Usage: install-package.sh DEBIAN_NAME HOMEBREW_NAME
set -eu

if command -v apt-get >/dev/null; then
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    echo "Installing $1 with apt-get"
    # One unreachable source fails the update, though the others may well have the package.
    $as_root apt-get -qq update || true
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$1" >/dev/null && exit
elif command -v brew >/dev/null; then
    brew install "$2" && exit
fi
echo "Install $1 with this system's package manager, and run make again." >&2
exit 1
