#!/bin/sh
# Runs the demo outside the checkout, as installed from a wheel and from a git URL of HEAD.
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

"${PYTHON:-python3}" -m venv venv
git clone --quiet "$checkout" source
venv/bin/pip wheel --no-deps --wheel-dir dist ./source
rm -rf source

for origin in dist/*.whl "git+file://$checkout"; do
    venv/bin/pip install --no-compile "$origin"
    venv/bin/oddfellows demo --out results
    test -s results/report.html
    rm -r results
    venv/bin/pip uninstall --yes oddfellows
done
