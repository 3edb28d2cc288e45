"""The screens again as other CPUs run them: with vectors of another width, and without this CPU's instructions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kentroid.kernels.runtime.jit import FEATURES, LANES

# For each width: the tile that its usual CPU has, and that CPU's instructions.
CPUS = {
    4: ("float32", ["sse2"]),
    8: ("int16", ["sse2", "avx", "avx2", "fma", "f16c", "bmi", "popcnt"]),
    16: ("float32", []),
}


@pytest.mark.parametrize("lanes", sorted(set(CPUS) - {LANES}))
def test_another_width(lanes):
    (tile, features), env = CPUS[lanes], os.environ | {"KENTROID_LANES": str(lanes)}
    if features and FEATURES.issuperset(features):
        env |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ",".join(f"+{name}" for name in features)}
    else:
        tile = "float32"
    screens = Path(__file__).with_name("test_screens.py")
    chosen = f"(narrow or {tile}) and not prediction and not runner"
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", screens, "-k", chosen]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
