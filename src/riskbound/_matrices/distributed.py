"""Partitions that stay on a Dask cluster's workers. Only coefficients and sums travel."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import uuid4

from riskbound._matrices.matrix import Layout
from riskbound._matrices.partitions import (
    Partition,
    Partitions,
    Result,
    StreamedPartitions,
    View,
    add_up,
)
from riskbound._matrices.shards import Shards
from riskbound._runtime.residents import Call, Residents, sending
from riskbound._runtime.spill import Spill
from riskbound._runtime.threads import blocks

# A task sums several partitions, which must be in its worker's memory together: about 500 MB.
_VALUES_A_TASK = 2**26


class ClusterPartitions(Partitions):
    """`residents` holds a Partition each."""

    def __init__(self, residents: Residents) -> None:
        self._residents = residents

    @classmethod
    def sent(cls, client: Any, source: StreamedPartitions) -> "ClusterPartitions":
        """Send this process's partitions, since the workers may not share its disk."""
        return cls(Residents(client, [sending(client, load) for load in source.loaders]))

    def map(self, function: Callable[[Partition], Result]) -> list[Result]:
        calls = [Call(function, [index]) for index in range(len(self._residents))]
        return self._residents.run(lambda by_worker: calls)

    def derive(
        self, function: Callable[[Partition], Partition], spill: Spill
    ) -> "ClusterPartitions":
        return ClusterPartitions(self._residents.derive(function))

    def shards(self, view: View, layout: Layout) -> Shards:
        return _ClusterShards(self._residents, view, layout)


class _ClusterShards(Shards):
    """Each worker thread sends one sum a pass, so their order follows the placement."""

    def __init__(self, residents: Residents, view: View, layout: Layout) -> None:
        self._residents, self._view, self.layout = residents, view, layout
        self._name = uuid4().hex
        self._threads = residents.client.nthreads()
        self._most = max(1, _VALUES_A_TASK * len(residents) // max(1, layout.stored))

    def total(self, step: Callable[..., Result], *arguments: Any) -> Result:
        function = partial(_total, self._name, self._view, step, arguments)

        def plan(by_worker: dict[str, list[int]]) -> list[Call]:
            return [
                Call(function, own[some])
                for worker, own in by_worker.items()
                for some in blocks(
                    len(own), min(self._most, -(-len(own) // self._threads.get(worker, 1)))
                )
            ]

        return add_up(self._residents.run(plan))


def _total(
    name: str, view: View, step: Callable[..., Any], arguments: tuple[Any, ...], *parts: Partition
) -> Any:
    """Runs on a worker. A partition keeps its Shard, and so the solver's state, between calls."""
    for part in parts:
        if len(part) and name not in part.kept:
            part.kept = {name: view(part)}
    return add_up(step(part.kept[name], *arguments) for part in parts if len(part))
