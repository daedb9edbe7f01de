"""The threshold between two classes: for a precision, a recall or a cost, or as it was given."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from riskbound._functions.decision import Decision
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.families.calibration import fit_threshold
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.guarantees.thresholds import (
    last_to_pass,
    plan_recall,
    plan_selection,
    target_certificate,
)
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import (
    Certificate,
    complement,
    cost_certificate,
    flag_mistakes,
    share_certificate,
)
from riskbound.bounds._holdout import flawless_rows, mean_limit

# Log odds must stay finite.
_EDGE = 1e-12
# The probabilities are trusted unless another cut is cheaper by this many standard errors.
_CLEAR_SAVING = 2.0


@dataclass(frozen=True)
class OperatingPoint(Guarantee):
    """The class `positive`, named `label`, is predicted above a probability of `threshold`.

    `goal` is the option that set it. Until it is calibrated, a precision or a recall that is
    `wanted` has `candidates` to test. `costs` are of a false positive and a false negative.
    """

    kind: ClassVar[str] = "operating-point"
    decides: ClassVar[bool] = True
    goal: str
    positive: int
    label: str | int | float | bool
    threshold: float
    wanted: float | None = None
    candidates: tuple[float, ...] = ()
    costs: tuple[float, float] | None = None

    @classmethod
    def check(cls, prepared: PreparedData, options: FitOptions) -> None:
        if options.operating_point and prepared.classes and prepared.positive is None:
            raise InputError(
                f"--{options.operating_point} needs two classes, and the target has "
                f"{len(prepared.classes)}. --max-error and --coverage suit any number."
            )

    @classmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        goal, positive = options.operating_point, prepared.positive
        if goal is None or positive is None or prepared.classes is None:
            return None
        point = cls(goal, positive, prepared.classes.names[positive], options.threshold or 0.5)
        found = out_of_fold.without_copies(prepared)
        scores, actual = found.output[:, positive], prepared.training.y[found.rows] == positive
        if (costs := options.costs) is not None:
            cut = _cheapest(scores, actual, prepared.training.weights[found.rows], costs)
            return replace(point, threshold=cut, costs=costs)
        if (wanted := options.precision or options.recall) is None:
            return point
        return point.planned(scores, actual, wanted, options.confidence)

    def planned(self, scores: Array, actual: Array, wanted: float, confidence: float) -> Self:
        """With candidates, from the positive class's out-of-fold probabilities and its flags."""
        if self.goal == "precision":
            plan = plan_selection(scores, ~actual, complement(wanted), 1 - confidence)
        else:
            plan = plan_recall(scores[actual], complement(wanted))
        guess, *candidates = np.clip([plan.guess, *plan.candidates], _EDGE, 1 - _EDGE).tolist()
        return replace(self, threshold=guess, wanted=wanted, candidates=tuple(candidates))

    @property
    def choices(self) -> int:
        # Which rows are positive decides whether a recall falls back on the guess.
        return len(self.candidates) + (self.goal == "recall") if self.candidates else 1

    def decide(self, decision: Decision) -> Decision:
        return replace(decision, threshold=self._on_second(self.threshold))

    def observe(self, batch: PredictedBatch, truth: Array) -> dict[str, Array]:
        return {"output": batch.output} if self.candidates else {}

    def calibrate(self, held_out: Outcomes, confidence: float) -> tuple[Self, list[Certificate]]:
        if self.wanted is None:
            return self, self.evaluate(held_out, confidence)
        actual, second = held_out.truth == self.positive, held_out.kept["output"][:, 1]

        def mistakes(threshold: float, metric: str = self.goal) -> Array:
            flagged = (second > self._on_second(threshold)) == self.positive
            return flag_mistakes(metric, flagged, actual)

        limit, delta, cut = complement(self.wanted), 1 - confidence, self.threshold
        # With too few positives even flagging every row would fail.
        if self.goal == "precision" or actual.sum() >= flawless_rows(limit, delta):
            cut = last_to_pass(self.candidates, mistakes, limit, delta)
        own = target_certificate(self.goal, mistakes(cut), self.wanted, confidence, len(actual))
        metric = self._shares[1]
        other = share_certificate(metric, mistakes(cut, metric), confidence, self.choices)
        settled = replace(self, threshold=cut, candidates=())
        return settled, [replace(each, label=self.label) for each in (own, other)]

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        flagged, actual = rows.predicted == self.positive, rows.truth == self.positive
        found = [
            share_certificate(metric, flag_mistakes(metric, flagged, actual), confidence)
            for metric in self._shares
        ]
        if self.costs is not None:
            found.insert(0, cost_certificate(self._losses(rows), self.costs, confidence))
        return [replace(each, label=self.label) for each in found]

    def refutes(self, rows: Outcomes, saved: Certificate) -> bool:
        if saved.metric != "cost" or self.costs is None:
            return False
        most = max(self.costs)
        savings = mean_limit(1 - self._losses(rows) / most, 1 - saved.confidence)
        return most * (1 - savings) > saved.bound

    @property
    def _shares(self) -> tuple[str, str]:
        return ("recall", "precision") if self.goal == "recall" else ("precision", "recall")

    def _on_second(self, threshold: float) -> float:
        """A Decision's threshold is on the second class."""
        return threshold if self.positive else complement(threshold)

    def _losses(self, rows: Outcomes) -> Array:
        return _costs_of(rows.predicted == self.positive, rows.truth == self.positive, self.costs)


def _costs_of(flagged: Array, actual: Array, costs: tuple[float, float] | None) -> Array:
    false_positive, false_negative = costs or (1.0, 1.0)
    return np.where(flagged == actual, 0.0, np.where(flagged, false_positive, false_negative))


def _cheapest(scores: Array, actual: Array, weights: Array, costs: tuple[float, float]) -> float:
    """Bayes's threshold, unless the out-of-fold rows show the probabilities to be off there."""
    bayes = costs[0] / sum(costs)
    odds = logit(scores.clip(_EDGE, 1 - _EDGE)) - logit(bayes)
    shift = fit_threshold(odds, actual.astype(np.intp), weights * np.take(costs, actual))
    savings = weights * (
        _costs_of(odds > 0, actual, costs) - _costs_of(odds > shift, actual, costs)
    )
    if savings.sum() > _CLEAR_SAVING * np.sqrt(np.square(savings).sum()):
        bayes = expit(shift + logit(bayes))
    return float(np.clip(bayes, _EDGE, 1 - _EDGE))
