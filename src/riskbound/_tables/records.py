"""Splitting delimited text into cells.

Polars splits a block in which every line is one full row. It neither numbers lines nor notices
short rows, so any other block goes through the standard library's reader, which can do both.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.cells import plural, quoted
from riskbound._tables.grid import trimmed
from riskbound._tables.heading import Record
from riskbound._tables.limits import MAX_CELL_CHARACTERS, MAX_LINE_BYTES, check_columns
from riskbound._tables.options import WHITESPACE
from riskbound._tables.streams import Block
from riskbound._tables.table import Origin, Table, numbered_names, row_numbers

_MARKS = (b" ", b"\t", b"\x0b", b"\x0c", b'"')


@dataclass(frozen=True)
class Dialect:
    """The punctuation of a delimited file."""

    separator: str
    quote: str = '"'
    escape: str | None = None


class _UnclosedQuote(InputError):
    """A quoted cell runs past the end of a block; the next block may close it."""

    def __init__(self, source: str, line: int) -> None:
        super().__init__(
            f"{source}, line {line} opens a quotation mark that is not closed where the cell "
            'ends. Close it, or put the cell in quotes and write the mark twice ("").'
        )
        self.line = line


def records(block: Block, dialect: Dialect, source: str) -> Iterator[Record]:
    """The block's rows, blank ones included."""
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = block.data.decode().split("\n")[:-1]
    if dialect.separator == WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = _reader([*lines, ""], dialect, strict=False)
    start = 0
    while start < len(lines):
        line = block.first_line + start
        check_columns(lines[start].count(dialect.separator) // 10, f"{source}, line {line}")
        try:
            cells = next(reader)
        except csv.Error:
            if reader.line_num > start + 1:
                raise InputError(str(_UnclosedQuote(source, line))) from None
            raise _too_long(f"{source}, line {line}") from None
        end = reader.line_num
        if end > len(lines):
            raise _UnclosedQuote(source, line)
        if end > start + 1 and not _well_quoted(lines[start:end], dialect):
            raise InputError(str(_UnclosedQuote(source, line)))
        yield Record([cell.strip() for cell in cells], line, block.first_line + end - 1)
        start = end


def first_records(block: Block, dialect: Dialect, source: str, count: int) -> list[Record]:
    """Up to `count` rows that are not blank. A fault is raised only if no row comes before it."""
    found: list[Record] = []
    try:
        found.extend(islice((row for row in records(block, dialect, source) if row.filled), count))
    except InputError:
        if not found:
            raise
    return found


def _reader(lines: list[str], dialect: Dialect, strict: bool) -> "csv.Reader":
    return csv.reader(
        (line + "\n" for line in lines),
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        escapechar=dialect.escape,
        skipinitialspace=True,
        strict=strict,
    )


def _well_quoted(lines: list[str], dialect: Dialect) -> bool:
    """A stray quote swallows the rows up to the next one, so rows of several lines are checked."""
    try:
        list(_reader([re.sub('" +(?=[,;|\t]|$)', '"', line) for line in lines], dialect, True))
    except csv.Error:
        return False
    return True


def _too_long(place: str) -> InputError:
    return InputError(f"{place} has a cell beyond the limit of {MAX_CELL_CHARACTERS:,} characters.")


@dataclass(frozen=True)
class Splitter:
    """Turns blocks into tables of `width` text columns; a row needs `least` cells."""

    origin: Origin
    dialect: Dialect
    width: int
    least: int

    def tables(self, blocks: Iterator[Block]) -> Iterator[Table]:
        """A table for each block."""
        pending: Block | None = None
        for block in blocks:
            if pending is not None:
                block = Block(pending.data + block.data, pending.first_line)
            if (frame := self._split_regular(block.data)) is not None:
                pending = None
                yield self._table(frame, row_numbers(frame.height, block.first_line))
            else:
                table, pending = self._split_any(block)
                yield table
            if pending is not None and len(pending.data) > MAX_LINE_BYTES:
                break
        if pending is not None:
            raise InputError(str(_UnclosedQuote(self.origin.name, pending.first_line)))

    def _table(self, frame: pl.DataFrame, places: Array) -> Table:
        return Table(frame, places, self.origin, separator=self.dialect.separator)

    def _split_regular(self, data: bytes) -> pl.DataFrame | None:
        separator, quote = self.dialect.separator, self.dialect.quote
        has_quotes = quote.encode() in data
        if has_quotes and (self.dialect.escape or f"{separator} {quote}".encode() in data):
            return None
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        spare = data.count(separator.encode()) - len(ends) * (self.width - 1)
        if spare < 0 or (spare > 0 and not has_quotes) or len(ends) == 0:
            return None
        try:
            frame = pl.read_csv(
                # A first line of our own stops Polars from taking the data's for a magic number.
                (separator.join("x" * self.width) + "\n").encode() + data,
                has_header=False,
                separator=separator,
                quote_char=quote if has_quotes else None,
                schema=dict.fromkeys(numbered_names(self.width), pl.String),
            )[1:]
        except pl.exceptions.PolarsError:
            return None
        if frame.height != len(ends):
            return None
        if spare and spare != _count(frame, separator):
            return None
        if separator == WHITESPACE and (b"\t" in data or any(frame.null_count().row(0))):
            return None
        if np.diff(ends, prepend=0).max() > MAX_CELL_CHARACTERS:
            longest = frame.select(pl.all().str.len_chars().max().fill_null(0)).row(0)
            if max(longest) > MAX_CELL_CHARACTERS:
                return None
        spaced = any(mark in data for mark in _MARKS if mark != separator.encode())
        return trimmed(frame) if spaced or not data.isascii() else frame

    def _split_any(self, block: Block) -> tuple[Table, Block | None]:
        rows, places, pending = [], [], None
        try:
            for record in records(block, self.dialect, self.origin.name):
                # Blank lines in bulk would each cost a row of cells.
                if record.filled or not rows or any(rows[-1]) or len(rows) < 1000:
                    rows.append(self._full(record))
                    places.append(record.line)
        except _UnclosedQuote as unclosed:
            pending = block.without(unclosed.line - block.first_line)
        cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String).replace("", None)
        names = numbered_names(self.width)
        frame = pl.DataFrame(
            {name: cells.gather_every(self.width, i) for i, name in enumerate(names)}
        )
        return self._table(frame, np.array(places, dtype=np.int64)), pending

    def _full(self, record: Record) -> list[str]:
        cells = record.cells
        if len(cells) == self.width:
            return cells
        if record.filled and (len(cells) < self.least or any(cells[self.width :])):
            separator = self.dialect.separator
            cause = (
                f"A cell that holds {separator!r} must be in quotes."
                if len(cells) > self.width
                else "Complete the row, with empty cells if need be, or remove it."
            )
            raise InputError(
                f"{self.origin.describe(record.line)} has {plural(len(cells), 'cell')}, but the "
                f"table has {plural(self.width, 'column')}: {quoted(separator.join(cells), 60)}. "
                f"{cause} If the table itself was misread, give --separator or --skip-rows."
            )
        return (cells + [""] * self.width)[: self.width]


def _count(frame: pl.DataFrame, text: str) -> int:
    return sum(frame.select(pl.all().str.count_matches(text, literal=True).sum()).row(0))
