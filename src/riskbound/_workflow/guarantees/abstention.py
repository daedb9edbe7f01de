"""Declining the doubtful rows, so that the error on the others is certified."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.guarantees.thresholds import (
    last_to_pass,
    plan_selection,
    target_certificate,
)
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import Certificate, share_certificate

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph


@dataclass(frozen=True)
class Abstention(Guarantee):
    """A row is answered if its predicted class has a probability above `threshold`.

    Until it is calibrated, it has `candidates` to test for the error that is `wanted`.
    """

    kind: ClassVar[str] = "abstention"
    wanted: float
    threshold: float
    candidates: tuple[float, ...] = ()

    @classmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        if options.max_error is None or out_of_fold.predicted is None:
            return None
        found = out_of_fold.without_copies(prepared)
        predicted = np.asarray(found.predicted)
        wrong = predicted != prepared.training.y[found.rows]
        scores = _certainty(found.output, predicted)
        plan = plan_selection(scores, wrong, options.max_error, 1 - options.confidence)
        return cls(options.max_error, plan.guess, tuple(plan.candidates.tolist()))

    @property
    def choices(self) -> int:
        return len(self.candidates) or 1

    def observe(self, batch: PredictedBatch, truth: Array) -> dict[str, Array]:
        if self.candidates:
            return {"certainty": _certainty(batch.output, batch.predicted)}
        return self.predict(batch)

    def calibrate(self, held_out: Outcomes, confidence: float) -> tuple[Self, list[Certificate]]:
        wrong, certainty = held_out.truth != held_out.predicted, held_out.kept["certainty"]
        cut = last_to_pass(
            self.candidates, lambda cut: wrong[certainty > cut], self.wanted, 1 - confidence
        )
        answered = certainty > cut
        return replace(self, threshold=cut, candidates=()), [
            target_certificate(
                "selective-error", wrong[answered], self.wanted, confidence, len(wrong)
            ),
            share_certificate("abstention", ~answered, confidence, self.choices),
        ]

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        wrong = rows.truth != rows.predicted
        declined = rows.kept.get("abstain")
        if declined is None:  # The model had no held-out rows, and kept its first guess.
            declined = rows.kept["certainty"] <= self.threshold
        return [
            share_certificate("selective-error", wrong[~declined], confidence),
            share_certificate("abstention", declined, confidence),
        ]

    def predict(self, batch: PredictedBatch) -> dict[str, Array]:
        return {"abstain": self.declined(batch)}

    def declined(self, batch: PredictedBatch) -> Array:
        return _certainty(batch.output, batch.predicted) <= self.threshold

    def to_onnx(self, graph: "Graph", X: str, output: str, predicted: str) -> None:
        chosen = graph.apply("Unsqueeze", predicted, [1])
        certainty = graph.columns(graph.apply("GatherElements", output, chosen, axis=1), 0)
        graph.output("abstain", graph.apply("LessOrEqual", certainty, self.threshold), np.bool_)


def _certainty(probabilities: Array, predicted: Array) -> Array:
    return np.asarray(probabilities[np.arange(len(predicted)), predicted])
