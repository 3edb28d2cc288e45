"""Rows in scratch files."""

import errno
import os
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pytest
from conformance import Conformance, check_any_sweeps, check_lloyd, examples, problems
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kentroid import InputError, engine
from kentroid.blocks.dense import DenseBlock
from kentroid.blocks.screens import elkan
from kentroid.core.metric import EUCLIDEAN
from kentroid.core.options import Options
from kentroid.kernels.runtime.tiles import HAS_INT16
from kentroid.sources import scratch as scratch_module
from kentroid.sources import store
from kentroid.sources.scratch import Scratch
from kentroid.sources.store import RowStore

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def stored(X, weights=None, memory=1 << 20):
    rows = RowStore(memory)
    for start in range(0, len(X), 777):
        rows.append(X[start : start + 777], None if weights is None else weights[start : start + 777])
    return rows


class TestDisk(Conformance):
    @pytest.fixture(autouse=True, scope="class")
    @staticmethod
    def move_even_small_arrays():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(scratch_module, "_MIN_KEPT", 64)
            yield

    def source(self, X, weights, metric):
        with stored(X, weights, len(X) // 3 * (X.shape[1] * (X.itemsize + 4) + 64)).source(metric, threads=2) as source:
            return source


@pytest.mark.parametrize("screen", ["hamerly", "yinyang", *(["elkan"] if HAS_INT16 else [])])
@examples(25)
@given(problem=problems(rows=(300, 2000), columns=(7, 64), clusters=(2, 17, 40)))
def test_bounds_and_packed_rows_survive_the_move_to_disk(screen, problem):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scratch_module, "_MIN_KEPT", 64)
        patch.setattr(DenseBlock, "screen_kind", lambda *_, **__: screen.replace("elkan", "yinyang"))
        patch.setattr(elkan, "pays", lambda *_: screen == "elkan")
        check_any_sweeps(problem, TestDisk().opened(problem))
        check_lloyd(problem, TestDisk().opened(problem))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 200), min_size=1).filter(any), st.integers(-50, 900), st.integers(-50, 900))
def test_any_slice_of_any_pieces_reads_back(sizes, start, stop):
    X, rows = np.arange(3.0 * sum(sizes)).reshape(-1, 3), RowStore(memory=1)
    for piece in np.split(X, np.cumsum(sizes)):
        rows.append(piece)
    assert rows.n_rows == len(X)
    with rows.source(EUCLIDEAN, 1) as source:
        source.open(standardize=False).sweep(X)
        assert_array_equal(source.labels()[start:stop], np.arange(len(X))[start:stop])


@pytest.mark.parametrize(("d", "k"), [(3, 40), (150, 20)])
def test_the_default_fit_finds_every_group_of_sorted_rows(groups, d, k):
    X = groups(30_000, d, k, apart=60, dtype=np.float32)
    found = engine.fit(stored(X), Options(k, random_state=0))
    assert found.inertia < 1.02 * X.size
    assert_array_equal(found.labels[:], found.model.predict(X))


def test_a_bad_cell_is_named_by_its_row_among_all(groups):
    X = groups(30_000, 3, 2)
    X[25_000, 1] = np.nan
    with pytest.raises(InputError, match="NaN at row 25000, column 1"):
        engine.fit(stored(X), Options(2))


def test_no_rows_is_an_error():
    with pytest.raises(InputError, match="no rows"):
        engine.fit(stored(np.empty((0, 2))), Options(1))


def test_room_is_used_again_only_once_every_view_is_gone():
    scratch = Scratch()
    first = scratch.copy_of(np.arange(1000))
    view, address = first[10:], first.ctypes.data
    del first
    other = scratch.copy_of(np.zeros(1000, int))
    scratch.release(view)
    assert_array_equal(view, np.arange(10, 1000))
    del view
    assert abs(scratch.copy_of(other).ctypes.data - address) < 64


@pytest.mark.parametrize("when", ["storing", "fitting"])
def test_a_full_disk_is_a_clear_error(groups, monkeypatch, when):
    X, room, opened = groups(40_000, 4, 3), [0 if when == "storing" else np.inf], tempfile.TemporaryFile

    class Filling:
        def __init__(self, **arguments):
            self.file = opened(**arguments)

        def __getattr__(self, name):
            return getattr(self.file, name)

        def write(self, data):
            if not room[0]:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return self.file.write(data[:5000])

    def fit():
        rows = stored(X)
        room[0] = 0
        engine.fit(rows, Options(3))

    monkeypatch.setattr(tempfile, "TemporaryFile", Filling)
    with pytest.raises(InputError, match=r"No space left on device.*TMPDIR"):
        fit()


FIT = """
import sys, time, numpy as np
from kentroid import engine
from kentroid.core.options import Options
from kentroid.sources.store import RowStore

def peak(pieces, callback=None):
    rows = RowStore(16 << 20)
    for _ in range(pieces):
        rows.append(piece)
    engine.fit(rows, Options(4, init=piece[:4], tol=0.1, history=True, callback=callback))
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM"))

piece = np.random.default_rng(0).random((100_000, 2))
small, large = peak(5), peak(60)
print(large - small, flush=True)
peak(5, lambda step: print("fitting", flush=True) or time.sleep(60))
"""


@linux
def test_the_peak_does_not_grow_and_scratch_files_are_private_and_go_after_ctrl_c(tmp_path):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", FIT], env=os.environ | {"TMPDIR": str(tmp_path)}, **streams) as fit:
        growth, _ = fit.stdout.readline(), fit.stdout.readline()
        handles = [f"/proc/{fit.pid}/fd/{number}" for number in os.listdir(f"/proc/{fit.pid}/fd")]
        modes = {os.stat(handle).st_mode & 0o777 for handle in handles if str(tmp_path) in os.readlink(handle)}
        fit.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in fit.stderr.read()
    assert int(growth) < 16_000, "kB; the added rows take 88,000, and their labels alone 22,000"
    assert modes == {0o600}
    assert not list(tmp_path.iterdir())


def test_without_dask_a_scheduler_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(store, "find_spec", lambda name: None)
    rows = RowStore(scheduler="unused")
    rows.append(np.ones((5, 2)))
    with pytest.raises(InputError, match=r"kentroid\[dask\]"):
        engine.fit(rows, Options(2))
