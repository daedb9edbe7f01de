"""The interface of the column encoders, and their warnings about cells."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from riskbound._matrices.packed import Column
from riskbound._runtime.types import Array
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted

UNSEEN_CATEGORY = "a category not seen in training, or seldom, treated as rare or unknown"
UNREADABLE_NUMBER = "no finite number, treated as missing"
UNREADABLE_DATE = "no date, treated as missing"
UNSEEN_FEATURE = "features not seen in training, which are ignored"
#: The troubles that lose a cell's value. Other entries of `CellWarnings` say how a cell was read.
UNUSABLE = (UNSEEN_CATEGORY, UNREADABLE_NUMBER, UNREADABLE_DATE)


@dataclass(frozen=True)
class CellCount:
    """How many rows had one kind of trouble in one column, and the first of them."""

    rows: int
    example: str


@dataclass
class CellWarnings:
    """Counts of rows by (column, trouble). Add them over batches; iterate for the messages."""

    counts: dict[tuple[str, str], CellCount] = field(default_factory=dict)

    def record(self, table: Table, column: str, trouble: str, rows: Array) -> None:
        """Count the rows at these positions."""
        if len(rows):
            row = int(rows[0])
            cell = f"{quoted(table.text(column)[row])} in " if column else ""
            self.counts[column, trouble] = CellCount(len(rows), cell + table.where(row))

    def __add__(self, other: "CellWarnings") -> "CellWarnings":
        counts = dict(self.counts)
        for place, count in other.counts.items():
            first = counts.get(place, replace(count, rows=0))
            counts[place] = replace(first, rows=first.rows + count.rows)
        return CellWarnings(counts)

    def __len__(self) -> int:
        return len(self.counts)

    def __iter__(self) -> Iterator[str]:
        for (column, trouble), count in self.counts.items():
            rows = "1 row has" if count.rows == 1 else f"{count.rows:,} rows have"
            where = f"Column {quoted(column)}: " if column else ""
            yield f"{where}{rows} {trouble} (first: {count.example})."


@dataclass(frozen=True)
class SparseEntries:
    """A batch's non-zero features as triplets, each of shape (nnz,), by row and then feature."""

    rows: Array
    features: Array
    values: Array


class ColumnEncoder(ABC):
    """Turns columns of one type into `width` features. A frozen dataclass, saved field by field."""

    tag: ClassVar[str]
    #: Whether a row has few values or one category, so that `pack` serves.
    packs: ClassVar[bool] = True

    @property
    @abstractmethod
    def inputs(self) -> tuple[str, ...]:
        """The columns that it reads."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of features."""

    @abstractmethod
    def feature_names(self) -> list[str]:
        """A name for each feature."""

    def feature_columns(self) -> list[str]:
        """The column that each feature comes from."""
        return list(self.inputs) * self.width

    def centres_and_scales(self) -> tuple[Array, Array]:
        """Two arrays of shape (width,): each feature is (the user's value - centre) / scale."""
        return np.zeros(self.width), np.ones(self.width)

    @abstractmethod
    def encode(self, table: Table, tally: CellWarnings) -> Array | SparseEntries:
        """The features: of shape (n_rows, width), or sparse."""

    def write(self, table: Table, tally: CellWarnings, out: Array) -> None:
        """Put the features into `out`, which is zeros of shape (n_rows, width)."""
        features = self.encode(table, tally)
        if isinstance(features, SparseEntries):
            out[features.rows, features.features] = features.values
        else:
            out[:] = features

    def pack(self, table: Table, kept: Array, tally: CellWarnings) -> list[Column]:
        """The features, numbered from 0. Rows outside the mask get any values, and have no say."""
        features = self.encode(table.only(self.inputs).take(kept), tally)
        assert not isinstance(features, SparseEntries)
        columns = np.zeros((self.width, len(table)))
        columns[:, kept] = features.T
        return [Column(feature, values) for feature, values in enumerate(columns)]

    @abstractmethod
    def describe(self) -> list[dict[str, Any]]:
        """How each column was read."""


def description(name: str, kind: str, sentence: str, missing: int) -> dict[str, Any]:
    """One entry of `Encoder.describe`."""
    return {"name": name, "kind": kind, "description": sentence, "missing": int(missing)}
