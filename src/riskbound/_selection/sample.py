"""The caller's data, in whatever containers it came, and subsets of its rows."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.utils import get_tags

from riskbound._matrices.containers import take_columns, take_rows
from riskbound._runtime.types import Array


@dataclass(frozen=True)
class Sample:
    """`weights` go to the fits and the scorers, and `extras` to the fits alone.

    `score_extras` has, for each metric's name, the arguments that were routed to its scorer.
    """

    X: Any
    y: Any
    weights: Array | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    score_extras: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return count_rows(self.X)

    def take(self, rows: Array, columns: Array | None = None) -> "Sample":
        """These rows. A precomputed kernel also needs the training rows as its `columns`."""
        X = take_rows(self.X, rows)

        def cut(arguments: dict[str, Any]) -> dict[str, Any]:
            return {
                name: take_rows(value, rows) if count_rows(value) == len(self) else value
                for name, value in arguments.items()
            }

        return Sample(
            X if columns is None else take_columns(X, columns),
            take_rows(self.y, rows),
            take_rows(self.weights, rows),
            cut(self.extras),
            {metric: cut(arguments) for metric, arguments in self.score_extras.items()},
        )


def count_rows(values: Any) -> int:
    """The length of an array-like, and -1 for anything else."""
    if shape := getattr(values, "shape", None):
        return int(shape[0])
    return len(values) if isinstance(values, list | tuple) else -1


def is_pairwise(estimator: Any) -> bool:
    """Whether X is a precomputed kernel, with a column for each training row."""
    return bool(get_tags(estimator).input_tags.pairwise)
