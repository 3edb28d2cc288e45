"""The CPUs and memory that a process may use."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from kentroid.core import host

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@linux
def test_a_containers_limit_is_the_memory_allowed(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "memory.limit_in_bytes").write_text("5000000\n")
    assert host.allowed_memory() > 5_000_000
    monkeypatch.setattr(host, "_cgroup_folders", lambda _: [tmp_path, tmp_path / "absent"])
    assert host.allowed_memory() == 5_000_000


def test_on_windows_the_real_memory_is_allowed(monkeypatch):
    psutil = pytest.importorskip("psutil")
    monkeypatch.setattr(host, "sys", SimpleNamespace(platform="win32"))
    assert host.allowed_memory() == psutil.virtual_memory().total


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.cfs_quota_us": "50000\n", "cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cpus(tmp_path, monkeypatch, files, cpus):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(host, "_cgroup_folders", lambda _: [tmp_path])
    assert host._usable_cpus.__wrapped__(64) == cpus


def test_n_jobs_counts_from_the_usable_cpus(monkeypatch):
    monkeypatch.setattr(host, "_usable_cpus", lambda _: 5)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [host.thread_count(jobs) for jobs in (None, -1, -2, -9, 7)] == [5, 5, 4, 1, 7]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert host.thread_count(None) == 3


def test_a_fit_of_an_array_imports_no_library_for_frames():
    program = """
import sys, numpy
from kentroid import engine
engine.fit(numpy.eye(4), engine.Options(2))
print(sorted({"narwhals", "polars", "pandas", "pyarrow", "dask"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
