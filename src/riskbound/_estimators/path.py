"""The contract between an estimator and PathSearchCV.

An estimator that can share work between folds and candidates has a method
``_path(X, y, sample_weight, folds) -> Path | None``. It is called on a clone, with the caller's
raw input, and returns None for settings that it has no shortcut for.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from riskbound._runtime.types import Array


class Fold(NamedTuple):
    """Row indices. The two parts need not cover all rows, and `train` may repeat one."""

    train: Array
    test: Array


@dataclass(frozen=True)
class Axis:
    """A hyperparameter that is searched on a logarithmic scale.

    Multiplying by `step` makes the model more flexible, so it is below 1 for a penalty.
    `start` is a good first guess from the data's scale; no value outside `limits` is worth a try.
    """

    name: str
    start: float
    step: float
    limits: tuple[float, float]
    integer: bool = False


@dataclass(frozen=True)
class FoldResult:
    """What the estimator, refitted on a fold's training rows, would return for its test rows."""

    predictions: Array
    scores: Array | None = None  # decision_function
    probabilities: Array | None = None  # predict_proba
    converged: bool = True
    seconds: float = 0.0


class Path(ABC):
    """Cross-validated fits on fixed data that reuse each other's work."""

    #: The parameters that `evaluate` may vary, the costliest to change first. Along the last one,
    #: each fit is warm-started from its neighbour.
    axes: tuple[Axis, ...]

    @abstractmethod
    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        """Fit every candidate on every fold; the result is indexed [candidate][fold].

        Candidates come sorted by the axes, least flexible first; an axis that one leaves out
        keeps the estimator's value. Later calls may reuse the work of earlier ones. When time
        runs out the list is cut short, though never to nothing.
        """
