#!/usr/bin/env bash
# Build the wheel, install it in an empty environment outside the checkout, and run the demo there.
set -euo pipefail
python=${PYTHON:-python3}
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$place" .
"$python" -m venv --without-pip "$place/env"
"$python" -m pip --python "$place/env/bin/python" install --quiet --no-compile "$place"/kentroid-*.whl
cd "$place"
# With Numba turned off and an empty cache, only the kernels in the wheel can serve.
env -u PYTHONPATH NUMBA_DISABLE_JIT=1 NUMBA_CACHE_DIR="$place/cache" env/bin/kentroid demo -o results
test -s results/clustered.csv -a -s results/model.json -a -s results/report.html
