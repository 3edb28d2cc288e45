"""Compiled kernels and their cache, in the places where packages really get installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kentroid
from kentroid.kernels.runtime.target import TIER, TIERS

# Every kernel is cached alike, so two small ones stand for all.
SCRIPT = """
import sys
import numpy as np
from kentroid.kernels import selection

labels, largest = np.array([1, 0], np.int32), np.empty(1, np.int32)
selection.relabel(labels, np.array([5, 7], np.int32))
selection.arg_largest(np.array([1.0, 3.0, 2.0]), largest)
assert (labels.tolist(), largest.tolist()) == ([7, 5], [1])
print("numba" in sys.modules)
"""


def start(cache, **settings):
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-W", "error", "-c", SCRIPT]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def compiled(child):
    """Whether the process compiled. If so it must have said so once, and if not it must not have imported Numba."""
    imported_numba, messages = child.communicate(timeout=300)
    assert child.returncode == 0, messages
    assert messages.count("is compiling") == imported_numba.count("True")
    return "True" in imported_numba


@pytest.fixture(scope="module")
def first_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    both = start(cache), start(cache)
    assert any([compiled(both[0]), compiled(both[1])])
    return cache


@pytest.fixture
def cache(first_cache, tmp_path):
    return shutil.copytree(first_cache, tmp_path / "cache")


@pytest.fixture
def install(tmp_path):
    """A copy of the package, and the settings under which it has nowhere to write."""
    ignored = shutil.ignore_patterns("__pycache__")
    kernels = shutil.copytree(Path(kentroid.__file__).parent, tmp_path / "kentroid", ignore=ignored) / "kernels"
    wall = kernels / "__pycache__"
    wall.touch()  # a file where a folder must go stops even root
    return kernels, {"cache": "", "PYTHONPATH": tmp_path, "HOME": wall, "XDG_CACHE_HOME": wall, "LOCALAPPDATA": wall}


def test_two_first_runs_at_once_leave_a_cache_that_works(cache):
    assert not compiled(start(cache))


@pytest.mark.skipif(TIER not in TIERS[:-1], reason="there is no lower tier")
def test_a_cache_from_another_cpu_is_not_used(cache):
    assert compiled(start(cache, KENTROID_CPU=TIERS[-1].name))


def test_a_cache_cut_short_by_a_crash_is_mended(cache):
    for path in cache.rglob("*.bin"):
        path.write_bytes(path.read_bytes()[:100])
    assert compiled(start(cache))
    assert not compiled(start(cache))


def test_a_read_only_install_with_no_home_compiles_and_writes_nothing(install, tmp_path):
    assert compiled(start(**install[1]))
    assert not list(tmp_path.rglob("*.bin"))


def test_built_kernels_serve_until_their_source_changes(install, first_cache):
    kernels, settings = install
    shutil.copytree(first_cache / "kentroid", kernels / "built")
    with (kernels / "ward.py").open("a") as unrelated:
        unrelated.write("# edited\n")
    assert not compiled(start(**settings))
    with (kernels / "selection.py").open("a") as source:
        source.write("# edited\n")
    assert compiled(start(**settings))


def test_a_warm_cache_is_read_behind_a_folder_that_cannot_be_written(install, first_cache):
    assert not compiled(start(**install[1] | {"XDG_CACHE_HOME": first_cache, "LOCALAPPDATA": first_cache}))


def test_numba_disable_jit_matters_only_if_something_must_be_compiled(cache, tmp_path):
    assert not compiled(start(cache, NUMBA_DISABLE_JIT=1))
    _, messages = start(tmp_path / "empty", NUMBA_DISABLE_JIT=1).communicate(timeout=300)
    assert "InputError: Kentroid has to compile a kernel for this CPU, but NUMBA_DISABLE_JIT is set" in messages
