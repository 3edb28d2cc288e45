"""Keeping batches for later passes, so that text is parsed only once."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

from kentroid.errors import InputError

T = TypeVar("T")


class SpillList(Generic[T]):
    """A list whose first `memory_bytes` are kept in memory, and the rest in a scratch file that has no name."""

    def __init__(self, memory_bytes: int) -> None:
        self._memory_left = memory_bytes
        self._kept: list[T] = []
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []
        self._lock = threading.Lock()

    def append(self, item: T, size: int) -> None:
        """Add an item of about `size` bytes."""
        self._memory_left -= size
        if self._memory_left >= 0:
            self._kept.append(item)
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._offsets.append(self._file.seek(0, 2))
            pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write a scratch file in {tempfile.gettempdir()}: {error.strerror or error}. "
                "Make room there, or set TMPDIR to another folder."
            ) from error

    def __iter__(self) -> Iterator[T]:
        yield from self._kept
        for offset in self._offsets:
            assert self._file is not None
            with self._lock:
                self._file.seek(offset)
                item = pickle.load(self._file)
            yield item
