"""All the columns of numbers together, since one matrix is much quicker than many columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, ClassVar

import numpy as np

from riskbound._matrices.packed import Column
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import (
    UNREADABLE_NUMBER,
    CellWarnings,
    ColumnEncoder,
    description,
)
from riskbound._tables.encode.scaling import ColumnStats, centres_and_scales
from riskbound._tables.read.numbers import (
    LARGEST_NUMBER,
    as_text,
    missing_cells,
    native_numbers,
    numbers,
)
from riskbound._tables.read.spellings import TRUTH
from riskbound._tables.read.units import CLOCK, LAP, Quantities, from_seconds, read_quantities
from riskbound._tables.series import FEW_ROWS
from riskbound._tables.state import require, require_vectors
from riskbound._tables.table import Table
from riskbound._tables.wording import plural

# Columns are turned into rows in tiles that stay in the cache. A power of two would alias there.
_TILE_ROWS = 2_000
_TRUTH_VALUES = {word: float(meaning == "true") for word, meaning in TRUTH.items()}


@dataclass(frozen=True, eq=False)
class NumberEncoder(ColumnEncoder):
    """(x - centre) / scale for each column, with `fill` for a missing x.

    Then comes a 0/1 feature, 1 where x is missing, for each column whose `missing` count in
    training is not zero. The arrays have shape (n_columns,). `units` has each column's
    unit, or ""; if it is empty, cells with a unit count as missing.
    """

    tag: ClassVar[str] = "numbers"
    columns: tuple[str, ...]
    fill: Array
    centre: Array
    scale: Array
    missing: Array
    units: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_vectors(len(self.columns), "fffi", self.fill, self.centre, self.scale, self.missing)
        require(len(set(self.columns)) == len(self.columns) > 0, "the number columns' names")
        require(len(self.units) in (0, len(self.columns)), "the number columns' units")
        require((self.scale > 0).all(), "a scale is not positive")

    @classmethod
    def fit(cls, columns: Mapping[str, Array], units: Sequence[str]) -> "NumberEncoder":
        """Learn from columns in which NaN is missing."""
        spreads = [ColumnStats.of(values) for values in columns.values()]
        fill = np.array([spread.median for spread in spreads])
        missing = np.array([np.isnan(values).sum() for values in columns.values()], dtype=np.int64)
        return cls(tuple(columns), fill, *centres_and_scales(spreads), missing, tuple(units))

    @property
    def flagged(self) -> Array:
        """The positions of the columns that have a missing indicator."""
        return np.flatnonzero(self.missing)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.columns

    @cached_property
    def width(self) -> int:
        return len(self.columns) + len(self.flagged)

    def feature_names(self) -> list[str]:
        return [*self.columns, *(f"{self.columns[i]} is missing" for i in self.flagged)]

    def feature_columns(self) -> list[str]:
        return [*self.columns, *(self.columns[i] for i in self.flagged)]

    def centres_and_scales(self) -> tuple[Array, Array]:
        flags = len(self.flagged)
        return np.append(self.centre, np.zeros(flags)), np.append(self.scale, np.ones(flags))

    def encode(self, table: Table, tally: CellWarnings) -> Array:
        features = np.zeros((len(table), self.width))
        self.write(table, tally, features)
        return features

    def write(self, table: Table, tally: CellWarnings, out: Array) -> None:
        if len(table) <= FEW_ROWS and (plain := self._plain(table)) is not None:
            out[:, : len(self.columns)] = (plain - self.centre) / self.scale
            return
        columns, flags = [], count(len(self.columns))
        for i in range(len(self.columns)):
            values, absent = self._filled(table, i, True, tally)
            if self.missing[i]:
                out[absent, next(flags)] = 1
            columns.append(values)
        for start in range(0, len(table), _TILE_ROWS):
            rows = slice(start, start + _TILE_ROWS)
            tile = np.array([values[rows] for values in columns], dtype=np.float64)
            tile -= self.centre[:, None]
            tile /= self.scale[:, None]
            out[rows, : len(columns)] = tile.T

    def pack(self, table: Table, kept: Array, tally: CellWarnings) -> list[Column]:
        columns, flags = [], count(len(self.columns))
        for i in range(len(self.columns)):
            values, absent = self._filled(table, i, kept, tally)
            columns.append(Column(i, values, self.centre[i], self.scale[i]))
            if self.missing[i]:
                columns.append(Column(next(flags), np.zeros(len(table), np.uint8)))
                columns[-1].values[absent] = 1
        return columns

    def _plain(self, table: Table) -> Array | None:
        """A short table's values, if all are ordinary numbers that need no reading."""
        if any(self.units):
            return None
        cells = [table.cells(name) for name in self.columns]
        ordinary = all(
            type(cell) in (float, int) and abs(cell) <= LARGEST_NUMBER
            for column in cells
            for cell in column
        )
        return np.array(cells, dtype=float).T if ordinary else None

    def _filled(
        self, table: Table, i: int, kept: Array | bool, tally: CellWarnings
    ) -> tuple[Array, Array]:
        """One column's values with no gaps, and the kept rows that were really missing."""
        values, remarks = self._read(table, i)
        for remark, rows in remarks.items():
            rows = rows if isinstance(kept, bool) else rows[kept[rows]]
            tally.record(table, self.columns[i], remark, rows)
        if values.dtype.kind != "f" or not (gaps := np.isnan(values)).any():
            return values, np.empty(0, np.intp)
        values = values.astype(np.float64)
        values[gaps] = self.fill[i]
        return values, self._repair(table, i, values, np.flatnonzero(gaps & kept), tally)

    def _read(self, table: Table, i: int) -> Quantities:
        cells = table.text(self.columns[i])
        if not self.units:
            return Quantities(native_numbers(cells, table.decimal)[0], {})
        if self.columns[i] in table.in_seconds:
            return Quantities(from_seconds(numbers(cells), self.units[i]), {})
        typical = abs(self.fill[i]) or np.hypot(self.centre[i], self.scale[i])
        return read_quantities(cells, table.decimal, self.units[i], typical)

    def _repair(
        self, table: Table, i: int, values: Array, rows: Array, tally: CellWarnings
    ) -> Array:
        """Read what can be read of these rows after all, and return the others."""
        cells = table.text(self.columns[i])[rows]
        written = ~missing_cells(cells)
        known = np.zeros(len(rows), dtype=bool)
        if written.any() and (self.centre[i], self.scale[i]) == (0, 1):
            # A 0/1 column may arrive as yes and no.
            words = as_text(cells).str.strip_chars().str.to_lowercase()
            truth = words.replace_strict(_TRUTH_VALUES, default=None).to_numpy()
            known = ~np.isnan(truth)
            values[rows[known]] = truth[known]
        tally.record(table, self.columns[i], UNREADABLE_NUMBER, rows[written & ~known])
        return rows[~known]

    def describe(self) -> list[dict[str, Any]]:
        return [
            description(name, "number", self._sentence(i), self.missing[i])
            for i, name in enumerate(self.columns)
        ]

    def _sentence(self, i: int) -> str:
        kind = "A number"
        if unit := self.units[i] if self.units else "":
            meanings = dict.fromkeys((CLOCK, LAP), "A time in seconds") | {
                "%": "A share, 1 at 100%"
            }
            kind = meanings.get(unit, f"A number in {unit}")
        sentence = f"{kind}, centred on {self.centre[i]:.4g} and divided by {self.scale[i]:.4g}."
        if (self.centre[i], self.scale[i]) == (0, 1):
            sentence = f"{kind}, used as it is."
        if self.missing[i]:
            cells = plural(self.missing[i], "missing cell")
            sentence += f" The median, {self.fill[i]:.4g}, and a flag stand in for {cells}."
        return sentence
