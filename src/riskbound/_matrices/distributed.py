"""Partitions that stay on a Dask cluster's workers. Only coefficients and sums travel."""

from collections.abc import Callable
from functools import partial
from typing import Any

from riskbound._matrices.partitions import Partition, Partitions, Result, StreamedPartitions, add_up
from riskbound._runtime.scattered import Call, ScatteredData, sending
from riskbound._runtime.spill import Spill
from riskbound._runtime.threads import blocks

# A task sums its partitions before it answers, and needs them all in its worker's memory at once.
_PARTITIONS_A_TASK = 8


class ClusterPartitions(Partitions):
    """Partitions held by Dask workers. Sums are grouped by worker, which sets their rounding."""

    keeps_state = True

    def __init__(self, scattered: ScatteredData) -> None:
        self._scattered = scattered
        self._threads = scattered.client.nthreads()

    @classmethod
    def sent(cls, client: Any, source: StreamedPartitions) -> "ClusterPartitions":
        """Send this process's partitions, since the workers may not share its disk."""
        return cls(ScatteredData(client, [sending(client, load) for load in source.loaders]))

    def total(self, function: Callable[[Partition], Result]) -> Result:
        def plan(by_worker: dict[str, list[int]]) -> list[Call]:
            return [
                Call(partial(_total, function), own[some])
                for worker, own in by_worker.items()
                for some in blocks(len(own), self._task_size(worker, len(own)))
            ]

        return add_up(self._scattered.run(plan))

    def _task_size(self, worker: str, partitions: int) -> int:
        return int(min(_PARTITIONS_A_TASK, -(-partitions // self._threads.get(worker, 1))))

    def derive(
        self, function: Callable[[Partition], Partition], spill: Spill
    ) -> "ClusterPartitions":
        return ClusterPartitions(self._scattered.derive(function))


def _total(function: Callable[[Partition], Any], *parts: Partition) -> Any:
    return add_up(function(part) for part in parts if len(part))
