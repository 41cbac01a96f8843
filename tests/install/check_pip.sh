#!/usr/bin/env bash
# check_pip.sh WHAT [PYTEST_ARG...]: installs a wheel or a git+file:// URL in a fresh virtual
# environment outside the checkout, and runs pip/ there.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$root"/tests/install/pip/*.py "$root/examples/demo.py" "$root/docs/python.md" "$work"
cd "$work"
/usr/bin/python3 -m venv venv
venv/bin/pip install --quiet "$1" pandas pyarrow pytest
unset PYTHONPATH STRUCTPIPE_ENGINE
CACHE_DIRECTORY=$work/cache STRUCTPIPE_INSTALLED_FROM=$1 venv/bin/python -m pytest -ra "${@:2}"
