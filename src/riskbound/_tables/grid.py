"""Tidying the rows below the heading of a text file or a sheet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array
from riskbound._tables.cells import fold, no_value, numbers, quoted
from riskbound._tables.heading import Heading
from riskbound._tables.layout import Layout
from riskbound._tables.table import Table, numbered_names

_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt"})


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Text cells without surrounding spaces, and null if nothing is left."""
    cell = pl.col(pl.String).str.strip_chars()
    return frame.with_columns(pl.when(cell != "").then(cell))


def distinct_names(written: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name of its own for each column, and a note if some were repeated."""
    numbered = numbered_names(len(written))
    wanted = [" ".join(name.split()) or numbered[i] for i, name in enumerate(written)]
    taken, seen, names = set(wanted), Counter[str](), []
    for name in wanted:
        seen[name] += 1
        unique = name
        while seen[name] > 1 and unique in taken:
            unique = f"{name} ({seen[name]})"
            seen[name] += unique in taken
        taken.add(unique)
        names.append(unique)
    renamed = [quoted(new) for old, new in zip(wanted, names, strict=True) if old != new]
    return names, [f"Repeated column names became {listing(renamed)}."] if renamed else []


def tidy(batches: Iterator[Table], heading: Heading, like: Layout | None) -> Iterator[Table]:
    """Name the columns, and remove blank columns, blank rows, repeated headers and totals."""
    previous: Table | None = None
    blank, repeated = _Skipped("blank"), _Skipped("repeated header")
    for batch in batches:
        batch = blank.remove(batch, _blank_rows(batch.frame))
        if heading.names is not None:
            batch = repeated.remove(batch, _header_rows(batch.frame, heading.names))
        if len(batch) == 0:
            continue
        if previous is None:
            kept = _kept_columns(batch.frame, heading, like)
            written = heading.names or [""] * batch.frame.width
            names, notes = distinct_names([written[column] for column in kept])
            batch = batch.noting(*heading.notes, *notes)
        else:
            yield previous
        previous = _named(batch, kept, names, heading.names is not None)
    if previous is not None:
        end = previous.places[-1]
        yield _without_totals(previous).noting(*blank.notes(end), *repeated.notes(end))


class _Skipped:
    """Counts the rows of one kind that were removed."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.count = 0
        self.first = 0

    def remove(self, table: Table, rows: Array) -> Table:
        if not rows.any():
            return table
        self.first = self.first or int(table.places[np.argmax(rows)])
        self.count += int(rows.sum())
        return table.take(~rows)

    def notes(self, last_line: int) -> list[str]:
        """Rows after the last one with data are not worth a note."""
        if not 0 < self.first < last_line:
            return []
        rows = "row, at" if self.count == 1 else "rows, from"
        return [f"Skipped {self.count:,} {self.kind} {rows} line {self.first}."]


def _blank_rows(frame: pl.DataFrame) -> Array:
    blank = np.ones(frame.height, dtype=bool)
    for series in frame.iter_columns():
        blank &= series.is_null().to_numpy()
        if not blank.any():
            break
    return blank


def _header_rows(frame: pl.DataFrame, names: Sequence[str]) -> Array:
    """Copies of the header, as joining files leaves them."""
    same = np.full(frame.height, sum(not name[:1].isdigit() for name in names if name) > 1)
    for series, name in zip(frame.iter_columns(), names, strict=True):
        if not same.any():
            break
        same &= series.eq_missing(name or None).to_numpy()
    return same


def _kept_columns(frame: pl.DataFrame, heading: Heading, like: Layout | None) -> list[int]:
    empty = [series.null_count() == frame.height for series in frame.iter_columns()]
    if heading.names is not None:
        return [i for i, name in enumerate(heading.names) if name or not empty[i]]
    # Without names, position is all there is: only the empty columns at the end can go.
    width = max(i for i in range(frame.width) if not empty[i]) + 1
    if like is not None and like.first_index is None:
        expected = (len(like.inputs), len(like.names))
        fitting = [count for count in expected if width <= count <= frame.width]
        width = max(fitting, default=width)
    return list(range(width))


def _named(table: Table, kept: Sequence[int], names: Sequence[str], header: bool) -> Table:
    columns = table.frame.get_columns()
    for position in sorted(set(range(len(columns))) - set(kept)):
        if len(rows := columns[position].is_not_null().arg_true()):
            raise InputError(
                f"{table.where(rows[0])} has {quoted(columns[position][rows[0]])} in column "
                f"{position + 1}, which has no name and is empty in the first rows. "
                "Name the column in the header, or remove the cell."
            )
    frame = pl.DataFrame([columns[i].alias(name) for i, name in zip(kept, names, strict=True)])
    return replace(table, frame=frame, header=header)


def _without_totals(table: Table) -> Table:
    """Remove a last row that has the word "Total", found nowhere above it, and else numbers."""
    last = zip(table.names, table.frame.row(-1), strict=True)
    cells = {name: cell for name, cell in last if cell is not None}
    name, word = next(iter(cells.items()))
    if len(table) < 3 or len(cells) < 2 or fold(word).rstrip(":") not in _TOTALS:
        return table
    others = pl.Series(list(cells.values())[1:])
    numeric = ~np.isnan(numbers(others, ".")) | ~np.isnan(numbers(others, ","))
    if (table.text(name) == word).sum() > 1 or not (numeric | no_value(others)).all():
        return table
    note = f"Skipped line {table.places[-1]}, a row of totals ({quoted(word)})."
    return table.take(slice(0, len(table) - 1)).noting(note)
