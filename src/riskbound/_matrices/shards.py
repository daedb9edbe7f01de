"""Rows in shards: how a solver reaches data that may be in memory, on disk or on other machines.

A solver never holds a value for each row. It hands a module-level `step` function and some small
arguments to `Shards.total`, which runs ``step(shard, *arguments)`` on every shard and adds up the
results in the shards' order. A result is a number, an array or a named tuple of those.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from riskbound._matrices.matrix import Layout, Matrix
from riskbound._runtime.threads import blocks, parallel_map, thread_count, usable_cores
from riskbound._runtime.types import Array

Result = TypeVar("Result")

# A thread earns its hand-over from about this many entries, where a row counts as a few more.
_ENTRIES_A_THREAD = 400_000
_ENTRIES_A_ROW = 8
# A step that is quicker than this on all shards together is not worth waking a thread for.
_SECONDS_FOR_THREADS = 1e-3
# Until a step has been timed, it is taken to cost this much for each entry.
_SECONDS_AN_ENTRY = 1e-9
# Values for this many rows stay in cache from one operation to the next.
_ROWS_A_SHARD = 2**16


@dataclass(eq=False)
class Shard:
    """Some rows, with contiguous float64 weights and float64 targets (class indices for softmax).

    `multipliers` and `cache` belong to the solver, and losing either at any moment costs only
    time: a step recomputes what the cache lacks, and any multipliers are a valid start.
    """

    matrix: Matrix
    targets: Array
    weights: Array
    multipliers: Array | None = None
    cache: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    def recall(self, name: str, token: Hashable) -> Any:
        """What was kept under this name and token, or None."""
        kept, value = self.cache.get(name, (-1, None))
        return value if kept == token else None

    def keep(self, name: str, token: Hashable, value: Result) -> Result:
        """Replace what is kept under this name."""
        self.cache[name] = (token, value)
        return value

    def take(self, rows: slice | Array) -> "Shard":
        """Some of the rows, without the solver's state."""
        return Shard(self.matrix.take(rows), self.targets[rows], self.weights[rows])


class Shards(ABC):
    """All the rows of a problem."""

    layout: Layout
    #: Whether a Shard object lives on from one step to the next, barring accidents.
    keeps_state: bool = True

    @abstractmethod
    def total(self, step: Callable[..., Result], *arguments: Any) -> Result:
        """The sum of ``step(shard, *arguments)`` over the shards, formed with `add` in order."""


def add(total: Any, part: Any) -> Any:
    """The sum of two results of a step."""
    if isinstance(total, tuple):
        return type(total)(*map(add, total, part))
    return total + part


def _times(shard: Shard, w: Array) -> Array:
    return shard.matrix.matvec(w)


class LocalShards(Shards):
    """Rows in this process's memory, cut up for the thread pool.

    The cuts depend on the machine and on `sharers`, the number of problems that are solved side
    by side, but not on `n_jobs`, which therefore never changes a result.
    """

    def __init__(self, whole: Shard, sharers: int = 1) -> None:
        self.whole = whole
        self.sharers = sharers
        self.layout = layout = whole.matrix.layout
        self._entries = layout.stored + _ENTRIES_A_ROW * layout.rows
        worth = self._entries // _ENTRIES_A_THREAD
        threads = max(1, min(usable_cores() // sharers, worth))
        count = threads * -(-layout.rows // (threads * _ROWS_A_SHARD))
        self._cuts = blocks(layout.rows, -(-layout.rows // count))
        self._parts = [whole.take(rows) for rows in self._cuts]
        self._seconds: dict[Callable[..., Any], float] = {}

    def total(self, step: Callable[..., Result], *arguments: Any) -> Result:
        if len(self._parts) == 1:
            return step(self._parts[0], *arguments)
        return reduce(add, self._run(step, arguments))

    def gather(self, step: Callable[..., Array], *arguments: Any) -> Array:
        """Join the values that a step returns for each of its shard's rows."""
        results = list(self._run(step, arguments))
        return results[0] if len(results) == 1 else np.concatenate(results, axis=-1)

    def matvec(self, w: Array) -> Array:
        """`Matrix.matvec`, on all threads."""
        if w.shape[:-1] == (1,):
            return self.matvec(w[0])[None]
        return self.gather(_times, w)

    def rmatvec(self, v: Array) -> Array:
        """`Matrix.rmatvec`, on all threads."""
        if v.shape[:-1] == (1,):
            return self.rmatvec(v[0])[None]

        def term(part: int) -> Array:
            return self._parts[part].matrix.rmatvec(np.ascontiguousarray(v[..., self._cuts[part]]))

        return reduce(add, parallel_map(term, range(len(self._parts))))

    def _run(self, step: Callable[..., Result], arguments: tuple[Any, ...]) -> Iterator[Result]:
        """Each shard's result in order. Where a step runs has no bearing on what it returns."""

        def timed(shard: Shard) -> Result:
            began = time.thread_time()
            result = step(shard, *arguments)
            self._seconds[step] = (time.thread_time() - began) * len(self._parts)
            return result

        if self._seconds.get(step, _SECONDS_AN_ENTRY * self._entries) < _SECONDS_FOR_THREADS:
            yield from map(timed, self._parts)
            return
        # Results can be as large as d x d, so only a few are alive at a time.
        wave = max(thread_count(), 2**20 // self.layout.width**2)
        for first in range(0, len(self._parts), wave):
            yield from parallel_map(timed, self._parts[first : first + wave])

    def cached(self, name: str) -> list[tuple[Hashable, Any] | None]:
        """What each shard keeps under this name, with its token."""
        return [shard.cache.get(name) for shard in self._parts]

    def restore(self, name: str, cached: Sequence[tuple[Hashable, Any] | None]) -> None:
        """Take over what `cached` gave for the same matrix, cut in the same way."""
        for shard, entry in zip(self._parts, cached, strict=True):
            if entry is not None:
                shard.cache[name] = entry

    def set_multipliers(self, multipliers: Array | None) -> None:
        """Hand each shard its rows' share."""
        for shard, rows in zip(self._parts, self._cuts, strict=True):
            shard.multipliers = None if multipliers is None else multipliers[..., rows]
