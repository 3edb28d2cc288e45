"""Run the named topics; by default, the engine's."""

import importlib
import pkgutil
import sys
from pathlib import Path

from benchmarks.timing import machine

SUPPORT = {"__main__", "timing", "data", "peers", "ceilings"}
topics = sorted({module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])} - SUPPORT)
wanted = sys.argv[1:] or ["engine"]
if not set(wanted) <= set(topics):
    sys.exit(f"Topics: {', '.join(topics)}")
print(machine())
for topic in wanted:
    importlib.import_module(f"benchmarks.{topic}").main()
