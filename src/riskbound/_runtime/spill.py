"""Keeping arrays on disk for the length of a job.

The files have no names, so the system takes them back however the process ends, even by a kill.
"""

import mmap
import shutil
import tempfile
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array

#: An array, or a list of its rows, which are of one type and length.
Stack: TypeAlias = Array | list[Array]

_ALIGNMENT = 64
_REMEDY = "Free some space, or point TMPDIR at a larger disk."


class _Slot(NamedTuple):
    """One array's offset in bytes, type and shape."""

    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Spilled:
    """The place of some arrays in a scratch file, from which they can be memory-mapped."""

    file: IO[bytes]
    slots: list[_Slot]
    end: int

    def read(self, writable: bool = False) -> list[Array]:
        """The arrays, which take memory only while they are in use. Writes go to the file."""
        access = mmap.ACCESS_WRITE if writable else mmap.ACCESS_READ
        start = self.slots[0].offset - self.slots[0].offset % mmap.ALLOCATIONGRANULARITY
        pages = mmap.mmap(self.file.fileno(), self.end - start, access=access, offset=start)
        return [
            np.frombuffer(pages, dtype, int(np.prod(shape)), offset - start).reshape(shape)
            for offset, dtype, shape in self.slots
        ]


class Spill:
    """Scratch space that any thread may add to. Use it in a `with` block."""

    def __init__(self) -> None:
        # Writes to one file take turns, so there are as many as have been written at once.
        self._files: list[IO[bytes]] = []
        self._idle: deque[IO[bytes]] = deque()

    def __enter__(self) -> "Spill":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Give the space back."""
        for file in self._files:
            # On a full disk, closing would fail to flush again and hide the first error.
            with suppress(OSError):
                file.close()

    def write(self, arrays: Sequence[Stack]) -> Spilled:
        """Add arrays of numbers."""
        try:
            file = self._borrow()
            slots = [_append(file, array) for array in arrays]
            file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write scratch data in {tempfile.gettempdir()}: {error.strerror}. {_REMEDY}"
            ) from error
        spilled = Spilled(file, slots, file.tell())
        self._idle.append(file)
        return spilled

    def _borrow(self) -> IO[bytes]:
        with suppress(IndexError):
            return self._idle.pop()
        file = tempfile.TemporaryFile(prefix="riskbound-")  # noqa: SIM115
        self._files.append(file)
        return file


def _append(file: IO[bytes], stack: Stack) -> _Slot:
    start = file.tell()
    for piece in stack if isinstance(stack, list) else [stack]:
        file.write(np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data)
    file.write(bytes(_ALIGNMENT - file.tell() % _ALIGNMENT))
    if not isinstance(stack, list):
        return _Slot(start, stack.dtype, stack.shape)
    first = stack[0] if stack else np.empty(0)
    return _Slot(start, first.dtype, (len(stack), *first.shape))


def require_scratch(n_bytes: float, job: str) -> None:
    """Raise unless the scratch disk has room for `n_bytes` more."""
    folder = tempfile.gettempdir()
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{job} needs about {n_bytes / 2**30:.1f} GiB of scratch space, and {folder} has "
            f"{free / 2**30:.1f} GiB free. {_REMEDY}"
        )
