"""Rows that stay on a Dask cluster's workers. Only steps and histograms travel.

A worker's shard changes with every call, so the calls are numbered. One that is repeated gets its
first answer again, and a shard that was lost and sent anew is told all that it has missed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from riskbound._matrices.shards import add
from riskbound._runtime.scattered import Call, ScatteredData, sending
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array
from riskbound._solvers.trees.grower import Grower, advance, search
from riskbound._solvers.trees.rows import move_rows, sum_rows
from riskbound._solvers.trees.shard import Criterion, RowStats, Shard
from riskbound._solvers.trees.state import FINISH

Order = Callable[[Shard], Any]


@dataclass(eq=False)
class _Placed:
    """A shard on a worker, the number of orders that it has carried out, and its last answer."""

    shard: Shard
    done: int = 0
    answer: Any = None


class ClusterRows:
    """TrainingRows cut into a shard for each of the workers' threads. `whole` is not changed."""

    def __init__(self, client: Any, whole: Shard) -> None:
        n_rows = len(whole.weights)
        cuts = blocks(n_rows, -(-n_rows // max(1, sum(client.nthreads().values()))))
        placers = [sending(client, partial(_placed, whole, rows)) for rows in cuts]
        self._shards = ScatteredData(client, placers)
        self._whole = whole
        self._orders: list[Order] = []
        self._sent = 0

    def stats(self) -> RowStats:
        return self._whole.stats()

    def prepare(self, seats: int, leaves: int, width: int) -> tuple[int, int]:
        self._orders.append(partial(Shard.prepare, seats=1, leaves=leaves, width=width))
        return 1, 1

    def differentiate(self, projection: Array | None) -> Array:
        return self._total(partial(Shard.differentiate, projection=projection))

    def grow(self, grower: Grower, seat: int) -> Array:
        growth = grower.growth
        step = growth.step[0]
        while True:
            sums = self._total(partial(_run_step, growth.step.copy(), growth.columns.copy()))
            if step["kind"] == FINISH:
                return sums
            growth.histograms[step["slot"] :][: len(sums), : sums.shape[1]] = sums
            search(growth, 0, 0, step["n_columns"])
            advance(growth, 1)

    def add(self, seat: int, output: int, values: Array) -> None:
        # It needs no answer, so it goes with the next order.
        self._orders.append(partial(Shard.add, seat=0, output=output, values=values))

    def validation_loss(self, criterion: Criterion) -> float:
        return float(self._total(partial(Shard.validation_loss, criterion=criterion)))

    def _total(self, order: Order) -> Array:
        """The sum of the shards' answers."""
        self._orders.append(order)
        first = self._sent
        while True:
            obey = partial(_obey, first, self._orders[first:])
            calls = [Call(obey, [index]) for index in range(len(self._shards))]
            answers = self._shards.run(lambda _: calls)  # noqa: B023  It is called at once.
            if all(answer is not None for answer in answers):
                self._sent = len(self._orders)
                return np.asarray(reduce(add, answers))
            first = 0


def _placed(whole: Shard, rows: slice) -> _Placed:
    return _Placed(whole.take(rows))


def _obey(first: int, orders: Sequence[Order], placed: _Placed) -> Any:
    """The answer to the last of the orders, numbered from `first`; None if any came before."""
    if placed.done < first:
        return None
    for order in orders[placed.done - first :]:
        placed.answer = order(placed.shard)
        placed.done += 1
    return placed.answer


def _run_step(steps: Array, columns: Array, shard: Shard) -> Array:
    """The histograms that the step builds or, at the finish, the leaves' sums."""
    step, rows = steps[0], shard.seats[0]
    histograms = np.zeros((step["n_built"], step["size"]), np.int32)
    move_rows(rows, shard.gradients, step, 0)
    sum_rows(rows, step, 0, columns[: step["n_columns"]], histograms, 0, False)
    return rows.leaf_sums[0, :, : step["n_leaves"]].copy() if step["kind"] == FINISH else histograms
