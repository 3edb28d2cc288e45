"""Keeping parsed batches for later passes, so that text is parsed only once."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

from kentroid.errors import InputError

T = TypeVar("T")
MEMORY_BYTES = 1 << 24


class SpillList(Generic[T]):
    """A list that is kept in memory while it is small, and then in a scratch file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._offsets: list[int] = []
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, item: T) -> None:
        with self._lock:
            try:
                self._offsets.append(self._file.seek(0, 2))
                pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot write a scratch file in {tempfile.gettempdir()}: {error.strerror or error}. "
                    "Make room there, or set TMPDIR to another folder."
                ) from error

    def __iter__(self) -> Iterator[T]:
        for offset in self._offsets:
            with self._lock:
                self._file.seek(offset)
                item = pickle.load(self._file)
            yield item
