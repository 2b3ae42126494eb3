"""This module measures the memory that is free, and words an amount of it."""

from __future__ import annotations


def available() -> float:
    """The bytes that this process can still take: the machine's free memory, or less under `ulimit -v`."""
    import psutil

    process, free = psutil.Process(), float(psutil.virtual_memory().available)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free = min(free, cap - process.memory_info().vms)
    return free


def gigabytes(amount: float) -> str:
    return f"{amount / 1e9:,.1f} GB"
