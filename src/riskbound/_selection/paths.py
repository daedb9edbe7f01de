"""Opening an estimator's path, alone or at the end of a pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from riskbound._estimators.path import Fold, FoldResult, Path
from riskbound._matrices.containers import take_rows
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import parallel_map
from riskbound._selection.distributed import open_on_cluster
from riskbound._selection.sample import Sample, is_pairwise
from riskbound._selection.trial import Params

_MODEL_METHODS = ("fit", "predict", "decision_function", "predict_proba")
# A pipeline keeps a transformed copy of the data for each fold, up to this many folds.
_MOST_KEPT_FOLDS = 10


def open_path(estimator: Any, sample: Sample, folds: Sequence[Fold]) -> Path | None:
    """The estimator's shortcut through these folds, if any; on the cluster, if there is one."""
    return open_on_cluster(_open_here, estimator, sample, folds)


def _open_here(estimator: Any, sample: Sample, folds: Sequence[Fold]) -> Path | None:
    if type(estimator) is Pipeline:
        if not offers(estimator[-1], "_path") or is_pairwise(estimator[-1]):
            return None
        first = _open_after_transforms(estimator, sample, folds[0])
        return None if first is None else _PipelinePath(estimator, sample, folds, first)
    if not offers(estimator, "_path"):
        return None
    return clone(estimator)._path(sample.X, sample.y, sample.weights, folds)


def offers(estimator: Any, shortcut: str) -> bool:
    """Whether the estimator has the method, and no user's subclass has changed its model since."""
    for ancestor in type(estimator).__mro__:
        if shortcut in vars(ancestor):
            return callable(vars(ancestor)[shortcut])
        if not is_ours(ancestor) and any(name in vars(ancestor) for name in _MODEL_METHODS):
            return False
    return False


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("riskbound.")


def evaluate(path: Path, candidates: Sequence[Params]) -> list[list[FoldResult]]:
    """Run a batch, leaving out fits that the time limit interrupted unless there is no other."""
    results = path.evaluate(candidates)
    if out_of_time():
        while len(results) > 1 and not all(result.converged for result in results[-1]):
            results.pop()
    return results


class _PipelinePath(Path):
    """Fits the transformers once a fold, and walks the last step's path on their output."""

    def __init__(
        self, pipeline: Pipeline, sample: Sample, folds: Sequence[Fold], first: Path
    ) -> None:
        self._pipeline = pipeline
        self._sample = sample
        self._folds = folds
        self._kept = {0: first}
        self._prefix = f"{pipeline.steps[-1][0]}__"
        self.axes = tuple(replace(axis, name=self._prefix + axis.name) for axis in first.axes)

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        inner = [
            {name.removeprefix(self._prefix): value for name, value in candidate.items()}
            for candidate in candidates
        ]
        by_fold: list[list[list[FoldResult]]] = []
        for start in range(0, len(self._folds), _MOST_KEPT_FOLDS):
            # Users' transformers need not be safe on threads, so only the fits run in parallel.
            indices = range(start, min(start + _MOST_KEPT_FOLDS, len(self._folds)))
            paths = [self._path_of(index) for index in indices]
            by_fold += parallel_map(lambda path: path.evaluate(inner), paths)
        return [[result for (result,) in row] for row in zip(*by_fold, strict=False)]

    def _path_of(self, index: int) -> Path:
        path = self._kept.get(index) or _open_after_transforms(
            self._pipeline, self._sample, self._folds[index]
        )
        if path is None:
            raise ValueError(f"The pipeline's last step has no path through fold {index}.")
        if index < _MOST_KEPT_FOLDS:
            self._kept[index] = path
        return path


def _open_after_transforms(pipeline: Pipeline, sample: Sample, fold: Fold) -> Path | None:
    """The last step's path through one fold, whose transformers saw only its training rows."""
    train, test = take_rows(sample.X, fold.train), take_rows(sample.X, fold.test)
    if len(pipeline) > 1:
        transformers = clone(pipeline[:-1])
        train = transformers.fit_transform(train, take_rows(sample.y, fold.train))
        test = transformers.transform(test)
    X = sparse.vstack([train, test]) if sparse.issparse(train) else np.vstack([train, test])
    rows = np.concatenate(fold)
    stacked = Sample(X, take_rows(sample.y, rows), take_rows(sample.weights, rows))
    parts = np.split(np.arange(len(rows)), [len(fold.train)])
    return _open_here(pipeline[-1], stacked, [Fold(*parts)])
