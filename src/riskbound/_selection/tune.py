"""The search without a grid, for callers that bring their own folds and score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from riskbound._estimators.path import Fold, FoldResult
from riskbound._runtime.errors import InputError
from riskbound._runtime.progress import announce
from riskbound._runtime.threads import use_threads
from riskbound._selection import paths
from riskbound._selection.explorer import Exploration, explore, ties
from riskbound._selection.sample import Sample
from riskbound._selection.trial import Params, Trial

# Higher is better.
Score: TypeAlias = Callable[[Fold, FoldResult], float]


@dataclass(frozen=True)
class Tuning(Exploration):
    """An exploration, with the winner's held-out output on each fold."""

    results: list[FoldResult]


def tune(
    estimator: Any,
    sample: Sample,
    folds: Sequence[Fold],
    score: Score,
    *,
    starts: Mapping[str, float] | None = None,
    label: str | None = None,
) -> Tuning:
    """Search the estimator's axes within the ambient threads and deadline. Nothing is refitted.

    `starts` are values found on a subsample, and `label` names the model in progress reports.
    """
    name = label or type(estimator).__name__
    leaders: dict[Trial, list[FoldResult]] = {}

    def evaluate(candidates: list[Params]) -> list[Trial]:
        announce(f"Tuning {name}: {describe(candidates[-1])}")
        batch = {
            Trial(
                params,
                np.array([score(*pair) for pair in zip(folds, results, strict=True)]),
                all(result.converged for result in results),
            ): results
            for params, results in zip(candidates, paths.evaluate(path, candidates), strict=False)
        }
        leaders.update(batch)
        top = max(trial.mean for trial in leaders)
        for trial in [trial for trial in leaders if not ties(trial.mean, top)]:
            del leaders[trial]
        return list(batch)

    with use_threads(None):
        opened = paths.open_path(estimator, sample, folds)
        if opened is None:
            raise InputError(f"{name} has no parameters that can be searched without a grid.")
        path = opened
        found = explore(path.axes, evaluate, starts)
    return Tuning(found.trials, found.best, found.edges, found.timed_out, leaders[found.best])


def describe(params: Params) -> str:
    """Parameters as a short phrase."""
    return ", ".join(
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value!r}"
        for name, value in params.items()
    )
