#!/bin/sh
# The programs that tests run on loopback. Where a package also starts a service, the tests do not use that.
set -eu
PATH=$PATH:/usr/sbin

provide() {
    command -v "$1" >/dev/null || sh "$(dirname "$0")/install-package.sh" "$2" "$3"
}

provide openssl openssl openssl
provide pgbouncer pgbouncer pgbouncer
provide prometheus prometheus prometheus
provide promtool promtool prometheus
provide tinyproxy tinyproxy-bin tinyproxy
provide npm npm node
provide faketime faketime libfaketime
provide curl curl curl
provide soffice libreoffice-calc libreoffice

# axe-core, as its lock file pins it.
cd "$(dirname "$0")/../tests/console/axe"
[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --ignore-scripts --no-audit --no-fund
