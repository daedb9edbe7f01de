"""Splitting delimited text into cells.

Polars splits a block in which every line is one full row. It neither numbers lines nor notices
short rows, so any other block goes through the standard library's reader, which can do both.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.limits import MAX_CELL_CHARACTERS, MAX_LINE_BYTES, check_room
from riskbound._tables.read.cleaning import trimmed
from riskbound._tables.read.header import RawRow
from riskbound._tables.read.options import WHITESPACE
from riskbound._tables.read.streams import TextChunk, count_byte
from riskbound._tables.table import Origin, Table, numbered_names
from riskbound._tables.wording import plural, quoted

_ENCLOSED = re.compile(r'"(?:[^"]++|"")*+"')
_BYTES_A_CELL = 40
_FENCE = "```"
_MARKS = (b" ", b"\t", b"\x0b", b"\x0c", b'"')


class _UnclosedQuote(InputError):
    """A quoted cell runs past the end of a block; the next block may close it."""

    def __init__(self, source: str, line: int) -> None:
        super().__init__(
            f"{source}, line {line} opens a quotation mark that is not closed where the cell "
            'ends. Close it, or put the cell in quotes and write the mark twice ("").'
        )
        self.line = line


def parse_rows(block: TextChunk, separator: str, source: str, least: int = 2) -> Iterator[RawRow]:
    """The block's rows, blank ones included. A line with fewer than `least` cells is no row."""
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = block.data.decode().split("\n")[:-1]
    if separator == WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
    if separator == "\t" and _equal_counts(lines, "\t", max(1, least - 1)):
        yield from _one_a_line(lines, block.first_line, source)
        return
    reader = _reader([*lines, ""], separator, strict=False)
    start = 0
    while start < len(lines):
        line = block.first_line + start
        try:
            cells = next(reader)
        except csv.Error:
            if reader.line_num > start + 1:
                raise InputError(str(_UnclosedQuote(source, line))) from None
            raise _too_long(f"{source}, line {line}") from None
        end = reader.line_num
        if end > len(lines):
            raise _UnclosedQuote(source, line)
        if end > start + 1 and not _well_quoted(lines[start:end], separator):
            raise InputError(str(_UnclosedQuote(source, line)))
        yield RawRow([cell.strip() for cell in cells], line, block.first_line + end - 1)
        start = end


def _equal_counts(lines: list[str], separator: str, least: int) -> bool:
    counts = {line.count(separator) for line in lines if line}
    return len(counts) == 1 and min(counts) >= least


def _one_a_line(lines: list[str], first_line: int, source: str) -> Iterator[RawRow]:
    """Where every line has the same tabs, a quote that does not enclose a cell is just text."""
    for line, text in enumerate(lines, first_line):
        cells = [cell.strip() for cell in text.split("\t")]
        if len(text) > MAX_CELL_CHARACTERS and max(map(len, cells)) > MAX_CELL_CHARACTERS:
            raise _too_long(f"{source}, line {line}")
        if '"' in text:
            cells = [_unquoted(cell) for cell in cells]
        yield RawRow(cells, line, line)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').strip() if _ENCLOSED.fullmatch(cell) else cell


def first_rows(block: TextChunk, separator: str, source: str, count: int) -> list[RawRow]:
    """Up to `count` rows that are not blank. A fault is raised only if no row comes before it."""
    found: list[RawRow] = []
    try:
        found.extend(
            islice((row for row in parse_rows(block, separator, source) if row.filled), count)
        )
    except InputError:
        if not found:
            raise
    return found


