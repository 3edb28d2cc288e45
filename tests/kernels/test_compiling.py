"""Compiled kernels and their cache, in the places where packages really get installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kentroid

# Every kernel is cached alike, so the smallest stands for all. It runs on two types, as some others do.
SCRIPT = """
import numpy as np
from kentroid.kernels import selection
from kentroid.kernels.runtime import jit

with jit.on_compile(lambda: print("compiled")):
    for dtype in (np.int32, np.int64):
        labels = np.array([1, 0], np.int32)
        selection.relabel(labels, np.array([5, 7], dtype))
        assert labels.tolist() == [7, 5], labels
"""


def start(cache, **settings):
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | {name: str(value) for name, value in settings.items()}
    return subprocess.Popen([sys.executable, "-W", "error", "-c", SCRIPT], env=env, stdout=subprocess.PIPE, text=True)


def compiled(child):
    printed, _ = child.communicate(timeout=300)
    assert child.returncode == 0
    return "compiled" in printed


@pytest.fixture(scope="module")
def first_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    both = start(cache), start(cache)
    assert any([compiled(both[0]), compiled(both[1])])
    return cache


@pytest.fixture
def cache(first_cache, tmp_path):
    return shutil.copytree(first_cache, tmp_path / "cache")


def test_two_first_runs_at_once_leave_a_cache_that_works(cache):
    compiled(start(cache))  # the two may have overwritten each other's entries
    assert not compiled(start(cache))


def test_a_cache_from_another_cpu_is_not_used(cache):
    assert compiled(start(cache, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=""))


def test_entries_that_a_race_has_mixed_up_are_compiled_again(cache):
    first, second = sorted(cache.rglob("*.nbc"))[:2]
    codes = first.read_bytes(), second.read_bytes()
    first.write_bytes(codes[1])
    second.write_bytes(codes[0])
    assert compiled(start(cache))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_cache_cut_short_by_a_crash_is_mended(cache, pattern):
    for path in cache.rglob(pattern):
        path.write_bytes(path.read_bytes()[:100])
    assert compiled(start(cache))
    assert not compiled(start(cache))


def test_a_read_only_install_with_no_home(tmp_path):
    package = shutil.copytree(
        Path(kentroid.__file__).parent, tmp_path / "kentroid", ignore=shutil.ignore_patterns("__pycache__")
    )
    wall = package / "kernels" / "__pycache__"
    wall.touch()  # a file where a folder must go stops even root
    assert compiled(start(wall, PYTHONPATH=tmp_path, HOME=wall, XDG_CACHE_HOME=wall, LOCALAPPDATA=wall))
    assert not list(tmp_path.rglob("*.nbi"))
