"""A regressor's intervals, the quantile of its errors, and its capped mean squared error."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.guarantees.widths import Widths
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import (
    COVERAGE,
    Certificate,
    clipped_certificates,
    complement,
    interval_certificate,
    share_certificate,
)
from riskbound.bounds._holdout import flawless_rows, least_share, most_coverage, tolerance_bound

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

# Squared errors are capped at this quantile of the out-of-fold ones, so that they can be bounded.
_CLIP_QUANTILE = 0.99
# Rounding must not push out the targets that lie exactly on an end.
_SLACK = 1 + 1e-9


@dataclass(frozen=True)
class Interval(Guarantee):
    """The prediction, less and plus `multiplier` times its `widths`, cut off at `floor`.

    A format 1 file has no `widths`, which are then 1. `clip` caps squared errors.
    """

    kind: ClassVar[str] = "interval"
    clip: float
    floor: float | None
    coverage: float = COVERAGE
    widths: Widths | None = None
    multiplier: float | None = None

    @classmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        if prepared.classes is not None:
            return None
        rows, predicted = out_of_fold.rows, out_of_fold.output[:, 0]
        errors, coverage = prepared.training.y[rows] - predicted, options.coverage or COVERAGE
        widths = None
        if prepared.uncertified is None:
            widths = Widths.fit(prepared.training.X[rows], predicted, errors, coverage)
        return cls(float(np.quantile(errors**2, _CLIP_QUANTILE)), prepared.floor, coverage, widths)

    def observe(self, batch: PredictedBatch, truth: Array) -> dict[str, Array]:
        if self.multiplier is None:
            return {} if self.widths is None else {"sides": self._sides(batch)}
        return _measured(truth, **self.predict(batch))

    def calibrate(self, held_out: Outcomes, confidence: float) -> tuple[Self, list[Certificate]]:
        errors, sides = held_out.truth - held_out.predicted, held_out.kept["sides"]
        coverage = most_coverage(self.coverage, len(errors), 1 - confidence)
        needs = np.maximum(-errors / sides[:, 0], errors / sides[:, 1])
        multiplier = tolerance_bound(residuals=needs, coverage=coverage, confidence=confidence)
        # Cutting the interval off must not lose a target that the certificate counted as covered.
        floor = None if self.floor is None or held_out.truth.min() < self.floor else self.floor
        settled = replace(self, floor=floor, coverage=coverage, multiplier=_SLACK * multiplier)
        quantile, own, *capped = settled.evaluate(settled.revise(held_out), confidence)
        own = replace(own, bound=complement(coverage), method="order-statistic")
        if coverage < self.coverage:
            needed = flawless_rows(1 - self.coverage, 1 - confidence)
            own = replace(own, wanted=self.coverage, needed=needed)
        return settled, [quantile, own, *capped]

    def revise(self, held_out: Outcomes) -> Outcomes:
        ends = self._ends(held_out.predicted, held_out.kept["sides"])
        return replace(held_out, kept=held_out.kept | _measured(held_out.truth, *ends))

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        errors, own = rows.truth - rows.predicted, []
        if self.multiplier is not None:
            missed = share_certificate("interval", rows.kept["outside"], confidence)
            width = float(np.median(rows.kept["width"]))
            own = [replace(missed, coverage=self.coverage, width=width)]
        coverage = most_coverage(self.coverage, len(errors), 1 - confidence)
        capped = clipped_certificates(errors, self.clip, confidence)
        return [interval_certificate(errors, confidence, coverage), *own, *capped]

    def refutes(self, rows: Outcomes, saved: Certificate) -> bool:
        return saved.segment is None and exceeds_quantile(rows, saved)

    def predict(self, batch: PredictedBatch) -> dict[str, Array]:
        if self.multiplier is None:
            return {}
        lower, upper = self._ends(batch.predicted, self._sides(batch))
        return {"lower": lower, "upper": upper}

    def to_onnx(self, graph: "Graph", X: str, output: str, predicted: str) -> None:
        if self.multiplier is None:
            return
        sides = np.ones(2) if self.widths is None else self.widths.to_onnx(graph, X, output)
        steps = graph.apply("Mul", sides, np.array([-self.multiplier, self.multiplier]))
        ends = graph.apply("Add", output, steps)
        ends = ends if self.floor is None else graph.apply("Max", ends, self.floor)
        for side, name in enumerate(("lower", "upper")):
            graph.output(name, graph.columns(ends, side), np.float64)

    def _sides(self, batch: PredictedBatch) -> Array:
        return np.ones((1, 2)) if self.widths is None else self.widths(batch.X, batch.predicted)

    def _ends(self, predicted: Array, sides: Array) -> tuple[Array, Array]:
        below, above = (self.multiplier or 0.0) * sides.T
        return (predicted - below).clip(self.floor, np.inf), predicted + above


def _measured(truth: Array, lower: Array, upper: Array) -> dict[str, Array]:
    return {"outside": ~((lower <= truth) & (truth <= upper)), "width": upper - lower}


def exceeds_quantile(rows: Outcomes, saved: Certificate) -> bool:
    """Whether `saved` limits a quantile of the errors, and too many of these are beyond it."""
    if saved.metric != "absolute-error-quantile" or saved.coverage is None:
        return False
    outside = np.abs(rows.truth - rows.predicted) > saved.bound
    return least_share(outside, 1 - saved.confidence) > 1 - saved.coverage
