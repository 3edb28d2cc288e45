#!/usr/bin/env bash
# Prints the path of a Chromium for the page tests, installing one if the machine has none.
# KENTROID_BROWSER names one to use. PYTHON is the interpreter that has Playwright.
set -uo pipefail
python=${PYTHON:-python3}

found() {
    local name
    for name in chromium google-chrome chromium-browser \
        "/Applications/Chromium.app/Contents/MacOS/Chromium" \
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" \
        "$(command -v chromium >/dev/null || playwrights)"; do
        # Ubuntu's chromium-browser can be a stub that only asks for a snap, so it must prove that it runs.
        if [ -n "$name" ] && "$name" --version >/dev/null 2>&1; then
            command -v "$name"
            return
        fi
    done
    return 1
}

playwrights() {
    "$python" -c 'from playwright.sync_api import sync_playwright
with sync_playwright() as p: print(p.chromium.executable_path)' 2>/dev/null
}

from_apt() {
    local root=()
    command -v apt-get >/dev/null || return 1
    [ "$(id -u)" = 0 ] || root=(sudo -n)
    "${root[@]}" apt-get update -qq &&
        "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
            chromium fonts-dejavu-core
}

if [ -n "${KENTROID_BROWSER:-}" ]; then
    command -v "$KENTROID_BROWSER" && exit
    echo "KENTROID_BROWSER is $KENTROID_BROWSER, which is not a program." >&2
    exit 1
fi
found && exit
echo "Installing Chromium for the page tests." >&2
from_apt >&2 && found && exit
"$python" -m playwright install --no-shell chromium >&2 && found && exit
echo "No Chromium could be found or installed. Install it, or set KENTROID_BROWSER to its path." >&2
exit 1
