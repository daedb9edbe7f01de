"""What every guarantee offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import Certificate

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph


@dataclass(frozen=True)
class OutOfFold:
    """The model's cross-validated `Predictor.output` for these `rows` of the training sample."""

    rows: Array
    output: Array


class Guarantee(ABC):
    """A frozen dataclass of plain values and arrays, saved in the model file under `kind`.

    The outcomes that it is given hold one row for each independent unit.
    """

    kind: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        """Learn what can be learnt from the training rows. None if it does not apply."""

    def observe(self, batch: PredictedBatch) -> dict[str, Array]:
        """Any further values, one a row, that it needs in `Outcomes.kept`."""
        return {}

    def calibrate(self, held_out: Outcomes, confidence: float) -> tuple[Self, list[Certificate]]:
        """The only step that may learn from held-out rows."""
        return self, self.evaluate(held_out, confidence)

    @abstractmethod
    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        """Its statements, the chief one first. It never retunes."""

    def refutes(self, rows: Outcomes, saved: Certificate) -> bool:
        """Whether the rows disprove the saved certificate, if that is one of its own."""
        return False

    def predict(self, batch: PredictedBatch) -> dict[str, Array]:
        """The columns that it adds to a prediction."""
        return {}

    def to_onnx(self, graph: "Graph", X: str, output: str) -> None:  # noqa: B027
        """Publish the same columns, from the features and `Predictor.output`."""
