"""Cleaning the rows below the header of a text file or a sheet."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array
from riskbound._tables.layout import Layout
from riskbound._tables.read.header import Header
from riskbound._tables.read.numbers import missing_cells, numbers
from riskbound._tables.read.spellings import fold
from riskbound._tables.table import Table, numbered_names
from riskbound._tables.wording import plural, quoted

_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt"})
# Over this many rows, a number this many times the largest is a sum, even if it is out of date.
_MANY_ROWS = 20
_SUM_RATIO = 3


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Text cells without surrounding spaces, and null if nothing is left."""
    cell = pl.col(pl.String).str.strip_chars()
    return frame.with_columns(pl.when(cell != "").then(cell))


def distinct_names(written: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name of its own for each column, and a note if some were repeated."""
    wanted = [" ".join(name.split()) for name in written]
    if "" not in wanted and len(set(wanted)) == len(wanted):
        return wanted, []
    numbered = numbered_names(len(written))
    wanted = [name or numbered[i] for i, name in enumerate(wanted)]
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


def clean_batches(batches: Iterator[Table], header: Header, like: Layout | None) -> Iterator[Table]:
    """Name the columns, and remove blank columns and repeated headers.

    Blank rows and totals are removed from training data only: predictions are joined to new data
    by position, so each of its rows must stay.
    """
    previous: Table | None = None
    blank, repeated = _Counted("blank"), _Counted("repeated header")
    for batch in batches:
        if blank.count_in(batch, rows := _blank_rows(batch.frame)) and like is None:
            batch = batch.take(~rows)
        if header.names and repeated.count_in(batch, rows := _header_rows(batch, header.names)):
            batch = batch.take(~rows)
        if len(batch) == 0:
            continue
        if previous is None:
            kept = _kept_columns(batch.frame, header, like)
            written = header.names or [""] * batch.frame.width
            names, notes = distinct_names([written[column] for column in kept])
            batch = batch.noting(*header.notes, *notes)
        else:
            yield previous
        previous = _named(batch, kept, names, header.names is not None)
    if previous is not None:
        end = previous.places[-1]
        notes = blank.notes("Skipped", end) if like is None else blank.notes("Kept", end + 1)
        yield _without_totals(previous, like).noting(*notes, *repeated.notes("Skipped", end))


class _Counted:
    """Counts the rows of one kind, for a note."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.count = 0
        self.first = 0

    def count_in(self, table: Table, rows: Array) -> bool:
        """Count the rows under the mask, and say whether there are any."""
        if found := bool(rows.any()):
            self.first = self.first or int(table.places[np.argmax(rows)])
            self.count += int(rows.sum())
        return found

    def notes(self, action: str, end: int) -> list[str]:
        """Rows from the line `end` on are not worth a note."""
        if not 0 < self.first < end:
            return []
        rows, start = plural(self.count, f"{self.kind} row"), "at" if self.count == 1 else "from"
        return [f"{action} {rows}, {start} line {self.first}."]


def _blank_rows(frame: pl.DataFrame) -> Array:
    blank = np.ones(frame.height, dtype=bool)
    for series in frame.iter_columns():
        blank &= series.is_null().to_numpy()
        if not blank.any():
            break
    return blank


def _header_rows(table: Table, names: Sequence[str]) -> Array:
    """Copies of the header, as joining files leaves them."""
    frame = table.frame
    same = np.full(frame.height, sum(not name[:1].isdigit() for name in names if name) > 1)
    for series, name in zip(frame.iter_columns(), names, strict=True):
        if not same.any():
            break
        same &= series.eq_missing(name or None).to_numpy()
    return same


def _kept_columns(frame: pl.DataFrame, header: Header, like: Layout | None) -> list[int]:
    empty = [series.null_count() == frame.height for series in frame.iter_columns()]
    if header.names is not None:
        return [i for i, name in enumerate(header.names) if name or not empty[i]]
    # Without names, position is all there is: only the empty columns at the end can go.
    width = max((i for i in range(frame.width) if not empty[i]), default=0) + 1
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


def _without_totals(table: Table, like: Layout | None) -> Table:
    """Remove a last row of totals. In new data it stays, but without a target to be scored on."""
    if (word := _totals_word(table)) is None:
        return table
    row, rest = f"line {table.places[-1]}", table.take(slice(0, len(table) - 1))
    if like is None:
        return rest.noting(f"Skipped {row}, a row of totals ({quoted(word)}).")
    if like.target and (target := table.find(like.target)):
        table = table.with_column(target, rest.text(target).extend_constant(None, 1))
    return table.noting(f"Kept {row}, though it looks like a row of totals ({quoted(word)}).")


def _totals_word(table: Table) -> str | None:
    """The last row's "Total", if it is found nowhere above and stands beside a column's sum."""
    last = zip(table.names, table.frame.row(-1), strict=True)
    cells = {name: cell for name, cell in last if cell is not None}
    if len(table) < 3 or len(cells) < 2:
        return None
    (name, word), *others = cells.items()
    if fold(word).rstrip(":") not in _TOTALS or (table.text(name) == word).sum() > 1:
        return None
    written = pl.Series([cell for _, cell in others])
    numeric = ~np.isnan(numbers(written, ".")) | ~np.isnan(numbers(written, ","))
    if not (numeric | missing_cells(written)).all():
        return None
    columns = (numbers(table.text(name), mark) for name, _ in others for mark in ".,")
    return word if any(map(_ends_in_sum, columns)) else None


def _ends_in_sum(values: Array) -> bool:
    above, last = np.nan_to_num(values[:-1]), values[-1]
    huge = len(above) >= _MANY_ROWS and abs(last) > _SUM_RATIO * np.abs(above).max() > 0
    return bool(huge or (last and np.isclose(above.sum(), last, rtol=0.01)))
