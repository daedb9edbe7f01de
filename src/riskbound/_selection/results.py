"""`cv_results_`, laid out as GridSearchCV's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskbound._runtime.types import Array
from riskbound._selection.trial import Trial


def tabulate(trials: Sequence[Trial], metrics: Sequence[str], missing: float) -> dict[str, Any]:
    """A row for each trial. `missing` stands for the scores of one that failed on every fold."""
    failed = np.full(len(trials[0].scores), missing)

    def summary(name: str, splits: bool) -> dict[str, Array]:
        table = np.array([trial.columns.get(name, failed) for trial in trials], dtype=np.float64)
        by_fold = {f"split{i}_{name}": row for i, row in enumerate(table.T)} if splits else {}
        with np.errstate(invalid="ignore"):
            return by_fold | {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}

    results: dict[str, Any] = summary("fit_time", False) | summary("score_time", False)
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        results[f"param_{name}"] = _masked_values(name, trials)
    results["params"] = [trial.params for trial in trials]
    for metric in metrics:
        results |= summary(f"test_{metric}", True)
        results[f"rank_test_{metric}"] = _ranks(results[f"mean_test_{metric}"])
        if any(f"train_{metric}" in trial.columns for trial in trials):
            results |= summary(f"train_{metric}", True)
    return results


def metric_names(trials: Sequence[Trial]) -> list[str]:
    """The metrics that were measured; a callable scorer reveals them only when it is called."""
    names = dict.fromkeys(name for trial in trials for name in trial.columns)
    return [name.removeprefix("test_") for name in names if name.startswith("test_")]


def _ranks(means: Array) -> Array:
    """1 for the best; equals share the better rank, and failures come last."""
    losses = np.where(np.isnan(means), np.inf, -means)
    return (np.searchsorted(np.sort(losses), losses) + 1).astype(np.int32)


def _masked_values(name: str, trials: Sequence[Trial]) -> Array:
    """A parameter's values, masked for the candidates that do not set it."""
    given = {row: trial.params[name] for row, trial in enumerate(trials) if name in trial.params}
    numeric = all(isinstance(value, int | float | np.number | np.bool_) for value in given.values())
    column = np.ma.masked_all(
        len(trials), np.array(list(given.values())).dtype if numeric else object
    )
    for row, value in given.items():
        column[row] = value
    return column