def _reader(lines: list[str], separator: str, strict: bool) -> Any:
    return csv.reader(
        (line + "\n" for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
    )


def _well_quoted(lines: list[str], separator: str) -> bool:
    """A stray quote swallows the rows up to the next one, so rows of several lines are checked."""
    try:
        list(_reader([re.sub('" +(?=[,;|\t]|$)', '"', line) for line in lines], separator, True))
    except csv.Error:
        return False
    return True


def _ending_outside_quotes(blocks: Iterator[TextChunk]) -> Iterator[TextChunk]:
    """Join a block to the next if its last line has an odd quote, which only that can explain."""
    held: TextChunk | None = None
    for block in blocks:
        held = block if held is None else TextChunk(held.data + block.data, held.first_line)
        last_line = held.data[held.data.rfind(b"\n", 0, -1) + 1 :]
        if last_line.count(b'"') % 2 == 0 or len(held.data) > MAX_LINE_BYTES:
            yield held
            held = None
    if held is not None:
        yield held


def _too_long(place: str) -> InputError:
    return InputError(f"{place} has a cell beyond the limit of {MAX_CELL_CHARACTERS:,} characters.")


@dataclass(frozen=True)
class RowParser:
    """Turns blocks into tables of `width` text columns; a row needs `least` cells."""

    origin: Origin
    separator: str
    width: int
    least: int

    def tables(self, blocks: Iterator[TextChunk]) -> Iterator[Table]:
        """A table for each block."""
        pending: TextChunk | None = None
        for block in _ending_outside_quotes(blocks) if self.separator == "\t" else blocks:
            if pending is not None:
                block = TextChunk(pending.data + block.data, pending.first_line)
            table, pending = self._split_regular(block), None
            if table is None:
                table, pending = self._split_any(block)
            yield table
            if pending is not None and len(pending.data) > MAX_LINE_BYTES:
                break
        if pending is not None:
            raise InputError(str(_UnclosedQuote(self.origin.name, pending.first_line)))

    def _table(self, frame: pl.DataFrame, places: Array) -> Table:
        return Table(frame, places, self.origin, separator=self.separator)

    def _split_regular(self, block: TextChunk) -> Table | None:
        """Split with Polars, or give None unless each line proves to be exactly one row."""
        data, separator = block.data, self.separator
        lengths = np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1)
        lines = np.flatnonzero((lengths > 1) | (self.width == 1))
        if len(lines) < len(lengths):
            data = re.sub(b"\n\n+", b"\n", data).lstrip(b"\n")
        has_quotes = b'"' in data
        inside_cells = count_byte(data, separator) - len(lines) * (self.width - 1)
        if len(lines) == 0 or inside_cells < 0 or (inside_cells and not has_quotes):
            return None
        if has_quotes and not _quotes_enclose_cells(data, separator):
            return None
        frame = self._parse(data)
        if frame is None or frame.height != len(lines):
            return None
        if inside_cells and inside_cells != _count(frame, separator):
            return None
        if separator == WHITESPACE and (b"\t" in data or any(frame.null_count().row(0))):
            return None
        if lengths.max() > MAX_CELL_CHARACTERS and _longest_cell(frame) > MAX_CELL_CHARACTERS:
            return None
        if not data.isascii() or any(mark in data for mark in _MARKS if mark != separator.encode()):
            frame = trimmed(frame)
        return self._table(frame, lines + block.first_line)

    def _parse(self, data: bytes) -> pl.DataFrame | None:
        # A first line of our own stops Polars from taking the data's start for a magic number.
        first = (self.separator.join("x" * self.width) + "\n").encode()
        schema = dict.fromkeys(numbered_names(self.width), pl.String)
        try:
            frame = pl.read_csv(
                first + data, has_header=False, separator=self.separator, schema=schema
            )
        except pl.exceptions.PolarsError:
            return None
        return frame[1:]

    def _split_any(self, block: TextChunk) -> tuple[Table, TextChunk | None]:
        """Split with the standard library; also give the lines that a later block must finish."""
        # Short rows are padded, so a very wide header multiplies the block's size.
        padding = count_byte(block.data, "\n") * (self.width - self.least)
        check_room(_BYTES_A_CELL * padding, self.origin.name)
        cells: list[str] = []
        notes: list[str] = []
        places, pending = [], None
        try:
            for record in parse_rows(block, self.separator, self.origin.name, self.least):
                if not self._is_filler(record):
                    cells += self._full(record)
                    places.append(record.line)
                    if record.last_line > record.line and not notes and self._joins_rows(record):
                        notes.append(
                            f"Read lines {record.line} to {record.last_line} as one row, because a "
                            "quoted cell spans them. If they are separate rows, remove the quotes."
                        )
        except _UnclosedQuote as unclosed:
            pending = block.without(unclosed.line - block.first_line)
        flat = pl.Series(cells, dtype=pl.String).replace("", None)
        names = numbered_names(self.width)
        frame = pl.DataFrame(
            {name: flat.gather_every(self.width, i) for i, name in enumerate(names)}
        )
        return self._table(frame, np.array(places, dtype=np.int64)).noting(*notes), pending

    def _joins_rows(self, record: RawRow) -> bool:
        """Whether the row has just enough separators for each of its lines to be a row."""
        inside = sum(cell.count(self.separator) for cell in record.cells)
        return 0 < inside == (self.width - 1) * (record.last_line - record.line)

    def _is_filler(self, record: RawRow) -> bool:
        """A blank line, or the end of a Markdown code block, between rows of several cells."""
        return len(record.cells) < self.width > 1 and (
            not record.filled or record.cells == [_FENCE]
        )

    def _full(self, record: RawRow) -> list[str]:
        cells = record.cells
        if len(cells) == self.width:
            return cells
        if record.filled and (len(cells) < self.least or any(cells[self.width :])):
            separator = self.separator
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


def _quotes_enclose_cells(data: bytes, separator: str) -> bool:
    """Whether quotes come in pairs at the edges of cells, as the strict CSV grammar has them."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    outside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(np.isin(outside, list(f'"\n{separator}'.encode())).all())


def _longest_cell(frame: pl.DataFrame) -> int:
    return max(frame.select(pl.all().str.len_chars().max().fill_null(0)).row(0))


def _count(frame: pl.DataFrame, text: str) -> int:
    return sum(frame.select(pl.all().str.count_matches(text, literal=True).sum()).row(0))
