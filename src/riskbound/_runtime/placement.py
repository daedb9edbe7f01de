"""Keeping a helper thread off its caller's core.

Linux wakes a thread on the core of the one that woke it, and under virtualisation can leave the
two sharing it for seconds while another core idles.
"""

import ctypes
import os
import sys
from contextlib import suppress

_getcpu = getattr(ctypes.PyDLL(None), "sched_getcpu", None) if sys.platform == "linux" else None


def current_core() -> int | None:
    """The core that this thread is on, where the system tells."""
    return None if _getcpu is None else int(_getcpu())


def leave_core(core: int | None) -> None:
    """Move this thread elsewhere if it is on `core`. It stays free to run on any."""
    if sys.platform == "linux" and core is not None and current_core() == core:
        with suppress(OSError):
            allowed = os.sched_getaffinity(0)
            if allowed - {core}:
                os.sched_setaffinity(0, allowed - {core})
                os.sched_setaffinity(0, allowed)
