"""An allocator of arrays in memory-mapped temporary files.

It differs from `np.memmap` in three ways. A full disk is an `InputError` and not a crash. An array's memory can be
handed back to the system while its values stay on disk. And thousands of arrays share a few files.
"""

import mmap
import tempfile
import threading
import weakref
from collections import defaultdict
from typing import IO, Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kentroid.blocks.screens import AnyArray
from kentroid.errors import InputError
from kentroid.kernels.runtime.intrinsics import CACHE_LINE

_HUGE_PAGE = 2 << 20  # bytes that Linux may map in at once
_FIRST_FILE = 64 << 20  # bytes; each later file is half the size of all before it, so that there are few
_MIN_KEPT = 1 << 15  # bytes; a smaller array is not worth moving to disk


class _MappedFile(NamedTuple):
    handle: IO[bytes]
    mapping: mmap.mmap
    address: int
    written: bytearray  # for each huge page, whether any of it has been written


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _whole_pages(size: int) -> int:
    return size + -size % _HUGE_PAGE


class Scratch:
    """Space in the temporary folder. The files have no names, so nothing remains however the process ends.

    An array's space is reused once the array is garbage collected, and the files go with the last array.
    """

    def __init__(self) -> None:
        self._files: list[_MappedFile] = []
        self._used = 0  # of the last file
        self._free_by_size: defaultdict[int, list[tuple[_MappedFile, int]]] = defaultdict(list)
        self._lock = threading.Lock()

    def reserve(self, shape: tuple[int, ...], dtype: DTypeLike, offset: int = 0) -> NDArray[Any]:
        """An array that starts `offset` bytes into a cache line. Fill it with `write` before any other use."""
        length = int(np.prod(shape)) * np.dtype(dtype).itemsize
        size = (length + 2 * CACHE_LINE) & -CACHE_LINE
        with self._lock:
            free = self._free_by_size[size]
            file, start = free.pop() if free else self._extend(size)
        buffer = np.frombuffer(file.mapping, np.uint8, length, start + offset)  # every view of it keeps this one alive
        weakref.finalize(buffer, free.append, (file, start))
        return buffer.view(dtype).reshape(shape)

    def _extend(self, size: int) -> tuple[_MappedFile, int]:
        if not self._files or self._used + size > len(self._files[-1].mapping):
            length = _whole_pages(max(size, _FIRST_FILE, sum(len(file.mapping) for file in self._files) // 2))
            try:
                handle = tempfile.TemporaryFile(prefix="kentroid-", buffering=0)  # noqa: SIM115
                weakref.finalize(self, handle.close)
                handle.truncate(length)  # a hole, which takes no disk until it is written
                mapping = mmap.mmap(handle.fileno(), length)
            except OSError as error:
                raise _cannot_write(error) from error
            address = _address(np.frombuffer(mapping, np.uint8))
            self._files.append(_MappedFile(handle, mapping, address, bytearray(length // _HUGE_PAGE)))
            self._used = 0
        self._used += size
        return self._files[-1], self._used - size

    def _find(self, array: NDArray[Any]) -> tuple[_MappedFile, int] | None:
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
        file, start = place
        data = np.ascontiguousarray(values, target.dtype).reshape(-1).view(np.uint8).data
        with self._lock:
            # Linux caches a huge page whole if it is first written whole. One fault then maps it, instead of 512.
            for page in range(start // _HUGE_PAGE, _whole_pages(start + len(data)) // _HUGE_PAGE):
                is_covered = start <= page * _HUGE_PAGE and (page + 1) * _HUGE_PAGE <= start + len(data)
                if not (file.written[page] or is_covered):
                    _write_all(file.handle, page * _HUGE_PAGE, memoryview(bytes(_HUGE_PAGE)))
                file.written[page] = True
            _write_all(file.handle, start, data)

    def copy_of(self, values: NDArray[Any]) -> NDArray[Any]:
        """A copy of `values` on disk. It keeps their offset in a cache line, by which kernels align their data."""
        copy = self.reserve(values.shape, values.dtype, _address(values) % CACHE_LINE if values.flags.aligned else 0)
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


class ScratchArrays:
    """The arrays of one block that are in scratch files, so that their memory can be released together."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._buffers: weakref.WeakValueDictionary[int, NDArray[Any]] = weakref.WeakValueDictionary()

    def keep(self, array: AnyArray, /) -> AnyArray:
        """A copy of `array` on disk, unless it is small. See `blocks.screens.Keep`."""
        if array.nbytes < _MIN_KEPT:
            return array
        copy: Any = self._scratch.copy_of(array)
        self._buffers[id(copy.base)] = copy.base  # the base lives as long as any view of the copy
        return cast(AnyArray, copy)

    def release(self) -> None:
        for buffer in list(self._buffers.values()):
            self._scratch.release(buffer)


def _write_all(handle: IO[bytes], start: int, data: memoryview) -> None:
    try:
        handle.seek(start)
        while data:
            data = data[handle.write(data) :]
    except OSError as error:
        raise _cannot_write(error) from error


def _cannot_write(error: OSError) -> InputError:
    return InputError(
        f"Cannot write scratch files in {tempfile.tempdir or 'the temporary folder'}: {error.strerror or error}. "
        "Make room there, or set TMPDIR to a folder on a disk that has more."
    )
