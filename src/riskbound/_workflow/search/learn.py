"""From a source's training rows to a tuned, fitted and calibrated model."""

import math
from dataclasses import dataclass, replace

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit, without_time_limit
from riskbound._runtime.errors import warn
from riskbound._runtime.progress import announce
from riskbound._runtime.types import Array
from riskbound._workflow.families.calibration import fit_threshold
from riskbound._workflow.families.family import Candidate, Fitted
from riskbound._workflow.families.registry import families_for
from riskbound._workflow.families.target import TargetTransform
from riskbound._workflow.guarantees.guarantee import OutOfFold
from riskbound._workflow.model.member import Member
from riskbound._workflow.options import FitOptions
from riskbound._workflow.search.halving import SearchResult, successive_halving, tune_family
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

# The rest of a time limit is kept for the final fit and the certificate.
_SEARCH_SHARE = 0.6
_STAND_IN_ROWS = 30_000


@dataclass(frozen=True)
class LearntModel:
    """`decision` is None for a regressor, which predicts nothing below `floor`."""

    search: SearchResult
    transform: TargetTransform
    fitted: Fitted
    decision: Decision | None
    floor: float | None

    @property
    def members(self) -> tuple[Member, ...]:
        calibration, transform = self.search.winner.calibration, self.transform
        return (Member(self.fitted.function, calibration, transform.scale, transform.centre),)

    @property
    def out_of_fold(self) -> OutOfFold:
        winner = self.search.winner
        return OutOfFold(winner.tested.positions(), self.restored(winner.output))

    def restored(self, output: Array) -> Array:
        """A candidate's output as the predictor would give it."""
        if self.decision is not None:
            return self.decision.unweighted(output)
        return (output * self.transform.scale + self.transform.centre).clip(self.floor, np.inf)


def learn(source: Source, options: FitOptions) -> LearntModel:
    """Choose, fit and calibrate a model within the ambient threads and deadline."""
    prepared, families = source.prepared, families_for(source, options)
    transform = TargetTransform.of(prepared.training, prepared.metric)
    data = transform.apply(prepared.training)
    with time_limit(_SEARCH_SHARE * seconds_left()):
        found = successive_halving([family.adapted(data) for family in families], data)
        found = _with_stand_in(found, source, data)
    if transform.class_factors is not None:
        # A sample has more than their share of the rarest classes.
        totals = source.rows.stats.totals
        transform = TargetTransform(totals.sum() / (len(totals) * totals))
    announce(f"Fitting the {found.winner.family.title}", 0.85)
    fitted = _fit_in_time(found.winner, source, transform)
    for message in fitted.warnings:
        warn(message)
    if found.timed_out:
        warn("The time limit cut the search short, so this is the best model found so far.")
    return LearntModel(found, transform, fitted, _decision(found.winner, transform), prepared.floor)


def _with_stand_in(found: SearchResult, source: Source, data: Dataset) -> SearchResult:
    """An approximation can cost much accuracy, so it must itself beat the best other family."""
    if (family := found.winner.family.stand_in(found.winner, source)) is None:
        return found
    announce(f"Tuning {family.title}")
    sample = data.head(_STAND_IN_ROWS)
    folds = sample.folds()[:1]
    stage = [tune_family(family, sample, folds, found.winner)]
    if others := [each for each in found.candidates if each.family.stand_in(each, source) is None]:
        rival = min(others, key=lambda each: (-len(each.sample), each.loss))
        stage.insert(0, tune_family(rival.family, sample, folds, rival))
    earlier = [each for each in found.candidates if each.family not in [c.family for c in stage]]
    return SearchResult(min(stage, key=lambda each: each.loss), earlier + stage, found.timed_out)


def _fit_in_time(winner: Candidate, source: Source, transform: TargetTransform) -> Fitted:
    """Fit on all the rows. If a time limit stops that, fall back on the winner's own sample."""
    if math.isinf(seconds_left()):
        return winner.family.fit_all(source, winner, transform)
    # An interrupted fit can be useless, and the search has just shown that this one is quick.
    with without_time_limit():
        safe = winner.family.fit(winner.sample, winner.params)
    if len(winner.sample) == len(source):
        return safe
    if not out_of_time():
        whole = winner.family.fit_all(source, winner, transform)
        if not out_of_time():
            return whole
    message = (
        f"The time limit allowed a fit on {safe.rows:,} of the {len(source):,} training rows. "
        "Raise --time-limit to use them all."
    )
    return replace(safe, warnings=[*safe.warnings, message])


def _decision(winner: Candidate, transform: TargetTransform) -> Decision | None:
    if winner.calibration is None:
        return None
    if transform.class_factors is None:
        return Decision(np.ones(winner.sample.n_classes))
    decision = Decision(transform.class_factors)
    if winner.sample.n_classes > 2:
        return decision
    cut = fit_threshold(winner.scores[:, 0], winner.tested.y, winner.tested.weights)
    at_cut = decision.unweighted(winner.calibration.probabilities(np.array([[cut]])))
    return replace(decision, threshold=float(at_cut[0, 1]))
