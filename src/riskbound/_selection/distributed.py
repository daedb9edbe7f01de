"""Spreading a kernel estimator's path over a cluster.

Every worker thread keeps a copy of the rows. The folds are cut into groups, and each group's line
of candidates at one gamma always goes to the same thread, which therefore keeps its warm starts.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from sklearn.base import clone

from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._runtime.cluster import current_client
from riskbound._runtime.scattered import Call, ScatteredData, sending
from riskbound._runtime.threads import blocks
from riskbound._selection.refits import last_step
from riskbound._selection.sample import Sample

_Opener: TypeAlias = Callable[[Any, Sample, Sequence[Fold]], Path | None]
_Results: TypeAlias = list[list[FoldResult]]


def open_on_cluster(
    open_here: _Opener, estimator: Any, sample: Sample, folds: Sequence[Fold]
) -> Path | None:
    """The path that `open_here` opens, but on the cluster if there is one and it is worth it.

    Linear models and stumps are fitted in less time than it takes to send them anywhere.
    """
    path, client = open_here(estimator, sample, folds), current_client()
    if path is None or client is None or not hasattr(last_step(estimator), "kernel"):
        return path
    threads = max(1, sum(client.nthreads().values()))
    groups = [
        [folds[index] for index in range(len(folds))[some]]
        for some in blocks(len(folds), -(-len(folds) // threads))
    ]
    worker = partial(_WorkerState, open_here, clone(estimator), sample, groups)
    return _ClusterPath(
        path.axes, ScatteredData(client, [sending(client, worker)] * threads), len(groups)
    )


class _Job(NamedTuple):
    """One group of folds, and one line of candidates that differ only on the last axis."""

    group: int
    line: int
    candidates: list[Mapping[str, Any]]


@dataclass
class _WorkerState:
    """A worker thread's copy of the data, and its open path for each group of folds."""

    opener: _Opener
    estimator: Any
    sample: Sample
    groups: list[list[Fold]]
    paths: dict[int, Any] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Dask may move this or write it to disk, which then costs only the warm starts."""
        return vars(self) | {"paths": {}}

    def evaluate(self, job: _Job) -> _Results:
        if job.group not in self.paths:
            self.paths[job.group] = self.opener(self.estimator, self.sample, self.groups[job.group])
        return list(self.paths[job.group].evaluate(job.candidates))


def _work(jobs: list[_Job], worker: _WorkerState) -> dict[tuple[int, int], _Results]:
    return {(job.line, job.group): worker.evaluate(job) for job in jobs}


class _ClusterPath(Path):
    """A path whose folds and lines of candidates are evaluated on Dask workers."""

    def __init__(self, axes: tuple[Axis, ...], workers: ScatteredData, groups: int) -> None:
        self.axes, self._workers, self._groups = axes, workers, groups
        self._turns: dict[tuple[Any, ...], int] = {}

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> _Results:
        lines = [(place, list(line)) for place, line in groupby(candidates, self._place)]
        jobs = defaultdict(list)
        for number, (place, line) in enumerate(lines):
            turn = self._turns.setdefault(place, len(self._turns))
            for group in range(self._groups):
                worker = (turn * self._groups + group) % len(self._workers)
                jobs[worker].append(_Job(group, number, line))
        calls = [Call(partial(_work, own), [worker]) for worker, own in jobs.items()]
        done = {
            key: value
            for answer in self._workers.run(lambda _: calls)
            for key, value in answer.items()
        }
        results: _Results = []
        for number, (_, line) in enumerate(lines):
            rows = list(zip(*(done[number, group] for group in range(self._groups)), strict=False))
            results += [[result for group in row for result in group] for row in rows]
            if len(rows) < len(line):
                break
        return results

    def _place(self, candidate: Mapping[str, Any]) -> tuple[Any, ...]:
        """The candidate's values on every axis but the last."""
        return tuple(candidate.get(axis.name) for axis in self.axes[:-1])
