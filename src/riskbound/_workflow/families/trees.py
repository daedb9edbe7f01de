"""Gradient-boosted trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import psutil
from scipy import sparse

from riskbound._estimators.path import Fold
from riskbound._runtime.cluster import current_client
from riskbound._runtime.types import Array, Features
from riskbound._solvers.trees.plan import default_work
from riskbound._solvers.trees.recipe import Block, EnsembleFit, fit_blocks, fit_ensemble
from riskbound._workflow.families.family import (
    Candidate,
    Encoding,
    Family,
    Fitted,
    Params,
    affordable,
)
from riskbound._workflow.options import CLASSES, QUANTITIES, FitOptions
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

_OPERATIONS_A_SECOND = 1e9
# Of streamed rows this share, up to this many, only decides when to stop.
_STOPPING_SHARE, _MOST_STOPPING_ROWS = 0.05, 20_000
# The share of the machine's memory that the bins of streamed rows may take.
_MEMORY_SHARE = 0.4
# On fewer cells than this, an exchange with a worker takes longer than summing them here.
_CLUSTER_CELLS = 5e7
# With more classes than this a round is dear, and in a blend the trees get this share of the work.
_MANY_CLASSES, _SHARE_WITH_MANY_CLASSES = 10, 0.45


@dataclass(frozen=True, eq=False)
class _Trees(Family):
    encoding: ClassVar[Encoding] = "ordinal"
    budgeted: ClassVar[bool] = True
    averaged: ClassVar[bool] = True
    seed: int = 0
    absolute: bool = False
    share: float = 1.0

    def adapted(self, data: Dataset, options: FitOptions, alone: bool) -> Family:
        share = 1.0 if alone or data.n_classes <= _MANY_CLASSES else _SHARE_WITH_MANY_CLASSES
        return replace(self, seed=options.seed, absolute=options.metric == "mae", share=share)

    def cost(self, data: Dataset) -> float:
        return self.share * _most_seconds(len(data), data)

    def tune(self, data: Dataset, folds: list[Fold], previous: Candidate | None) -> Candidate:
        # Folds that look forward never train on the latest rows, so their average will not do.
        fit = self._boost(data, folds, self.cost(data), refit=data.times is not None)
        scores = fit.out_of_fold[np.concatenate([fold.test for fold in folds])]
        return Candidate(
            self, data, folds, fit.settings, scores, fitted=Fitted(fit.function, len(data))
        )

    def fit(self, data: Dataset, params: Params) -> Fitted:
        fitted = self.tune(data, data.folds(), None).fitted
        assert fitted is not None
        return fitted

    def fit_fold(self, data: Dataset, fold: Fold, params: Params) -> Fitted:
        both, count = data.take(np.concatenate(fold)), len(fold.train)
        own = Fold(np.arange(count), np.arange(count, len(both)))
        return Fitted(self._boost(both, [own], self.cost(both) / 10).function, count)

    def fit_all(self, source: Source, candidate: Candidate) -> Fitted:
        """Streamed rows are kept as bins, as many as memory holds."""
        sample, client = candidate.sample, current_client()
        client = client if len(source) * sample.X.shape[1] >= _CLUSTER_CELLS else None
        if len(sample) == len(source) and client is None:
            return super().fit_all(source, candidate)
        function, settings = fit_blocks(
            _dense(sample.X),
            self._blocks(source, candidate),
            len(source),
            _categories(sample),
            sample.n_classes,
            most_bytes=_MEMORY_SHARE * psutil.virtual_memory().total,
            client=client,
            seed=self.seed,
            work=_OPERATIONS_A_SECOND * affordable(_most_seconds(len(source), sample)),
            absolute=self.absolute,
        )
        rows = settings.pop("rows")
        note = (
            f"Memory held the bins of {rows:,} of the {len(source):,} training rows for the trees."
        )
        return Fitted(function, rows, notes=[note] * (rows < len(source)), params=settings)

    def reported(self, params: Params, scale: float) -> Params:
        return {"trees": params["trees"]}

    def _boost(
        self, data: Dataset, folds: list[Fold], seconds: float, refit: bool = False
    ) -> EnsembleFit:
        return fit_ensemble(
            _dense(data.X),
            data.y,
            data.weights,
            _categories(data),
            data.n_classes,
            folds,
            self.seed,
            _OPERATIONS_A_SECOND * affordable(seconds),
            refit=refit,
            absolute=self.absolute,
        )

    def _blocks(self, source: Source, candidate: Candidate) -> Iterator[Block]:
        share = min(_STOPPING_SHARE, _MOST_STOPPING_ROWS / len(source))
        generator = np.random.default_rng(self.seed)
        for load in source.rows.partitions.loaders:
            part = load()
            rows = candidate.transform.apply(
                Dataset(part.X, part.y, candidate.sample.n_classes, part.weights)
            )
            X = _dense(part.X if candidate.inputs is None else candidate.inputs(part.X))
            yield Block(X, rows.y, rows.weights, generator.random(len(part)) < share)


def _most_seconds(n_rows: int, data: Dataset) -> float:
    return default_work(n_rows, data.X.shape[1], data.n_outputs) / _OPERATIONS_A_SECOND


def _dense(X: Features) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def _categories(data: Dataset) -> Array:
    return np.zeros(data.X.shape[1], int) if data.n_categories is None else data.n_categories


TREES = _Trees("trees", "boosted trees", CLASSES | QUANTITIES)
