"""The labels that cannot be ruled out, with a coverage that holds for each class."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from riskbound._runtime.errors import listing
from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import COVERAGE, Certificate, complement, share_certificate
from riskbound.bounds._holdout import allowed_misses, flawless_rows
from riskbound.bounds._wording import percent

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

# Outcomes keep probabilities in float32, and a limit must lie below the one that was rounded.
_ROUNDING = 1 - 2.0**-22


@dataclass(frozen=True)
class PredictionSets(Guarantee):
    """A set has the predicted class, and each whose probability reaches its entry in `limits`.

    `asked` is whether --coverage was given; only then does the ONNX graph gain an output.
    """

    kind: ClassVar[str] = "sets"
    # The limits alone give the coverage, whichever class is predicted.
    follows_threshold: ClassVar[bool] = False
    labels: tuple[str | int | float | bool, ...]
    coverage: float
    asked: bool
    limits: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if len(self.limits) not in (0, len(self.labels)):
            raise ValueError("the prediction sets lack a class")

    @classmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        if prepared.classes is None or prepared.uncertified is not None:
            return None
        coverage = options.coverage
        return cls(prepared.classes.names, coverage or COVERAGE, coverage is not None)

    def calibrate(self, held_out: Outcomes, confidence: float) -> tuple[Self, list[Certificate]]:
        limits, outside = [], complement(self.coverage)
        for code in range(len(self.labels)):
            chances = np.sort(held_out.chances[held_out.truth == code])
            misses = allowed_misses(len(chances), outside, (1 - confidence) / len(self.labels))
            # A class with too few rows is in every set.
            limit = 0.0 if misses is None else _ROUNDING * float(chances[misses])
            limits.append(limit if limit > np.finfo(np.float32).tiny else 0.0)
        settled = replace(self, limits=tuple(limits))
        return settled, [
            replace(each, bound=outside if limit else 0.0, method="order-statistic-union")
            for each, limit in zip(settled.evaluate(held_out, confidence), limits, strict=True)
        ]

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        found, wrong = [], rows.truth != rows.predicted
        for code, (label, limit) in enumerate(zip(self.labels, self.limits, strict=True)):
            own = rows.truth == code
            missed = wrong[own] & (rows.chances[own] < limit)
            each = share_certificate("set-coverage", missed, confidence, len(self.labels))
            bound = each.bound if limit else 0.0
            found.append(replace(each, bound=bound, label=label, coverage=self.coverage))
        return [replace(each, wanted=self.coverage) for each in found] if self.asked else found

    def caveat(self, confidence: float) -> str | None:
        """Why some classes are in every set, if any are."""
        always = [repr(n) for n, limit in zip(self.labels, self.limits, strict=True) if not limit]
        if not always:
            return None
        needed = flawless_rows(complement(self.coverage), (1 - confidence) / len(self.labels))
        return (
            f"Every set holds {listing(always)}: ruling a class out at {percent(self.coverage)} "
            f"coverage takes {needed:,} held-out rows of it. Fit again with a lower --coverage or "
            "a larger --holdout."
        )

    def members(self, batch: PredictedBatch) -> Array:
        """(rows, classes) flags."""
        predicted = batch.predicted[:, None] == np.arange(len(self.labels))
        return np.asarray(predicted | (batch.output >= self.limits))

    def to_onnx(self, graph: "Graph", X: str, output: str, predicted: str) -> None:
        if self.asked:
            codes = np.arange(len(self.labels), dtype=np.int64)
            chosen = graph.apply("Equal", graph.apply("Unsqueeze", predicted, [1]), codes)
            likely = graph.apply("GreaterOrEqual", output, np.array(self.limits))
            graph.output("sets", graph.apply("Or", chosen, likely), np.bool_, len(codes))
