"""What the machine allows, and whether its files hold still."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kentroid.errors import InputError

_ASSUMED = 8 << 30  # where the system does not say


def allowed_memory() -> int:
    """The bytes that this process may use: the machine's memory, or less in a container or under `ulimit`."""
    if sys.platform == "win32":
        return _ASSUMED
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_RSS)]
    for path in _group_limits():
        with suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def _group_limits() -> Iterator[Path]:
    """Where Linux states the limits of this process's control groups and of those above them, in either version."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                yield Path("/sys/fs/cgroup", folder, "memory.max")
                yield Path("/sys/fs/cgroup/memory", folder, "memory.limit_in_bytes")


@contextmanager
def unchanged(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Callable[[], None]]:
    """Yield a check that none of the files has changed since now. It also runs at the end, and explains any error."""
    stamps = {path: _stamp(path) for path in paths}

    def check() -> None:
        for path, stamp in stamps.items():
            if _stamp(path) != stamp:
                raise InputError(f"{path} changed while it was being read. Run again once nothing is writing to it.")

    try:
        yield check
    except KeyboardInterrupt:
        raise
    except BaseException:  # Polars' panics are no `Exception`
        check()
        raise
    check()


def _stamp(path: str | os.PathLike[str]) -> tuple[int, ...] | None:
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
