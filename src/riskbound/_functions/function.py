"""What every fitted function offers."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph


class Function(ABC):
    """A frozen dataclass of plain values and arrays, saved in the model file under `kind`."""

    kind: ClassVar[str]

    @abstractmethod
    def scores(self, X: Features) -> Array:
        """(rows, outputs)."""

    @abstractmethod
    def validate(self, n_features: int, n_outputs: int) -> None:
        """Raise ValueError unless the arrays fit together. Compiled loops check no bounds."""

    @abstractmethod
    def to_onnx(self, graph: "Graph", X: str) -> str:
        """Add what `scores` makes of the features X, and return its name."""


def require_shapes(*pairs: tuple[Array, tuple[int, ...]]) -> None:
    """Raise ValueError unless each array holds real numbers in the shape beside it."""
    for array, shape in pairs:
        if array.shape != shape or not np.isrealobj(array):
            raise ValueError(f"an array of shape {array.shape} stands where {shape} belongs")
