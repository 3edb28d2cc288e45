"""The tiers of CPU that kernels are compiled for, and which of them this process uses."""

import os
import platform
from typing import NamedTuple

import llvmlite.binding as llvm

from kentroid.errors import InputError


class Tier(NamedTuple):
    """A set of instructions that many CPUs share."""

    name: str
    lanes: int  # float32 values in a vector
    cpu: str  # LLVM's name for it
    features: tuple[str, ...]  # LLVM's names. The last one tells this tier from the one below it
    base: "Tier | None" = None  # the same tier without integer dot products, which few kernels use


_V2 = ("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "cx16", "sse2")
_V3 = (*_V2, "avx", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe", "avx2")
_V4 = (*_V3, "avx512f", "avx512cd", "avx512dq", "avx512vl", "avx512bw")
_AVX2 = Tier("avx2", 8, "x86-64-v3", _V3)
_AVX512 = Tier("avx512", 16, "x86-64-v4", _V4)
_X86_TIERS = (
    Tier("avx512-vnni", 16, _AVX512.cpu, (*_V4, "avx512vnni"), _AVX512),
    _AVX512,
    Tier("avx2-vnni", 8, _AVX2.cpu, (*_V3, "avxvnni"), _AVX2),
    _AVX2,
    Tier("sse4", 4, "x86-64-v2", _V2),
)
_ARM_TIERS = (Tier("neon", 4, "generic", ("neon",)),)

# The tiers of this machine's architecture, fastest first.
TIERS: tuple[Tier, ...] = {"x86_64": _X86_TIERS, "amd64": _X86_TIERS, "aarch64": _ARM_TIERS, "arm64": _ARM_TIERS}.get(
    platform.machine().lower(), ()
)


def _host_features() -> tuple[str, ...]:
    if TIERS is _ARM_TIERS:
        return ("neon",)  # part of every 64-bit Arm, though LLVM lists no features on some systems
    try:
        return tuple(sorted(name for name, present in llvm.get_host_cpu_features().items() if present))
    except RuntimeError:
        return ()


_HOST_FEATURES = _host_features()


def runs_here(tier: Tier) -> bool:
    return set(tier.features) <= set(_HOST_FEATURES)


def _allowed_by_numba_settings(tier: Tier) -> bool:
    """Numba's users hold code to older instructions with NUMBA_CPU_FEATURES or NUMBA_CPU_NAME=generic."""
    default = "" if os.environ.get("NUMBA_CPU_NAME") == "generic" else None
    allowed = os.environ.get("NUMBA_CPU_FEATURES", default)
    return allowed is None or tier is TIERS[-1] or f"+{tier.features[-1]}" in allowed.split(",")


def _choose_tier() -> Tier:
    if name := os.environ.get("KENTROID_CPU"):
        by_name = {tier.name: tier for tier in TIERS}
        if name not in by_name:
            raise InputError(f"KENTROID_CPU is {name!r}. Set it to one of {', '.join(by_name)}, or leave it out.")
        return by_name[name]
    lanes = os.environ.get("KENTROID_LANES")
    if lanes not in (None, "4", "8", "16"):
        raise InputError(f"KENTROID_LANES is {lanes!r}. Set it to 4, 8 or 16, or leave it out.")
    usable = (tier for tier in TIERS if runs_here(tier) and _allowed_by_numba_settings(tier))
    host = Tier("host", 4, llvm.get_host_cpu_name(), _HOST_FEATURES)
    tier = next((tier for tier in usable if tier.lanes <= int(lanes or 16)), host)
    if lanes is None or int(lanes) == tier.lanes:
        return tier
    # Vectors wider than the registers, for tests: LLVM splits each operation.
    return (tier.base or tier)._replace(lanes=int(lanes))


TIER = _choose_tier()
LANES = TIER.lanes
FEATURES = frozenset(TIER.features)
