"""CSV and its relatives: guessing the separator, then reading below the header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from riskbound._runtime.errors import InputError
from riskbound._tables.layout import Layout
from riskbound._tables.limits import check_columns
from riskbound._tables.read.cleaning import clean_batches
from riskbound._tables.read.header import SAMPLE_ROWS, Header, RawRow, find_header, usual_width
from riskbound._tables.read.options import WHITESPACE, ReadOptions
from riskbound._tables.read.row_parser import RowParser, first_rows
from riskbound._tables.read.streams import TextChunk
from riskbound._tables.table import Origin, Table, loose_name

# In order of precedence: the later ones are likelier to stand inside cells.
_SEPARATORS = ("\t", ";", ",", "|")
_UNIT_SEPARATOR = "\x1f"
_SAMPLE_BYTES = 2**18
_LEAST_SAMPLE_LINES = 30
_EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*\n', re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[+-]?\d+(,\d+)?")


def read_delimited(
    blocks: Iterator[TextChunk], source: str, options: ReadOptions, like: Layout | None
) -> Iterator[Table]:
    """Batches of text cells under their column names."""
    first = next((block for block in blocks if block.data.strip()), None)
    if first is None:
        return
    separator = options.separator or ("\t" if options.format == "tsv" else None)
    if hint := _EXCEL_HINT.match(first.data):
        first, separator = first.without(1), separator or hint[1].decode().replace('"', ",")
    sample = _sample(first)
    _check_width(sample, source)
    separator = separator or _lone_column(sample, like) or _guess_separator(sample, source)
    rows = first_rows(sample, separator, source, SAMPLE_ROWS)
    if not rows:
        return
    check_columns(usual_width(rows), source)
    header = _fit_names(find_header(rows, options, like), rows, separator, sample)
    check_columns(header.width, source)
    named = [position + 1 for position, name in enumerate(header.names or ()) if name]
    least = max(named) if named else header.width
    splitter = RowParser(Origin(source), separator, header.width, least)
    if like is not None and header.names is None and header.data_line == rows[0].line:
        header = replace(header, data_line=sample.first_line)  # Empty rows may come first.
    body = chain([first.without(header.data_line - first.first_line)], blocks)
    yield from clean_batches(splitter.tables(body), header, like)


def _sample(block: TextChunk) -> TextChunk:
    """The block's start, which is all that the guesses look at."""
    block = block.without(block.data.count(b"\n", 0, len(block.data) - len(block.data.lstrip())))
    lines = max(_LEAST_SAMPLE_LINES, block.data.count(b"\n", 0, _SAMPLE_BYTES))
    return TextChunk(
        block.data[: len(block.data) - len(block.without(lines).data)], block.first_line
    )


def _check_width(sample: TextChunk, source: str) -> None:
    """Refuse lines with far too many separators before they are cut into cells."""
    first = sample.data.lstrip().partition(b"\n")[0]
    if b'"' not in first:
        check_columns(1 + max(first.count(mark.encode()) for mark in _SEPARATORS), source)


def _lone_column(sample: TextChunk, like: Layout | None) -> str | None:
    """A separator that cuts nothing, if the file holds just the model's only input."""
    if like is None or len(like.inputs) != 1:
        return None
    first = sample.data.lstrip().partition(b"\n")[0].decode().strip('" ')
    named = loose_name(first) == loose_name(like.inputs[0])
    if like.separator and like.separator.encode() not in sample.data:
        return like.separator if named or (like.decimal == "," and not like.header) else None
    return _UNIT_SEPARATOR if named else None


def _guess_separator(sample: TextChunk, source: str) -> str:
    """The separator that cuts the most rows into one number of cells."""
    splits = {}
    for separator in (*_SEPARATORS, WHITESPACE):
        if separator.encode() in sample.data or (separator == WHITESPACE and b"\t" in sample.data):
            try:
                splits[separator] = first_rows(sample, separator, source, SAMPLE_ROWS)
            except InputError:
                continue
    scores = {separator: _regularity(rows) for separator, rows in splits.items()}
    spaces = scores.pop(WHITESPACE, 0.0)
    best = max(scores, key=scores.__getitem__, default=",")
    if scores.get(best, 0.0) == 0 or spaces >= 2 * scores[best]:
        return WHITESPACE if spaces > 0.6 else best
    if best == "," and spaces >= scores[best] and _has_decimal_commas(splits[WHITESPACE][-1]):
        return WHITESPACE
    return best


def _regularity(rows: Sequence[RawRow]) -> float:
    if not rows or (width := usual_width(rows)) < 2:
        return 0.0
    # Quotes left in the cells show that the cuts fell in the wrong places.
    regular = [
        1.0 if not any('"' in cell for cell in row.cells) else 0.9
        for row in rows
        if len(row.cells) == width
    ]
    return sum(regular) / len(rows)


def _has_decimal_commas(row: RawRow) -> bool:
    return all(_COMMA_NUMBER.fullmatch(cell) for cell in row.cells if "," in cell)


def _fit_names(header: Header, rows: Sequence[RawRow], separator: str, sample: TextChunk) -> Header:
    """Let the header decide the width, allowing for separators at the ends and R's row names."""
    if header.names is None:
        return header
    names = header.names
    body = [row for row in rows if row.line >= header.data_line]
    if body and all(len(row.cells) == len(names) + 1 and row.cells[-1] for row in body):
        line = sample.without(body[0].line - sample.first_line).data
        # Unquoted decimal commas also add a cell, but then no quote opens the row.
        if separator != "," or line.startswith(b'"'):
            note = "The header is one name short, so the first column was read as row names."
            return replace(header, names=["row", *names], notes=(*header.notes, note))
    if len(names) < header.width and not any(any(row.cells[len(names) :]) for row in body):
        names = names + [""] * (header.width - len(names))
    return replace(header, names=names, width=len(names))
