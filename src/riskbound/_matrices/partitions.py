"""Rows in partitions that are loaded one at a time, and the Shards that they make.

A partition holds features, targets and weights as they were given. A `View` turns it into the
Shard of one problem, so the same partitions serve every class and every penalty.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

import numpy as np
from scipy import sparse

from riskbound._matrices.matrix import Layout
from riskbound._matrices.shards import Shard, Shards, add
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.spill import Spill, Spilled
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array, Features

Result = TypeVar("Result")

# 16 MB of float64: large enough to hide the cost of loading one, and small beside any memory.
PARTITION_VALUES = 2**21
# Threads are handed partitions in rounds, and a round's results are alive together.
_ROUND_A_THREAD = 4
_MIXED_TOGETHER = 16


@dataclass(eq=False)
class Partition:
    """Validated rows. `kept` has the latest problem's Shard, with the solver's state."""

    X: Features
    y: Array
    weights: Array
    kept: dict[str, Shard] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.y)

    def __sizeof__(self) -> int:
        """Dask goes by this in deciding what is too large to move."""
        return sum(array.nbytes for array in self._arrays())

    def take(self, rows: slice | Array) -> "Partition":
        return Partition(self.X[rows], self.y[rows], self.weights[rows])

    def spill(self, spill: Spill) -> "Loader":
        """Write the rows to disk, and return the way to read them back."""
        y, weights, *X = self._arrays()
        return partial(_read, spill.write([y, stored_weights(weights), *X]), self.X.shape)

    def _arrays(self) -> list[Array]:
        X = self.X
        return [
            self.y,
            self.weights,
            *([X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]),
        ]


Loader: TypeAlias = Callable[[], Partition]
View: TypeAlias = Callable[[Partition], Shard]


def _read(spilled: Spilled, shape: tuple[int, int]) -> Partition:
    y, weights, *X = spilled.read()
    features = X[0] if len(X) == 1 else sparse.csr_array(tuple(X), shape)
    return Partition(features, y, unit_weights_restored(weights, len(y)))


def stored_weights(weights: Array) -> Array:
    """Weights that are all 1 are not worth disk space."""
    return weights[:0] if (weights == 1).all() else weights


def unit_weights_restored(stored: Array, rows: int) -> Array:
    """The inverse of `stored_weights`."""
    return stored if len(stored) else np.ones(rows)


def join(partitions: Sequence[Partition]) -> Partition:
    """One partition with the rows of several."""
    if len(partitions) == 1:
        return partitions[0]
    X, y, weights = zip(*((part.X, part.y, part.weights) for part in partitions), strict=True)
    stacked = sparse.vstack(X, format="csr") if sparse.issparse(X[0]) else np.vstack(X)
    return Partition(stacked, np.concatenate(y), np.concatenate(weights))


def add_up(results: Iterable[Any]) -> Any:
    """The sum of the results that are not None, which is an empty partition's."""
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else add(total, result)
    return total


class Partitions(ABC):
    """All the rows, wherever they are. Functions that are passed in must be picklable."""

    #: Whether a Partition object lives on from one pass to the next, barring accidents.
    keeps_state = False

    @abstractmethod
    def total(self, function: Callable[[Partition], Result]) -> Result:
        """The sum of the function's results for the partitions that have rows."""

    @abstractmethod
    def derive(self, function: Callable[[Partition], Partition], spill: Spill) -> "Partitions":
        """New partitions, made once. `spill` takes them if they have nowhere else to stay."""

    def shards(self, view: View, layout: Layout) -> Shards:
        """The rows of one problem."""
        return _PartitionShards(self, view, layout)


