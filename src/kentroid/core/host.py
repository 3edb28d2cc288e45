"""How many CPUs and how much memory this process may use."""

import functools
import math
import os
import sys
from contextlib import suppress
from pathlib import Path


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for. As in scikit-learn -1 is every CPU and -2 all but one; so is None, here."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cpus = _usable_cpus(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib and Dask set it in their workers
    if limit.isdecimal() and int(limit) > 0:
        cpus = min(cpus, int(limit))
    return max(1, cpus + 1 + (n_jobs or -1))


@functools.cache
def _usable_cpus(affinity: int) -> int:
    """The CPUs allowed by the affinity mask and by a container's quota.

    The quota is in several files, so the answer is cached until the size of the mask, `affinity`, changes.
    """
    limits = [affinity or os.cpu_count() or 1]
    for folder in _cgroup_folders("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # the files are absent, or say "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)


def allowed_memory() -> int:
    """The bytes that this process may use: the machine's memory, or less in a container or under `ulimit`."""
    if sys.platform == "win32":
        import psutil

        return int(psutil.virtual_memory().total)
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_RSS)]
    for folder in _cgroup_folders("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # the file is absent, or says "max"
                limits.append(int((folder / name).read_text()))
    return min(limit for limit in limits if limit > 0)


def _cgroup_folders(controller: str) -> set[Path]:
    """Where Linux may state a limit for this process's control groups and their parents, in cgroup v2 or v1."""
    folders = set()
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                folders |= {Path("/sys/fs/cgroup", folder), Path("/sys/fs/cgroup", controller, folder)}
    return folders
