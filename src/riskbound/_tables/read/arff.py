"""Weka's ARFF: attribute declarations, then dense or sparse rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._tables.limits import check_columns, check_room
from riskbound._tables.read.cleaning import distinct_names
from riskbound._tables.read.streams import TextChunk
from riskbound._tables.table import Origin, Table
from riskbound._tables.wording import quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
# As in Weka, spaces separate values as commas do, and % starts a comment wherever it is unquoted.
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[,{{}}]|[^\s,{{}}%]+""")
_SPECIAL = re.compile(r"""[\s'"%{}]""")
_JAVA_FIELD = re.compile(r"'([^']*)'|\.S+|([A-Za-z])\2*|%")
_DATE_FIELDS = {"yy": "%y", "y": "%Y", "MMM": "%b", "MMMM": "%B", "M": "%m", "d": "%d", "D": "%j"}
_DATE_FIELDS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "a": "%p", "E": "%a", "EEEE": "%A"}
_DATE_FIELDS |= {"S": "%3f", ".": "%.f", "Z": "%#z", "X": "%#z", "%": "%%"}
_WEIGHTS = "The rows' {weights} are ignored. To use them, make them an attribute and give --weight."
_START = re.compile(rb"(?:\s*+%[^\n]*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_TYPES = ("numeric", "real", "integer", "string", "date", "{")


@dataclass(frozen=True)
class _Attribute:
    name: str
    nominal: bool
    # What a sparse row means by leaving the attribute out.
    default: str | None
    date_format: str | None = None


def looks_like_arff(block: TextChunk) -> bool:
    """Whether a declaration is the first thing after the comments."""
    return _START.match(block.data) is not None


def read_arff(blocks: Iterator[TextChunk], source: str) -> Iterator[Table]:
    """Batches in which nominal attributes are categories, even those coded as numbers."""
    origin = Origin(source)
    attributes, rest = _declarations(blocks, origin)
    names, notes = distinct_names([attribute.name for attribute in attributes])
    for block in chain([rest], blocks):
        lines = list(_lines(block))
        check_room(24 * len(lines) * len(names), source)
        if not lines:
            continue
        rows, weighted = zip(*(_row(text, attributes, origin, n) for n, text in lines), strict=True)
        columns = zip(names, attributes, zip(*rows, strict=True), strict=True)
        frame = pl.DataFrame({name: _column(cells, kind) for name, kind, cells in columns})
        table = Table(frame, np.array([line for line, _ in lines]), origin, separator=",")
        yield table.noting(*notes, *[_WEIGHTS] * any(weighted))


def _column(cells: Sequence[str | None], attribute: _Attribute) -> pl.Series:
    text = pl.Series(cells, dtype=pl.Categorical if attribute.nominal else pl.String)
    if attribute.date_format is None:
        return text
    try:
        dates = text.str.to_datetime(attribute.date_format, strict=False)
    except pl.exceptions.PolarsError:
        return text
    # A cell that does not follow the format stays as it is, to be read or counted like any other.
    return dates.dt.to_string("iso").zip_with(dates.is_not_null(), text)


def _lines(block: TextChunk) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(block.data.decode().split("\n"), block.first_line):
        if (text := text.strip()) and not text.startswith("%"):
            yield line, text


def _declarations(
    blocks: Iterator[TextChunk], origin: Origin
) -> tuple[list[_Attribute], TextChunk]:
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
    words = [token for token in _tokens(kind) if token not in ("{", "}", ",")]
    if kind.startswith("{"):
        return _Attribute(name, True, _unquoted(words[0]) if words else None)
    if words[0].lower() == "date" and len(words) > 1:
        return _Attribute(name, False, None, _strftime(_unquoted(" ".join(words[1:])) or ""))
    return _Attribute(name, False, None if kind.lower().startswith(("string", "date")) else "0")


def _strftime(pattern: str) -> str:
    """Java's date pattern as strftime's."""

    def field(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1].replace("%", "%%")
        return _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[0][0], match[0])

    return _JAVA_FIELD.sub(field, pattern)


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if not token.startswith("%")]


def _row(
    text: str, attributes: list[_Attribute], origin: Origin, line: int
) -> tuple[list[str | None], bool]:
    """The row's cells, and whether it has a weight."""
    if not _SPECIAL.search(text) and text.count(",") == len(attributes) - 1:
        return [None if cell in ("", "?") else cell for cell in text.split(",")], False
    tokens = _tokens(text)
    if any(token[0] in "'\"" and not re.fullmatch(_QUOTED, token) for token in tokens):
        raise InputError(f"{origin.describe(line)}: cannot read {quoted(text)}: a quote is open.")
    if weighted := len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        tokens = tokens[:-3]
    tokens = tokens[:-1] if tokens[-1] == "," else tokens
    words = [token for token in tokens if token != ","]
    if words[:1] == ["{"] and words[-1] == "}" and len(words) % 2 == 0:
        cells = [attribute.default for attribute in attributes]
        for index, value in zip(words[1:-1:2], words[2:-1:2], strict=True):
            if not (index.isdecimal() and len(index) < 10 and int(index) < len(cells)):
                raise InputError(f"{origin.describe(line)}: there is no attribute {index[:20]}.")
            cells[int(index)] = _unquoted(value)
        return cells, weighted
    if tokens.count(",") == len(attributes) - 1:  # Other programs leave spaces unquoted.
        ends = [-1, *(i for i, token in enumerate(tokens) if token == ","), len(tokens)]
        words = [" ".join(tokens[start + 1 : end]) for start, end in pairwise(ends)]
    if len(words) != len(attributes):
        raise InputError(
            f"{origin.describe(line)} has {len(words):,} values, but {len(attributes):,} "
            "attributes are declared."
        )
    return [_unquoted(word) for word in words], weighted


def _unquoted(cell: str) -> str | None:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1]) or None
    return None if cell in ("", "?") else cell
