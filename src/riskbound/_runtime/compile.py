"""The decorator for compiled loops."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from riskbound._runtime.progress import COMPILING, announce

# Lets sums be reordered and fused so that they vectorise, but keeps NaN and infinity meaningful.
_REORDERING = {"reassoc", "contract", "nsz", "arcp"}


def compiled(
    function: Callable[..., Any] | None = None,
    *,
    reorder: bool = False,
    inline: bool = False,
    allocates: bool = True,
    internal: bool = False,
) -> Any:
    """Compile on first call, release the GIL, and keep the machine code on disk.

    Use bare, or as ``@compiled(reorder=True)`` where a loop has a sum to vectorise. Two promises
    shorten the compilation: ``allocates=False``, that the loop neither makes nor returns an array,
    which spares it counting references; and `internal`, that only compiled loops call it.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        loop = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            fastmath=_REORDERING if reorder else False,
            forceinline=inline,
            no_cfunc_wrapper=True,
            no_cpython_wrapper=internal,
            _nrt=allocates,
        )
        # Numba raises when no cache folder is writable; the loop then compiles in every process.
        if not numba.config.DISABLE_JIT and not internal:
            with suppress(RuntimeError):
                loop._cache = _SourceKeyedCache(function)
        return loop

    return decorate if function is None else decorate(function)


class _SourceKeyedCache(FunctionCache):
    """Numba's cache misses an edit to a callee in another file, so the key covers those too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _VerifiedCacheFile(
            self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        module = sys.modules[self._py_func.__module__]
        return (*super()._index_key(signature, codegen), _digest(module))

    def load_overload(self, signature: Any, context: Any) -> Any:
        loaded = super().load_overload(signature, context)
        if loaded is None:
            announce(COMPILING)
        return loaded

    def save_overload(self, signature: Any, result: Any) -> None:
        # A full disk should cost the next run its head start, not this run its result.
        with suppress(OSError):
            super().save_overload(signature, result)


class _VerifiedCacheFile(IndexDataCacheFile):
    """An index and its entries, in which anything damaged or misplaced is a cache miss.

    Numba writes the index first and reuses file names, so a failed write or a second process can
    leave a key pointing at other machine code. Each entry therefore holds its key and a checksum.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((self._version, key), data))

    def load(self, key: Any) -> Any:
        # Damaged bytes can raise any exception.
        with suppress(Exception):
            label, data = super().load(key)
            if label == (self._version, key):
                return data
        return None

    def _save_data(self, name: str, data: Any) -> None:
        """Numba's reader ignores what follows an entry, so the checksum goes there."""
        super()._save_data(name, data)
        with Path(self._data_path(name)).open("r+b") as file:
            file.write(hashlib.sha256(file.read()).digest())

    def _load_data(self, name: str) -> Any:
        stored, size = Path(self._data_path(name)).read_bytes(), hashlib.sha256().digest_size
        intact = hashlib.sha256(stored[:-size]).digest() == stored[-size:]
        return super()._load_data(name) if intact else None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


@cache
def _digest(module: ModuleType) -> str:
    """Hash a module's source with that of every module whose Numba functions it imports."""
    homes = {
        value.__module__
        for value in vars(module).values()
        if type(value).__module__.startswith("numba.") or value is compiled
    }
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for home in sorted(homes - {module.__name__}):
        if home.partition(".")[0] == module.__name__.partition(".")[0]:
            digest.update(_digest(sys.modules[home]).encode())
    return digest.hexdigest()
