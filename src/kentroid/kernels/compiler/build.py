"""Compiling every kernel ahead of its first use, for the tier of CPU that this process has chosen.

`python -m kentroid.kernels.compiler.build` fills the cache. Given a folder, it writes there, as building a wheel does.
"""

import importlib
import pkgutil
import sys
from pathlib import Path

import kentroid.kernels
from kentroid.kernels.runtime import cache
from kentroid.kernels.runtime.jit import Kernel
from kentroid.kernels.runtime.target import TIER
from kentroid.kernels.runtime.tiles import UNUSED_TILE


def all_kernels() -> list[Kernel]:
    names = [module.name for module in pkgutil.iter_modules(kentroid.kernels.__path__) if not module.ispkg]
    modules = [importlib.import_module(f"kentroid.kernels.{name}") for name in [*names, "runtime.threadpool"]]
    kernels = (value for module in modules for value in vars(module).values() if isinstance(value, Kernel))
    return list(dict.fromkeys(kernels))


def fill_cache() -> None:
    for kernel in all_kernels():
        for variant in kernel.variants:
            if cache.read(kernel.file_name(variant)) is None:
                cache.save(kernel.file_name(variant), kernel.compile(variant))


def build_into(folder: Path) -> None:
    """Write the kernels of this tier to `folder`, but for those that it takes from its base tier."""
    for kernel in all_kernels():
        for variant in kernel.variants:
            is_unused = kernel.dot_products and UNUSED_TILE is not None and UNUSED_TILE in variant[:1]
            if kernel.tier == TIER and not is_unused:
                cache.write(folder, kernel.file_name(variant), kernel.compile(variant))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        build_into(Path(sys.argv[1]))
    else:
        fill_cache()
