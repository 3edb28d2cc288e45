"""What makes several passes over a large table cheap."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items, none of them None, with the next being made on another thread while one is in use."""
    source = iter(items)
    with ThreadPoolExecutor(1) as helper:
        item = next(source, None)
        while item is not None:
            coming = helper.submit(next, source, None)
            yield item
            item = coming.result()


class Shelf:
    """Keeps things for a later pass: in memory at first, and then in a scratch file that has no name."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 24)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, thing: object) -> int | None:
        """Where it now lies; None if the disk has no room, in which case it must be made again."""
        with self._lock:
            try:
                place = self._file.seek(0, 2)
                pickle.dump(thing, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError:
                return None
            return place

    def get(self, place: int) -> Any:
        with self._lock:
            self._file.seek(place)
            return pickle.load(self._file)
