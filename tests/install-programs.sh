#!/bin/sh
# Finds the programs that the tests drive, and installs those that are missing.
set -eu

found() {
    for program in "$@"; do
        command -v "$program" >/dev/null && return
    done
    return 1
}

debian="" homebrew=""
missing() {
    debian="$debian $1" homebrew="$homebrew $2"
}

found chromium chromium-browser google-chrome /Applications/Google\ Chrome.app/Contents/MacOS/* ||
    missing chromium google-chrome
found initdb /usr/lib/postgresql/*/bin/initdb || missing postgresql postgresql
java -version 2>/dev/null || missing default-jre-headless temurin@21

[ -n "$debian" ] || exit 0
echo "Installing what the tests need:$debian" >&2
if found apt-get; then
    [ "$(id -u)" = 0 ] && as_root="" || as_root=sudo
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $debian
elif found brew; then
    brew install $homebrew
else
    echo "Neither apt-get nor brew is here. Install them by hand, then run this again." >&2
    exit 1
fi
