"""Turning kernels into object code, with Numba and LLVM. No other package imports Numba.

Numba infers types and emits LLVM IR. The `lower_*` modules add the operations that kernels use beyond plain Python.
`pipeline` optimises the IR for a tier of CPU, and `build` does that for every kernel when a wheel is built.
"""

import os

from kentroid.errors import InputError

if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
    raise InputError(
        "Kentroid has to compile a kernel for this CPU, but NUMBA_DISABLE_JIT is set. "
        "Run once without NUMBA_DISABLE_JIT: the compiled kernels are cached."
    )
