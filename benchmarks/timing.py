"""The timer and the table printer that every topic uses."""

import math
import platform
import time
from pathlib import Path

from kentroid.core.host import thread_count
from kentroid.kernels.runtime.jit import LANES


def best_of(call, repeats=3, budget=4.0):
    """The shortest of up to `repeats` calls, in seconds, and the last result. It stops repeating past `budget`."""
    time.sleep(0.05)  # another library's idle threads spin for a moment
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def geometric_mean(values):
    return math.exp(sum(map(math.log, values)) / len(values))


def summary(ratios, subject="All cases"):
    print(f"\n{subject}: geometric mean {geometric_mean(ratios):.1f}x, lowest {min(ratios):.1f}x.")


def heading(title, *columns):
    """Start a Markdown table."""
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ms(seconds):
    return f"{seconds * 1e3:,.0f} ms" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {LANES} lanes, {thread_count(None)} threads"
