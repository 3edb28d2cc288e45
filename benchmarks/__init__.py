"""Timings against other libraries: `python -m benchmarks [topic ...]`."""

import os
from pathlib import Path

# Some builds of OpenBLAS do not recognise new CPUs, and fall back to far slower code. The peers must have their best.
_CPU_INFO = Path("/proc/cpuinfo")
if "KENTROID_CPU" not in os.environ and _CPU_INFO.exists() and "avx512bw" in _CPU_INFO.read_text():
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"

# Timed processes run from cached bytecode, as installed packages do, even where the environment switches that off.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
