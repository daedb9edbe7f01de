"""What every family of models offers, and what its search finds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from riskbound._estimators.path import Fold
from riskbound._functions.decision import Calibration
from riskbound._functions.function import Function
from riskbound._matrices.partitions import join
from riskbound._runtime.types import Array
from riskbound._workflow.families.calibration import brier_losses, fit_calibration
from riskbound._workflow.families.target import TargetTransform
from riskbound._workflow.model.record import RegularisationPath
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

Params: TypeAlias = dict[str, Any]

# Streamed rows are gathered up to this many values, 1 GB, for a family that needs them in memory.
_GATHERED_VALUES = 2**27


@dataclass(frozen=True)
class Fitted:
    """A function of the transformed target, from so many rows. `gap` is None where none exists."""

    function: Function
    rows: int
    gap: float | None = None
    converged: bool = True
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family's best settings, with their (tested, outputs) out-of-fold `scores` on one sample.

    `path` has the settings that were tried, with losses of the transformed target.
    """

    family: "Family"
    sample: Dataset
    folds: list[Fold]
    params: Params
    scores: Array
    path: RegularisationPath
    converged: bool = True

    @cached_property
    def tested(self) -> Dataset:
        """The rows that the folds test, in the order of `scores`, without their features."""
        return replace(self.sample, X=np.empty((len(self.sample), 0))).take(
            np.concatenate([fold.test for fold in self.folds])
        )

    @cached_property
    def calibration(self) -> Calibration | None:
        return self.family.calibrate(self.scores, self.tested) if self.sample.n_classes else None

    @cached_property
    def output(self) -> Array:
        """Out-of-fold probabilities, or predictions of the transformed target."""
        return (
            self.scores if self.calibration is None else self.calibration.probabilities(self.scores)
        )

    @cached_property
    def losses(self) -> Array:
        """Each tested row's Brier score or squared error, times its relative weight."""
        y, weights = self.tested.y, self.tested.weights
        losses = brier_losses(self.output, y) if self.calibration else (y - self.output[:, 0]) ** 2
        return np.asarray(losses * weights / weights.mean())

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """`name` is the value of --model. Only `fit` must be written; the rest have plain defaults.

    Its functions give one score for a quantity or for two classes, and else one for each class.
    """

    name: str
    title: str
    tasks: frozenset[str]

    @abstractmethod
    def fit(self, data: Dataset, params: Params) -> Fitted:
        """Fit one model from cold. A quantity comes standardised."""

    def max_tuning_rows(self, data: Dataset) -> float:
        """The largest sample of these rows that its search can afford."""
        return math.inf

    def sits_out(self, source: Source, automatic: bool) -> str | None:
        """Why it should not run on this source, if so; `automatic` unless --model names it."""
        return None

    def adapted(self, data: Dataset) -> "Family":
        """The family with any fixed settings suited to these rows."""
        return self

    def tune(self, data: Dataset, folds: list[Fold], previous: Candidate | None) -> Candidate:
        """Choose the settings. `previous` is the result on a smaller sample."""
        path: RegularisationPath = {
            "axis": "",
            "loss_name": "",
            "rows": len(data),
            "candidates": [],
        }
        return self.retest(Candidate(self, data, folds, {}, np.empty(0), path), data, folds)

    def retest(self, candidate: Candidate, data: Dataset, folds: list[Fold]) -> Candidate:
        """The candidate's settings alone, on these rows."""
        fits = [self.fit(data.take(fold.train), candidate.params) for fold in folds]
        scores = [
            fit.function.scores(data.X[fold.test]) for fit, fold in zip(fits, folds, strict=True)
        ]
        converged = all(fit.converged for fit in fits)
        return replace(
            candidate, sample=data, folds=folds, scores=np.vstack(scores), converged=converged
        )

    def calibrate(self, scores: Array, tested: Dataset) -> Calibration:
        """The way from its out-of-fold scores to probabilities."""
        return fit_calibration(scores, tested, pairwise=False)

    def stand_in(self, candidate: Candidate, source: Source) -> "Family | None":
        """An approximation to use instead, if the candidate cannot be fitted on all the rows."""
        return None

    def fit_all(self, source: Source, candidate: Candidate, transform: TargetTransform) -> Fitted:
        """Fit the candidate on the source's training rows, or on as many as memory holds."""
        data = source.prepared.training
        if len(data) < len(source):
            step = -(-source.rows.stats.stored // _GATHERED_VALUES)
            some = join(
                list(
                    source.rows.partitions.map(
                        lambda part: part.take(np.arange(0, len(part), step))
                    )
                )
            )
            data = Dataset(some.X, some.y, data.n_classes, some.weights).reshuffled(0)
        fitted = self.fit(transform.apply(data), candidate.params)
        if len(data) == len(source):
            return fitted
        note = (
            f"Memory held {len(data):,} of the {len(source):,} training rows for the {self.title}."
        )
        return replace(fitted, notes=[*fitted.notes, note])

    def reported(self, params: Params, scale: float) -> Params:
        """The settings to show, for a quantity that was divided by `scale`."""
        return params
