"""A regressor's tolerance interval, and its mean squared error with each row's capped."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import Certificate, clipped_certificates, interval_certificate
from riskbound.bounds._holdout import least_share

# Squared errors are capped at this quantile of the out-of-fold ones, so that they can be bounded.
_CLIP_QUANTILE = 0.99


@dataclass(frozen=True)
class Interval(Guarantee):
    """The prediction plus or minus `half_width`, cut off at `floor`. `clip` caps squared errors."""

    kind: ClassVar[str] = "interval"
    clip: float
    floor: float | None
    half_width: float | None = None

    @classmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        if prepared.classes is not None:
            return None
        squares = (out_of_fold.output[:, 0] - prepared.training.y[out_of_fold.rows]) ** 2
        return cls(float(np.quantile(squares, _CLIP_QUANTILE)), prepared.floor)

    def calibrate(self, held_out: Outcomes, confidence: float) -> tuple[Self, list[Certificate]]:
        certificates = self.evaluate(held_out, confidence)
        # Cutting the interval off must not lose a target that the certificate counted as covered.
        floor = None if self.floor is None or held_out.truth.min() < self.floor else self.floor
        return replace(self, floor=floor, half_width=certificates[0].bound), certificates

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        residuals = rows.truth - rows.predicted
        capped = clipped_certificates(residuals, self.clip, confidence)
        return [interval_certificate(residuals, confidence), *capped]

    def refutes(self, rows: Outcomes, saved: Certificate) -> bool:
        if saved.metric != "absolute-error-quantile" or saved.coverage is None:
            return False
        outside = np.abs(rows.truth - rows.predicted) > saved.bound
        return least_share(outside, 1 - saved.confidence) > 1 - saved.coverage

    def predict(self, batch: PredictedBatch) -> dict[str, Array]:
        if self.half_width is None:
            return {}
        lower = (batch.predicted - self.half_width).clip(self.floor, np.inf)
        return {"lower": lower, "upper": batch.predicted + self.half_width}
