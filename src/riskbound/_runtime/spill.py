"""Keeping arrays on disk for the length of a job.

The file has no name, so the system takes it back however the process ends, even by a kill.
"""

import mmap
import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array

_ALIGNMENT = 64
_REMEDY = "Free some space, or point TMPDIR at a larger disk."


class _Slot(NamedTuple):
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Spilled:
    """Where some arrays were written."""

    file: IO[bytes]
    slots: list[_Slot]
    end: int

    def read(self) -> list[Array]:
        """The arrays, read-only. They take memory only while they are in use."""
        start = self.slots[0].offset - self.slots[0].offset % mmap.ALLOCATIONGRANULARITY
        pages = mmap.mmap(
            self.file.fileno(), self.end - start, access=mmap.ACCESS_READ, offset=start
        )
        return [
            np.frombuffer(pages, dtype, int(np.prod(shape)), offset - start).reshape(shape)
            for offset, dtype, shape in self.slots
        ]


class Spill:
    """A scratch file that any thread may add to. Use it in a `with` block."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="riskbound-")  # noqa: SIM115
        self._lock = threading.Lock()

    def __enter__(self) -> "Spill":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Give the space back."""
        # On a full disk, closing would fail to flush again and hide the first error.
        with suppress(OSError):
            self._file.close()

    def write(self, arrays: Sequence[Array]) -> Spilled:
        """Add arrays of numbers."""
        with self._lock:
            try:
                slots = [self._append(np.ascontiguousarray(array)) for array in arrays]
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot write scratch data in {tempfile.gettempdir()}: {error.strerror}. "
                    f"{_REMEDY}"
                ) from error
            return Spilled(self._file, slots, self._file.tell())

    def _append(self, array: Array) -> _Slot:
        slot = _Slot(self._file.tell(), array.dtype, array.shape)
        self._file.write(array.reshape(-1).view(np.uint8).data)
        self._file.write(bytes(_ALIGNMENT - array.nbytes % _ALIGNMENT))
        return slot


def require_scratch(n_bytes: float, job: str) -> None:
    """Raise unless the scratch disk has room for `n_bytes` more."""
    folder = tempfile.gettempdir()
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{job} needs about {n_bytes / 2**30:.1f} GiB of scratch space, and {folder} has "
            f"{free / 2**30:.1f} GiB free. {_REMEDY}"
        )
