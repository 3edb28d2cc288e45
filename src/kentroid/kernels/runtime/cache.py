"""Where the object code of kernels is kept: built into the package, or cached after compiling on first use.

A file's name has a hash of all that its code depends on, so a file is never stale and any processes may share a folder.
"""

import functools
import hashlib
import os
import re
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np

from kentroid.kernels.runtime.target import Tier

_KERNELS = Path(__file__).parents[1]
BUILT = _KERNELS / "built"  # exists in a wheel, and not in a checkout
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# A pattern, because parsing the sources would cost more than a small fit.
_KERNEL_IMPORT = re.compile(
    rb"^from kentroid\.kernels(?:\.(?!runtime)(\w+) import| import (\([^)]*\)|[\w, ]+))", re.MULTILINE
)


def file_name(name: str, source: Path, tier: Tier) -> str:
    """The name of the object file for the kernel `name`, which is defined in the file `source`."""
    # The entry point reads the headers of Python objects and NumPy arrays, whose layouts these two numbers fix.
    abi = (llvm.get_process_triple(), object.__basicsize__, np.__version__.partition(".")[0])
    digest = hashlib.sha256(repr((abi, tier.lanes, tier.cpu, tier.features)).encode())
    digest.update(_toolchain_digest())
    for path in sorted(_with_imports(source), key=lambda path: path.name):
        digest.update(_read_source(path))
    return f"{name}.{tier.name}.{digest.hexdigest()[:16]}.bin"


@functools.cache
def _read_source(path: Path) -> bytes:
    return path.read_bytes()


@functools.cache
def _toolchain_digest() -> bytes:
    paths = [*_KERNELS.glob("compiler/*.py"), *_KERNELS.glob("runtime/*.py")]
    return hashlib.sha256(b"".join(map(_read_source, sorted(paths)))).digest()


@functools.cache
def _with_imports(source: Path) -> frozenset[Path]:
    """`source` and the kernel modules that it imports, directly or not. Their code and constants are compiled in."""
    paths = {source}
    for module, modules in _KERNEL_IMPORT.findall(_read_source(source)):
        for name in re.findall(r"\w+", (module or modules).decode()):
            paths |= _with_imports(_KERNELS / f"{name}.py")
    return frozenset(paths)


def _cache_folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "kentroid")]
    user_cache = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return [_KERNELS / "__pycache__", Path(user_cache or os.path.expanduser("~/.cache"), "kentroid")]


def read(name: str) -> bytes | None:
    """The object code in the first undamaged file of that name, if there is one."""
    for folder in (BUILT, *_cache_folders()):
        with suppress(OSError):
            content = (folder / name).read_bytes()
            code = content[:-_CHECKSUM_BYTES]
            if hashlib.sha256(code).digest() == content[-_CHECKSUM_BYTES:]:
                return code
    return None


def write(folder: Path, name: str, code: bytes) -> None:
    """Write object code and its checksum, so that no other process can see half of the file."""
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"{uuid.uuid4().hex}.partial"
    try:
        partial.write_bytes(code + hashlib.sha256(code).digest())
        partial.replace(folder / name)
    finally:
        partial.unlink(missing_ok=True)


def save(name: str, code: bytes) -> None:
    """Keep object code in the first cache folder that can be written. With none, the next process compiles again."""
    for folder in _cache_folders():
        with suppress(OSError):
            return write(folder, name, code)
    return None
