"""A column that gives no features, kept so that the user can be told."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riskbound._runtime.types import Array
from riskbound._tables.encode.base import CellWarnings, ColumnEncoder, description
from riskbound._tables.state import require
from riskbound._tables.table import Table

_REASONS = {
    "identifier": "Left out: it looks like an identifier, as its values hardly ever repeat.",
    "index": "Left out: it is the index of the frame that was saved.",
    "constant": "Left out: it has the same value in every training row.",
    "empty": "Left out: it has no values.",
}


@dataclass(frozen=True, eq=False)
class DroppedColumn(ColumnEncoder):
    """An identifier, a saved index, a constant or an empty column. New data need not have it."""

    tag: ClassVar[str] = "left out"
    column: str
    kind: str
    missing: int

    def __post_init__(self) -> None:
        require(self.kind in _REASONS, "the reason for leaving a column out")

    @property
    def inputs(self) -> tuple[str, ...]:
        return ()

    @property
    def width(self) -> int:
        return 0

    def feature_names(self) -> list[str]:
        return []

    def encode(self, table: Table, tally: CellWarnings) -> Array:
        return np.empty((len(table), 0))

    def describe(self) -> list[dict[str, Any]]:
        return [description(self.column, self.kind, _REASONS[self.kind], self.missing)]
