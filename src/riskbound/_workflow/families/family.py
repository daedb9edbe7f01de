"""What every family of models offers, and what its search finds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from riskbound._estimators.path import Fold
from riskbound._functions.decision import Calibration
from riskbound._functions.feature_map import FeatureMap
from riskbound._functions.function import Function
from riskbound._matrices.partitions import join
from riskbound._runtime.deadline import seconds_left
from riskbound._runtime.threads import thread_count
from riskbound._runtime.types import Array
from riskbound._workflow.families.calibration import fit_calibration
from riskbound._workflow.families.transform import TargetTransform
from riskbound._workflow.model.member import Link, Member
from riskbound._workflow.model.record import RegularisationPath
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

Params: TypeAlias = dict[str, Any]
#: "onehot" is the encoder's features. "compact" has a few linear scores in place of words.
#: "ordinal" has those too, a code for each category, and NaN for a missing number.
Encoding: TypeAlias = Literal["onehot", "compact", "ordinal"]

# Streamed rows are gathered up to this many values, 1 GB, for a family that needs them in memory.
_GATHERED_VALUES = 2**27
# Counted work runs at about this share of the threads' full speed.
_BUSY_SHARE = 0.7


class Unsuited(Exception):
    """A family finds that it cannot use these rows. The message says why."""


def affordable(seconds: float) -> float:
    """So many seconds of counted work, or as many as the time limit leaves to the threads."""
    return min(seconds, _BUSY_SHARE * max(seconds_left(), 0) * thread_count())


@dataclass(frozen=True)
class Fitted:
    """A function of the transformed target, from so many rows. `gap` is None where none exists."""

    function: Function
    rows: int
    gap: float | None = None
    converged: bool = True
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The settings, if the fit chose others than it was given.
    params: Params | None = None


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family's best settings, with their (tested, outputs) out-of-fold `scores` on one sample.

    `path` has the settings that were tried, and `fitted` the fit on the whole sample if the search
    made one. The search fills in how the sample was made: `transform` and `inputs`.
    """

    family: "Family"
    sample: Dataset
    folds: list[Fold]
    params: Params
    scores: Array
    path: RegularisationPath | None = None
    converged: bool = True
    fitted: Fitted | None = None
    transform: TargetTransform = field(default_factory=TargetTransform)
    inputs: FeatureMap | None = None
    #: Whether the median of a quantity is wanted, and not its mean.
    median: bool = False

    @property
    def title(self) -> str:
        return self.family.title + " on a log scale" * (self.transform.origin is not None)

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
    def link(self) -> Link:
        if self.sample.n_classes:
            return Link()
        return self.transform.link(self.scores, self.tested, self.median)

    def output(self, scores: Array) -> Array:
        """The probabilities, or the quantities in the target's own units, for such scores."""
        return (
            self.link(scores)
            if self.calibration is None
            else self.calibration.probabilities(scores)
        )

    def member(self, function: Function, weight: float) -> Member:
        return Member(function, self.calibration, self.link, self.inputs, weight)


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """`name` is the value of --model. Only `fit` must be written; the rest have plain defaults.

    Its functions give one score for a quantity or for two classes, and else one for each class.
    """

    name: str
    title: str
    tasks: frozenset[str]
    encoding: ClassVar[Encoding] = "onehot"
    #: Whether `tune` keeps to a budget by itself, and so needs no smaller samples first.
    budgeted: ClassVar[bool] = False
    #: Whether its final model averages several fits, and so beats its own out-of-fold scores.
    averaged: ClassVar[bool] = False

    @abstractmethod
    def fit(self, data: Dataset, params: Params) -> Fitted:
        """Fit one model from cold. A quantity comes standardised."""

    def max_tuning_rows(self, data: Dataset) -> float:
        """The largest sample of these rows that its search can afford."""
        return math.inf

    def sits_out(self, source: Source, automatic: bool) -> str | None:
        """Why it should not run on this source, if so; `automatic` unless --model names it."""
        return None

    def adapted(self, data: Dataset, options: FitOptions, alone: bool) -> "Family":
        """The family with its fixed settings suited to this fit, in which it may be `alone`."""
        return self

    def cost(self, data: Dataset) -> float:
        """Roughly the seconds that one core takes to tune it, from counted operations."""
        return 0.1 + 2e-7 * data.X.size * max(1, data.n_classes - 1)

    def folds(self, data: Dataset) -> list[Fold]:
        """The folds to tune on."""
        return data.folds()

    def tune(self, data: Dataset, folds: list[Fold], previous: Candidate | None) -> Candidate:
        """Choose the settings. `previous` is the result on a smaller sample."""
        return self.retest(Candidate(self, data, folds, {}, np.empty(0)), data, folds)

    def fit_fold(self, data: Dataset, fold: Fold, params: Params) -> Fitted:
        """Fit a fold's training rows. Its test rows may decide when to stop."""
        return self.fit(data.take(fold.train), params)

    def retest(self, candidate: Candidate, data: Dataset, folds: list[Fold]) -> Candidate:
        """The candidate's settings alone, on these rows."""
        fits = [self.fit_fold(data, fold, candidate.params) for fold in folds]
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

    def fit_all(self, source: Source, candidate: Candidate) -> Fitted:
        """Fit the candidate on the source's training rows, or on as many as memory holds."""
        if len(candidate.sample) == len(source):
            return candidate.fitted or self.fit(candidate.sample, candidate.params)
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
        if candidate.inputs is not None:
            data = replace(
                data, X=candidate.inputs(data.X), n_categories=candidate.sample.n_categories
            )
        fitted = self.fit(candidate.transform.apply(data), candidate.params)
        if len(data) == len(source):
            return fitted
        note = (
            f"Memory held {len(data):,} of the {len(source):,} training rows for the {self.title}."
        )
        return replace(fitted, notes=[*fitted.notes, note])

    def reported(self, params: Params, scale: float) -> Params:
        """The settings to show, for a quantity that was divided by `scale`."""
        return params
