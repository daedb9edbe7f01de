"""From a source's training rows to a tuned, fitted and calibrated model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from riskbound._functions.decision import Decision
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit, without_time_limit
from riskbound._runtime.errors import warn
from riskbound._runtime.progress import announce
from riskbound._runtime.types import Array
from riskbound._workflow.families.calibration import fit_threshold
from riskbound._workflow.families.family import Candidate, Fitted
from riskbound._workflow.families.registry import families_for
from riskbound._workflow.families.transform import TargetTransform
from riskbound._workflow.guarantees.guarantee import OutOfFold
from riskbound._workflow.model.member import Member
from riskbound._workflow.options import FitOptions
from riskbound._workflow.search.blend import Comparison
from riskbound._workflow.search.candidates import compare
from riskbound._workflow.sources.source import Source

# The rest of a time limit is kept for the final fits and the certificate.
_SEARCH_SHARE = {"fitted in the search": 0.75, "fitted afterwards": 0.6}


class Chosen(NamedTuple):
    candidate: Candidate
    fitted: Fitted
    weight: float


@dataclass(frozen=True)
class LearntModel:
    """`weights` has one for each candidate, and `chosen` those above zero, the heaviest first.

    `decision` is None for a regressor, which predicts nothing below `floor`.
    """

    comparison: Comparison
    weights: Array
    chosen: list[Chosen]
    decision: Decision | None
    floor: float | None

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(each.member(fitted.function, weight) for each, fitted, weight in self.chosen)

    @cached_property
    def out_of_fold(self) -> OutOfFold:
        return OutOfFold(self.comparison.rows, self.finished(self.comparison.output(self.weights)))

    def finished(self, output: Array) -> Array:
        """The members' summed output, as the predictor would give it."""
        if self.decision is not None:
            return self.decision.unweighted(output)
        return output.clip(self.floor, np.inf)


def learn(source: Source, options: FitOptions) -> LearntModel:
    """Choose, fit and calibrate a model within the ambient threads and deadline."""
    families = families_for(source, options)
    early = len(source) == len(source.prepared.training) and any(each.budgeted for each in families)
    with time_limit(
        _SEARCH_SHARE["fitted in the search" if early else "fitted afterwards"] * seconds_left()
    ):
        comparison = compare(families, source, options)
    weights = comparison.shrunk(comparison.best_weights())
    if len({each.family.name for each in comparison.candidates}) == 1:
        weights = _best_alone(comparison)
    chosen, factors = [], _class_factors(source)
    for place in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]:
        candidate = comparison.candidates[place]
        announce(f"Fitting the {candidate.title}", 0.85)
        whole = (
            candidate if factors is None else replace(candidate, transform=TargetTransform(factors))
        )
        chosen.append(Chosen(candidate, _fit_in_time(whole, source), float(weights[place])))
        for message in chosen[-1].fitted.warnings:
            warn(message)
    decision = _decision(comparison, weights, factors)
    return LearntModel(comparison, weights, chosen, decision, source.prepared.floor)


def _best_alone(comparison: Comparison) -> Array:
    """One family's variants compete, and are not blended."""
    each = np.eye(len(comparison.candidates))
    return np.asarray(min(each, key=lambda weights: comparison.losses(weights).mean()))


def _class_factors(source: Source) -> Array | None:
    """From all the rows, since a sample has more than their share of the rarest classes."""
    if source.prepared.metric != "balanced-error":
        return None
    totals = source.rows.stats.totals
    return np.asarray(totals.sum() / (len(totals) * totals))


def _fit_in_time(candidate: Candidate, source: Source) -> Fitted:
    """Fit on all the rows. If a time limit stops that, fall back on the candidate's own sample."""
    family = candidate.family
    if math.isinf(seconds_left()):
        return family.fit_all(source, candidate)
    # An interrupted fit can be useless, and the search has just shown that this one is quick.
    with without_time_limit():
        safe = candidate.fitted or family.fit(candidate.sample, candidate.params)
    if len(candidate.sample) == len(source):
        return safe
    if not out_of_time():
        whole = family.fit_all(source, candidate)
        if not out_of_time():
            return whole
    message = (
        f"The time limit allowed a fit on {safe.rows:,} of the {len(source):,} training rows. "
        "Raise --time-limit to use them all."
    )
    return replace(safe, warnings=[*safe.warnings, message])


def _decision(comparison: Comparison, weights: Array, factors: Array | None) -> Decision | None:
    data, rows = comparison.data, comparison.rows
    if not data.n_classes:
        return None
    decision = Decision(np.ones(data.n_classes) if factors is None else factors)
    if factors is None or data.n_classes > 2:
        return decision
    scores = logit(comparison.output(weights)[:, 1].clip(1e-9, 1 - 1e-9))
    cut = expit(fit_threshold(scores, data.y[rows], data.weights[rows]))
    return replace(decision, threshold=float(decision.unweighted(np.array([[1 - cut, cut]]))[0, 1]))
