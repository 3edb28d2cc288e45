"""Arrays that live in private files, and take up memory only while they are in use."""

import mmap
import tempfile
import threading
import weakref
from collections import defaultdict
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kentroid.errors import InputError

_LINE = 64  # kernels find their place in an array by its address within a cache line
_HUGE_PAGE = 2 << 20  # touching one byte can bring in all of this
_FIRST_FILE = 64 << 20


class _File(NamedTuple):
    handle: IO[bytes]
    mapping: mmap.mmap
    address: int
    begun: bytearray  # for each huge page, whether any of it has been written


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _whole_pages(size: int) -> int:
    return size + -size % _HUGE_PAGE


class Scratch:
    """Room in the temporary folder. The files have no names, so nothing remains however the process ends.

    An array's room is used again once the array is gone, and the files go with the last array.
    """

    def __init__(self) -> None:
        self._files: list[_File] = []
        self._used = 0  # of the last file
        self._spare: defaultdict[int, list[tuple[_File, int]]] = defaultdict(list)
        self._lock = threading.Lock()

    def reserve(self, shape: tuple[int, ...], dtype: DTypeLike, skew: int = 0) -> NDArray[Any]:
        """An array that starts `skew` bytes into a cache line. Only what `write` has filled may be touched."""
        length = int(np.prod(shape)) * np.dtype(dtype).itemsize
        size = (length + 2 * _LINE) & -_LINE
        with self._lock:
            spare = self._spare[size]
            file, start = spare.pop() if spare else self._extend(size)
        room = np.frombuffer(file.mapping, np.uint8, length, start + skew)  # every view of it keeps this one alive
        weakref.finalize(room, spare.append, (file, start))
        return room.view(dtype).reshape(shape)

    def _extend(self, size: int) -> tuple[_File, int]:
        if not self._files or self._used + size > len(self._files[-1].mapping):
            length = _whole_pages(max(size, _FIRST_FILE, sum(len(file.mapping) for file in self._files) // 2))
            try:
                handle = tempfile.TemporaryFile(prefix="kentroid-", buffering=0)  # noqa: SIM115
                weakref.finalize(self, handle.close)
                handle.truncate(length)  # a hole, which takes no disk until it is written
                mapping = mmap.mmap(handle.fileno(), length)
            except OSError as error:
                raise _no_room(error) from error
            address = _address(np.frombuffer(mapping, np.uint8))
            self._files.append(_File(handle, mapping, address, bytearray(length // _HUGE_PAGE)))
            self._used = 0
        self._used += size
        return self._files[-1], self._used - size

    def _find(self, array: NDArray[Any]) -> tuple[_File, int] | None:
        address = _address(array)
        for file in self._files:
            if 0 <= address - file.address < len(file.mapping):
                return file, address - file.address
        return None

    def holds(self, array: object) -> bool:
        return isinstance(array, np.ndarray) and self._find(array) is not None

    def write(self, target: NDArray[Any], values: NDArray[Any]) -> None:
        """`target[:] = values`, but through the file: there a full disk is an error, and in the mapping a crash."""
        place = self._find(target)
        assert place is not None
        assert target.shape == values.shape
        (file, start), data = place, np.ascontiguousarray(values, target.dtype).reshape(-1).view(np.uint8).data
        with self._lock:
            # A huge page that is first written whole is cached whole, and then mapped by one fault and not 512.
            for page in range(start // _HUGE_PAGE, _whole_pages(start + len(data)) // _HUGE_PAGE):
                if not file.begun[page] and not 0 <= page * _HUGE_PAGE - start <= len(data) - _HUGE_PAGE:
                    _put(file.handle, page * _HUGE_PAGE, memoryview(bytes(_HUGE_PAGE)))
                file.begun[page] = True
            _put(file.handle, start, data)

    def keep(self, values: NDArray[Any]) -> NDArray[Any]:
        """A copy of `values` on disk."""
        copy = self.reserve(values.shape, values.dtype, _address(values) % _LINE if values.flags.aligned else 0)
        self.write(copy, values)
        return copy

    def release(self, array: NDArray[Any]) -> None:
        """Give back the memory behind a contiguous array, if it is one of these. It keeps its values."""
        place = self._find(array)
        if place and hasattr(mmap, "MADV_DONTNEED"):
            file, start = place
            file.mapping.madvise(
                mmap.MADV_DONTNEED, start & -_HUGE_PAGE, _whole_pages(start % _HUGE_PAGE + array.nbytes)
            )


def _put(handle: IO[bytes], start: int, data: memoryview) -> None:
    try:
        handle.seek(start)
        while data:
            data = data[handle.write(data) :]
    except OSError as error:
        raise _no_room(error) from error


def _no_room(error: OSError) -> InputError:
    return InputError(
        f"Cannot write scratch files in {tempfile.tempdir or 'the temporary folder'}: {error.strerror or error}. "
        "Make room there, or set TMPDIR to a folder on a disk that has more."
    )
