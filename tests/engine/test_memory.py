"""Dense rows in memory, held to the naive reference at every width of vector."""

import os
import subprocess
import sys

import pytest
from conformance import Conformance, check_model, examples, problems
from hypothesis import given
from hypothesis import strategies as st

from kentroid.kernels.jit import LANES
from kentroid.sources.base import Memory


class TestMemory(Conformance):
    def source(self, X, weights, cosine):
        return Memory(X, weights, cosine, threads=2)


@pytest.mark.skipif("KENTROID_LANES" in os.environ, reason="already at a chosen width")
@pytest.mark.parametrize("lanes", sorted({4, 8, 16} - {LANES}))
def test_other_widths(lanes):
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(command, env=os.environ | {"KENTROID_LANES": str(lanes)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@examples(100)
@given(problems(), st.integers(1, 4))
def test_a_model_agrees_with_direct_distances(problem, count):
    check_model(problem, problem.X, count)
