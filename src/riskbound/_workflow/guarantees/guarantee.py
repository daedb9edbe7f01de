"""What every guarantee offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import Certificate

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph


@dataclass(frozen=True)
class OutOfFold:
    """The model's cross-validated `Predictor.output` for these `rows` of the training sample.

    `predicted` has a classifier's class indices.
    """

    rows: Array
    output: Array
    predicted: Array | None = None

    def without_copies(self, prepared: PreparedData) -> "OutOfFold":
        """Each distinct row once, as a certificate will count them."""
        if not prepared.dependence.has_copies or (groups := prepared.training.groups) is None:
            return self
        kept = np.sort(np.unique(groups[self.rows], return_index=True)[1])
        predicted = None if self.predicted is None else self.predicted[kept]
        return OutOfFold(self.rows[kept], self.output[kept], predicted)


class Guarantee(ABC):
    """A frozen dataclass of plain values and arrays, saved in the model file under `kind`.

    The outcomes that it is given hold one row for each independent unit.
    """

    kind: ClassVar[str]
    #: Whether it has a `decide`, and so is calibrated before the others.
    decides: ClassVar[bool] = False
    #: Whether its statements must allow for a threshold that was chosen on the same rows.
    follows_threshold: ClassVar[bool] = True

    @classmethod  # noqa: B027
    def check(cls, prepared: PreparedData, options: FitOptions) -> None:
        """Refuse options that do not suit the table, before the search starts."""

    @classmethod
    @abstractmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        """Learn what can be learnt from the training rows. None if it does not apply."""

    @property
    def choices(self) -> int:
        """Among how many fixed decisions `calibrate` will choose."""
        return 1

    def decide(self, decision: Decision) -> Decision:
        """A classifier's decision as it would have it. To change it, keep the batches' "output"."""
        return decision

    def observe(self, batch: PredictedBatch, truth: Array) -> dict[str, Array]:
        """Any further values, one a row, that it needs in `Outcomes.kept`."""
        return {}

    def calibrate(self, held_out: Outcomes, confidence: float) -> tuple[Self, list[Certificate]]:
        """The only step that may learn from held-out rows."""
        return self, self.evaluate(held_out, confidence)

    def revise(self, held_out: Outcomes) -> Outcomes:
        """Once calibrated: the held-out rows with what `observe` would now keep, for the report."""
        return held_out

    @abstractmethod
    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        """Its statements, the chief one first. It never retunes."""

    def refutes(self, rows: Outcomes, saved: Certificate) -> bool:
        """Whether the rows disprove the saved certificate, if that is one of its own.

        A plain share of rows needs nothing here: it is compared with its fresh certificate.
        """
        return False

    def predict(self, batch: PredictedBatch) -> dict[str, Array]:
        """The columns that it adds to a prediction."""
        return {}

    def to_onnx(self, graph: "Graph", X: str, output: str, predicted: str) -> None:  # noqa: B027
        """Publish the same columns, from the features, `Predictor.output` and what it predicts."""