class StreamedPartitions(Partitions):
    """Partitions that this process loads afresh on every pass."""

    def __init__(self, loaders: Sequence[Loader]) -> None:
        self.loaders = loaders

    @classmethod
    def of(cls, whole: Partition) -> "StreamedPartitions":
        """Rows that are in memory already."""
        return cls([partial(replace, whole)])

    def map(self, function: Callable[[Partition], Result]) -> Iterator[Result]:
        """A small result for each partition, in order."""
        return _in_rounds(lambda load: function(load()), self.loaders)

    def derive(
        self, function: Callable[[Partition], Partition], spill: Spill
    ) -> "StreamedPartitions":
        return StreamedPartitions(list(self.map(lambda part: function(part).spill(spill))))

    def total(self, function: Callable[[Partition], Result]) -> Result:
        return add_up(self.map(lambda part: function(part) if len(part) else None))

    def mixed(self, spill: Spill) -> "StreamedPartitions":
        """A copy of the rows, in which each partition has some from all along the source."""

        def deal(table: Spill, hands: int, load: Loader) -> list[Loader]:
            part = load()
            return [part.take(slice(hand, None, hands)).spill(table) for hand in range(hands)]

        def pick_up(hand: Sequence[Loader]) -> Loader:
            return join([load() for load in hand]).spill(spill)

        groups = -(-len(self.loaders) // _MIXED_TOGETHER)
        loaders: list[Loader] = []
        for group in (self.loaders[first::groups] for first in range(groups)):
            with Spill() as table:
                dealt = _in_rounds(partial(deal, table, len(group)), group)
                loaders += _in_rounds(pick_up, list(zip(*dealt, strict=True)))
        return StreamedPartitions(loaders)

    def shards(self, view: View, layout: Layout) -> Shards:
        if layout.sparse:
            return StreamedShards(self, view, layout)
        return super().shards(view, layout)

    def cut(self, most_rows: int) -> "StreamedPartitions":
        """The same rows in partitions of at most `most_rows`."""
        return StreamedPartitions(
            [
                partial(_slice, load, rows)
                for load, count in zip(self.loaders, self.map(len), strict=True)
                for rows in blocks(count, most_rows)
            ]
        )


def _slice(load: Loader, rows: slice) -> Partition:
    return load().take(rows)


class _PartitionShards(Shards):
    """Partitions presented to a solver as `Shards`."""

    def __init__(self, partitions: Partitions, view: View, layout: Layout) -> None:
        self._partitions, self._view, self._name = partitions, view, uuid4().hex
        self.layout, self.keeps_state = layout, partitions.keeps_state

    def total(self, step: Callable[..., Result], *arguments: Any) -> Result:
        return self._partitions.total(partial(_step, self._name, self._view, step, arguments))


class StreamedShards(Shards):
    """Streamed shards whose multipliers wait on disk between passes.

    Without them the hinge needs a much sharper envelope, on which conjugate gradients are slow.
    """

    def __init__(self, partitions: StreamedPartitions, view: View, layout: Layout) -> None:
        self._partitions, self._view, self.layout = partitions, view, layout
        self._saved: dict[int, Spilled] = {}
        self._spill = Spill()
        weakref.finalize(self, self._spill.close)

    def __len__(self) -> int:
        return len(self._partitions.loaders)

    def total(self, step: Callable[..., Result], *arguments: Any) -> Result:
        def visit(index: int) -> Result | None:
            with self.opened(index) as shard:
                return None if shard is None else step(shard, *arguments)

        return add_up(_in_rounds(visit, range(len(self))))

    def each(self, step: Callable[[Shard], Result]) -> list[Result]:
        """A small result for each shard that has rows."""
        results = self._partitions.map(lambda part: step(self._view(part)) if len(part) else None)
        return [result for result in results if result is not None]

    def mixed(self) -> "StreamedShards":
        """The same rows, well mixed, for as long as these shards live. It takes a copy on disk."""
        return StreamedShards(self._partitions.mixed(self._spill), self._view, self.layout)

    @contextmanager
    def opened(self, index: int) -> Iterator[Shard | None]:
        """One shard, or None if it has no rows. Multipliers that are assigned to it are saved."""
        if not len(part := self._partitions.loaders[index]()):
            yield None
            return
        shard = self._view(part)
        if index in self._saved:
            shard.multipliers = self._saved[index].read()[0].copy()
        before = shard.multipliers
        yield shard
        if (after := shard.multipliers) is None:
            self._saved.pop(index, None)
        elif before is None:
            self._saved[index] = self._spill.write([after])
        elif after is not before:
            self._saved[index].read(writable=True)[0][:] = after


def _in_rounds(function: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
    def visit(item: Any) -> Result:
        out_of_time()
        return function(item)

    for some in blocks(len(items), _ROUND_A_THREAD * thread_count()):
        yield from parallel_map(visit, items[some])


def _step(
    name: str, view: View, step: Callable[..., Result], arguments: tuple[Any, ...], part: Partition
) -> Result:
    if (shard := part.kept.get(name)) is None:
        shard = view(part)
        part.kept = {name: shard}
    return step(shard, *arguments)
