"""A table whose syntax is settled but whose columns have no types yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array, Features
from riskbound._tables.distinct import distinct
from riskbound._tables.layout import Layout
from riskbound._tables.read.numbers import missing_cells, numbers
from riskbound._tables.read.spellings import fold
from riskbound._tables.series import as_series, is_category, literal, simplified
from riskbound._tables.wording import quoted

LABEL = "label"
# A row's place is its line number, plus this times its file's position in a folder.
PLACES_A_FILE = 2**40
# Digits that a number would lose, under each decimal mark: 007, 250.10, or too many.
_CODE = {mark: rf"^0\d|^[+-]?\d{{16}}|[{mark}]\d*[1-9]0+$" for mark in ".,"}


@dataclass(frozen=True)
class Origin:
    """Where a table came from, for messages."""

    name: str
    unit: str = "line"
    files: tuple[str, ...] = ()

    def describe(self, place: int) -> str:
        """Such as "data.csv, line 17"."""
        file, line = divmod(int(place), PLACES_A_FILE)
        return f"{self.files[file] if self.files else self.name}, {self.unit} {line}"


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, and for sparse data a CSR `block` of features beside them.

    Cells of text files stay text, trimmed and null if empty, so that "007" and "NA" survive
    until the encoder knows what kind of column they are in. `places`, of shape (n_rows,), has each
    row's line in its file.
    """

    frame: pl.DataFrame
    places: Array
    origin: Origin
    header: bool = True
    notes: tuple[str, ...] = ()
    decimal: str = "."
    separator: str | None = None
    missing: tuple[str, ...] = ()
    # The encoding of a text file that is not Unicode.
    encoding: str | None = None
    # The order of day and month that the user gave, and those that columns clearly show.
    day_first: bool | None = None
    shown_orders: Mapping[str, bool] = field(default_factory=dict)
    # Whether the source has types of its own, so that "1" was meant as text.
    typed: bool = False
    # Columns of numbers that the source itself calls categories.
    categorical: frozenset[str] = frozenset()
    # Columns of numbers that the source held as times of day or durations.
    in_seconds: frozenset[str] = frozenset()
    # Columns that were the index of a saved frame.
    index: frozenset[str] = frozenset()
    block: Features | None = None
    # In a LIBSVM file a feature's index is its column of the block, and no width is stated.
    indexed: bool = False

    def __len__(self) -> int:
        return len(self.places)

    @property
    def names(self) -> list[str]:
        """The columns' names; the block's features have none."""
        return self.frame.columns

    @property
    def source(self) -> str:
        """The file's name, or what stands for it in messages."""
        return self.origin.name

    @property
    def default_target(self) -> str:
        """The last column, which for LIBSVM and .npz files is the label."""
        if self.frame.width == 0:
            raise InputError(f"{self.source} has features but no labels to learn from.")
        return self.names[-1]

    def where(self, row: int) -> str:
        """Such as "data.csv, line 17"."""
        return self.origin.describe(self.places[row])

    def take(self, rows: Any) -> "Table":
        """The rows at these positions, under this mask, or in this slice."""
        if not isinstance(rows, slice):
            rows = np.asarray(rows)
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.int64)
        return replace(
            self,
            frame=self.frame[rows] if self.frame.width else self.frame,
            places=self.places[rows],
            block=None if self.block is None else self.block[rows],
        )

    def only(self, names: Sequence[str]) -> "Table":
        """These columns alone, without the block."""
        return replace(self, frame=pl.DataFrame({n: self.text(n) for n in names}), block=None)

    def text(self, name: str) -> pl.Series:
        """A column as it was written."""
        self.require([name])
        return literal(self.frame.get_column(name))

    def cells(self, name: str) -> tuple[Any, ...]:
        """The same as Python's values, for a short table."""
        return self._cells[name]

    @cached_property
    def _cells(self) -> dict[str, tuple[Any, ...]]:
        columns = zip(*self.frame.rows(), strict=True) if len(self) else repeat(())
        return dict(zip(self.names, columns, strict=False))

    def column(self, name: str) -> pl.Series:
        """A column with its numbers made plain: "1.234,5" and "$12" lose their marks.

        A text file's column of nothing but numbers comes back as numbers, unless they are codes
        such as 007 and 250.10, or too long for that.
        """
        series = self.text(name)
        if series.dtype != pl.String:
            return series
        examples, positions = distinct(series)
        cells, counts = series[examples], np.bincount(positions)
        values = numbers(cells, self.decimal)
        readable, written = ~np.isnan(values), ~missing_cells(cells)
        if 2 * counts[readable].sum() <= counts[written].sum():
            return series
        parsed = pl.Series(name, values, nan_to_null=True)
        codes = self.typed or cells.str.contains(_CODE[self.decimal]).any()
        if not codes and (readable == written).all():
            whole = not cells.filter(readable).str.contains(rf"[{self.decimal}eE%]").any()
            exact = not np.nansum(values % 1) and np.nanmax(np.abs(values)) < 2**53
            return (parsed.cast(pl.Int64) if whole and exact else parsed)[positions]
        respelled = pl.Series(readable & (values != cells.cast(float, strict=False).to_numpy()))
        return parsed.cast(pl.String).str.strip_suffix(".0").zip_with(respelled, cells)[positions]

    def with_column(self, name: str, values: Any) -> "Table":
        """The table with a column added at the end, or replaced, from any container."""
        series = as_series(values, name)
        series = series if series.dtype.is_nested() else simplified(series)
        if len(series) != len(self):
            raise InputError(
                f"{self.source} has {len(self):,} rows, but {quoted(name)} has "
                f"{len(series):,} values."
            )
        frame = self.frame.with_columns(series) if self.frame.width else series.to_frame()
        declared = self.categorical | {name} if is_category(values) else self.categorical - {name}
        return replace(self, frame=frame, categorical=declared)

    def noting(self, *notes: str) -> "Table":
        """The table with more notes."""
        return replace(self, notes=self.notes + notes) if notes else self

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs just in case or spacing."""
        if name in self._name_set:
            return name
        alike = self._by_loose_name.get(loose_name(name), [])
        return alike[0] if len(alike) == 1 else None

    def resolve(self, column: str | int, option: str = "--target") -> str:
        """The name of the column that the user gave by name, or else by 1-based position."""
        text = str(column).strip()
        if (found := self.find(text)) is not None:
            return found
        if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= self.frame.width:
            return self.names[int(text) - 1]
        raise InputError(f"{option}: {self._lacks([text])}")

    def require(self, names: Sequence[str]) -> None:
        """Raise, naming them, unless all these columns are present."""
        if absent := [name for name in names if name not in self._name_set]:
            raise InputError(self._lacks(absent, unsuggested=names))

    def layout(self, target: str | None) -> Layout:
        """What is needed to read later files like this one."""
        first_index = sparse_width = None
        if self.block is not None:
            first_index = int(self.indexed and not (self.block.indices == 0).any())
            sparse_width = None if self.indexed else int(self.block.shape[1])
        return Layout(
            names=tuple(self.names),
            target=target,
            header=self.header,
            decimal=self.decimal,
            separator=self.separator,
            missing=self.missing,
            encoding=self.encoding,
            first_index=first_index,
            sparse_width=sparse_width,
        )

    def _lacks(self, absent: Sequence[str], unsuggested: Sequence[str] = ()) -> str:
        plural = "s" * (len(absent) > 1)
        message = f"{self.source} has no column{plural} {listing(map(quoted, absent))}."
        if not self.header and self.block is None:
            return (
                f"{message} It was read as having no header (--header overrides this); "
                f"its columns are at positions 1 to {self.frame.width}."
            )
        spare = {loose_name(name): name for name in sorted(self._name_set - set(unsuggested))}
        if near := get_close_matches(loose_name(absent[0]), spare):
            return f"{message} Did you mean {' or '.join(quoted(spare[name]) for name in near)}?"
        return f"{message} Its columns are: {listing(map(quoted, self.names), 20) or 'none'}."

    @cached_property
    def _name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    @cached_property
    def _by_loose_name(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(loose_name(name), []).append(name)
        return groups


def loose_name(name: str) -> str:
    """A column name without case, and with underscores as spaces."""
    return fold(name.replace("_", " "))


def numbered_names(count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"column_{position}" for position in range(1, count + 1)]


def row_numbers(count: int, first: int = 1) -> Array:
    """The places of consecutive rows."""
    return np.arange(first, first + count, dtype=np.int64)


def concatenate(tables: Sequence[Table]) -> Table:
    """Join batches of one source."""
    first = tables[0]
    if len(tables) == 1:
        return first
    frame = pl.concat([table.frame for table in tables], how="vertical_relaxed", rechunk=False)
    return replace(
        first,
        frame=frame,
        places=np.concatenate([table.places for table in tables]),
        encoding=tables[-1].encoding,
        notes=tuple(dict.fromkeys(note for table in tables for note in table.notes)),
        block=None if first.block is None else stack_blocks([table.block for table in tables]),
    )


def stack_blocks(blocks: Sequence[Features]) -> Features:
    """Stack CSR blocks, widening each to the widest."""
    from scipy import sparse

    width = max(block.shape[1] for block in blocks)
    widened = [
        sparse.csr_array((block.data, block.indices, block.indptr), (block.shape[0], width))
        for block in blocks
    ]
    return sparse.vstack(widened, format="csr")
