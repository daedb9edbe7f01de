"""Weka's ARFF: attribute declarations, then dense or sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._tables.cells import quoted
from riskbound._tables.grid import distinct_names
from riskbound._tables.limits import check_columns, check_room
from riskbound._tables.streams import Block
from riskbound._tables.table import Origin, Table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
# Cells may be quoted in either way within one row, which CSV readers cannot follow.
_CELL = re.compile(rf"""\s*({_QUOTED}|[^,'"][^,]*|)\s*(?:,|$)""")
_SPARSE_CELL = re.compile(rf"""\s*([0-9]{{1,9}})\s+({_QUOTED}|[^,]*)\s*(?:,|$)""")
_START = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_TYPES = ("numeric", "real", "integer", "string", "date", "{")


@dataclass(frozen=True)
class _Attribute:
    name: str
    nominal: bool
    # What a sparse row means by leaving the attribute out.
    default: str | None


def looks_like_arff(block: Block) -> bool:
    """Whether a declaration is the first thing after the comments."""
    return _START.match(block.data) is not None


def read_arff(blocks: Iterator[Block], source: str) -> Iterator[Table]:
    """Batches in which nominal attributes are categories, even those coded as numbers."""
    origin = Origin(source)
    attributes, rest = _declarations(blocks, origin)
    names, notes = distinct_names([attribute.name for attribute in attributes])
    for block in chain([rest], blocks):
        lines = list(_lines(block))
        check_room(24 * len(lines) * len(names), source)
        rows = [_row(text, attributes, origin, line) for line, text in lines]
        if not rows:
            continue
        columns = [
            pl.Series(name, cells, pl.Categorical if attribute.nominal else pl.String)
            for name, attribute, cells in zip(
                names, attributes, zip(*rows, strict=True), strict=True
            )
        ]
        table = Table(pl.DataFrame(columns), np.array([line for line, _ in lines]), origin)
        yield replace(table, notes=tuple(notes), separator=",")


def _lines(block: Block) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(block.data.decode().split("\n"), block.first_line):
        if (text := text.strip()) and not text.startswith("%"):
            yield line, text


def _declarations(blocks: Iterator[Block], origin: Origin) -> tuple[list[_Attribute], Block]:
    attributes: list[_Attribute] = []
    for block in blocks:
        for line, text in _lines(block):
            if text.lower().startswith("@data") and attributes:
                return attributes, block.without(line + 1 - block.first_line)
            if not text.lower().startswith("@relation"):
                attributes.append(_attribute(text, origin.describe(line)))
                check_columns(len(attributes), origin.name)
    raise InputError(f"{origin.name} has no @data line, so it is not a whole ARFF file.")


def _attribute(text: str, place: str) -> _Attribute:
    match = _ATTRIBUTE.fullmatch(text)
    if match is None or not match[2].lower().startswith(_TYPES):
        raise InputError(
            f"{place}: {quoted(text)} is not a numeric, nominal, string or date @attribute."
        )
    name, kind = _unquoted(match[1]) or "", match[2]
    if kind.startswith("{"):
        first = _CELL.match(kind[1:].rpartition("}")[0])
        return _Attribute(name, True, _unquoted(first[1]) if first else None)
    return _Attribute(name, False, None if kind.lower().startswith(("string", "date")) else "0")


def _row(text: str, attributes: list[_Attribute], origin: Origin, line: int) -> list[str | None]:
    if text.startswith("{") and text.endswith("}"):
        cells = [attribute.default for attribute in attributes]
        for match in _matches(_SPARSE_CELL, text[1:-1].strip(), origin, line):
            if int(match[1]) >= len(cells):
                raise InputError(f"{origin.describe(line)}: there is no attribute {match[1]}.")
            cells[int(match[1])] = _unquoted(match[2])
        return cells
    if "'" in text or '"' in text:
        written = [match[1] for match in _matches(_CELL, text, origin, line)]
    else:
        written = text.removesuffix(",").split("," if "," in text else None)
    if len(written) != len(attributes):
        raise InputError(
            f"{origin.describe(line)} has {len(written):,} values, but {len(attributes):,} "
            "attributes are declared."
        )
    return [_unquoted(cell) for cell in written]


def _matches(
    pattern: re.Pattern[str], text: str, origin: Origin, line: int
) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        if (match := pattern.match(text, position)) is None:
            raise InputError(f"{origin.describe(line)}: cannot read {quoted(text[position:])}.")
        yield match
        position = match.end()


def _unquoted(cell: str) -> str | None:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        text = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
        return text.strip() or None
    return None if cell in ("", "?") else cell
