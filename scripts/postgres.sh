#!/usr/bin/env bash
# Installs PostgreSQL for the tests of exported SQL, if CI is set and the machine has none.
# Elsewhere those tests are skipped without it.
set -euo pipefail

if [ -z "${CI:-}" ] || command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    exit
fi
root=()
[ "$(id -u)" = 0 ] || root=(sudo -n)
"${root[@]}" apt-get update -qq
"${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends postgresql
