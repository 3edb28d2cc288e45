"""The screens again as other CPUs run them: with vectors of another width, and without this CPU's instructions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from kentroid.kernels.runtime.target import LANES, TIERS, runs_here


@pytest.mark.parametrize("lanes", sorted({4, 8, 16} - {LANES}))
def test_another_width(lanes):
    plain_tiers = [tier for tier in TIERS if tier.lanes == lanes and tier.base is None and runs_here(tier)]
    setting = {"KENTROID_CPU": plain_tiers[0].name} if plain_tiers else {"KENTROID_LANES": str(lanes)}
    tile = "int16 or elkan" if plain_tiers and lanes == 8 else "float32"
    screens = Path(__file__).with_name("test_screens.py")
    chosen = f"(differences or products or {tile}) and not prediction and not runner"
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", screens, "-k", chosen]
    done = subprocess.run(command, env=os.environ | setting, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


WITHOUT_INTEGER_TILES = """
import numpy as np
from kentroid.kernels.runtime import target
target.FEATURES = frozenset()
from kentroid.kernels import hamerly
from kentroid.kernels.compiler.build import all_kernels
for kernel in all_kernels():
    if kernel.dot_products and kernel is not hamerly.assign:  # it leaves its products out by itself
        assert all(variant[0] == np.float32 for variant in kernel.variants), kernel.function
"""


def test_a_cpu_without_integer_tiles_builds_no_kernel_that_needs_them():
    """Their instructions are x86's, so a build on Arm would fail."""
    subprocess.run([sys.executable, "-c", WITHOUT_INTEGER_TILES], check=True)
