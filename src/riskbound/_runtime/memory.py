"""Refusing a job that cannot fit in memory before it starts, and keeping what it frees."""

from functools import cache
from pathlib import Path

import numpy as np
import psutil

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# Asking the system costs more than a small fit does.
_ALWAYS_FITS = 64 * 2**20


def available_bytes() -> int:
    """Memory that this process can still take, under the machine's and its own limits."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        room.append(int(limit) - used.rss)
    return max(0, int(min(room)))


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Raise unless `n_bytes` more can be allocated."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := available_bytes()):
        raise InputError(
            f"{job} needs about {n_bytes / 2**30:.1f} GiB of memory, "
            f"and {free / 2**30:.1f} GiB is free. {remedy}"
        )


def aligned_zeros(rows: int, columns: int, dtype: type = np.float64) -> Array:
    """A matrix that starts on a cache line, so that its rows straddle as few as they can."""
    size = np.dtype(dtype).itemsize
    memory: Array = np.zeros(rows * columns + 64 // size, dtype)
    start = -memory.ctypes.data % 64 // size
    return memory[start : start + rows * columns].reshape(rows, columns)


@cache
def keep_freed_memory() -> None:
    """Free one large block that was never touched.

    glibc sets how much freed memory it keeps by the largest block freed so far. Otherwise it hands
    back every iteration's temporaries, and faulting them in again takes longer than the arithmetic.
    """
    np.empty(30 * 2**20, dtype=np.uint8)
