"""Finding where a table starts among titles, column names and units, in text or in a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from riskbound._tables.layout import Layout
from riskbound._tables.read.numbers import MISSING_VALUES
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.spellings import fold
from riskbound._tables.read.units import is_unit
from riskbound._tables.table import loose_name
from riskbound._tables.wording import quoted

SAMPLE_ROWS = 200
# Enough columns to tell names from values; the last ones matter because labels stand there.
_SAMPLE_COLUMNS = 50
_MOST_HEADER_ROWS = 3
_LEAST_COUNTED = 3
_VALUE = re.compile(
    r"[-+\u2212($\u20ac\u00a3 ]*[.,]?\d[\d.,:/' \u00a0\u202f+TZ-]*([eE][+-]?\d+)?[)%\u20ac ]*"
    r"|[+-]?(?i:inf|infinity)|(?i:true|false)"
)
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_COLUMN_NUMBER = re.compile(r"(?:column ?|unnamed: )?\(?(\d{1,6})\)?", re.IGNORECASE)


@dataclass(frozen=True)
class RawRow:
    """One row of trimmed cells, and the lines that it starts and ends on."""

    cells: list[str]
    line: int
    last_line: int

    @property
    def filled(self) -> int:
        """The number of cells that are not empty."""
        return len(self.cells) - self.cells.count("")


@dataclass(frozen=True)
class Header:
    """The column names, None if there are none, and the first line below them."""

    names: list[str] | None
    width: int
    data_line: int
    notes: tuple[str, ...]


def usual_width(records: Sequence[RawRow]) -> int:
    """The commonest number of cells among the later rows, which titles do not reach."""
    counts = Counter(len(record.cells) for record in records[len(records) // 3 :])
    return max(counts, key=lambda width: (counts[width], width))


def find_header(records: Sequence[RawRow], options: ReadOptions, like: Layout | None) -> Header:
    """Examine the first rows that are not blank."""
    width = usual_width(records)
    known = None if like is None or options.header is False else known_header(records, like)
    if options.skip_rows is not None:
        start, known = 0, (0 if known == 0 else None)
    else:
        start = _count_titles(records, width) if known is None else known
    columns = _sampled_columns(width)
    valued = [column for column in columns if _holds_values(records[start:], column)]
    if known is None and options.skip_rows is None and options.header is not False:
        start += _numbers_the_names(records[start:], columns, valued)
    rows = records[start:]
    depth = _count_wordy(rows, columns, valued)
    if like is not None and known is None and not _could_be_names(rows, columns):
        depth = 0
    header, notes = options.header, []
    if header is None:
        header = known is not None or depth > 0 or _looks_like_names(rows, columns, valued, like)
        doubtful = not depth and (valued or any(_recurs(rows, column) for column in columns))
        if header and known is None and (doubtful or like is not None):
            notes.append("The first row was read as column names (--no-header overrides this).")
        if not header and like is None:
            notes.append("The first row was read as data, not as names (--header overrides this).")
    if not header:
        return Header(None, width, rows[0].line, (*_skipped(records[:start], "above"), *notes))

    chosen = 0
    if known is None and options.skip_rows is None and depth > 1:
        chosen = max(range(depth), key=lambda i: len(set(rows[i].cells) - {""}))
    new = like is not None
    units = list(takewhile(lambda row: _is_units(row, valued, new), rows[chosen + 1 : depth]))
    below = rows[chosen + 1 + len(units) : _MOST_HEADER_ROWS]
    units += takewhile(lambda row: _is_dashes(row, new), below)
    notes += _skipped(records[: start + chosen], "above") + _skipped(units, "units")
    first, *others = rows[chosen].cells
    names = [first.removeprefix("# "), *others]  # NumPy writes its header as a comment.
    return Header(names, width, [rows[chosen], *units][-1].last_line + 1, tuple(notes))


def _skipped(records: Sequence[RawRow], kind: str) -> list[str]:
    if not records:
        return []
    first, last = records[0].line, records[-1].last_line
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    text = quoted(" ".join(filter(None, records[0].cells)))
    if kind == "units":
        return [f"Skipped {lines} ({text}), which holds units and not data."]
    return [f"Skipped {lines} ({text}) above the table (--skip-rows overrides this)."]


def known_header(records: Sequence[RawRow], like: Layout) -> int | None:
    """The row that holds the training file's column names."""
    names = {loose_name(name) for name in like.names}
    for position, record in enumerate(records[: SAMPLE_ROWS // 4]):
        cells = {loose_name(cell) for cell in record.cells if cell}
        matches = cells & names
        # Names such as 0, 1, 2 are also values, so nearly all of them must be there.
        needed = 0.5 if any(not _VALUE.fullmatch(name) for name in matches) else 1.0
        if matches and len(matches) >= needed * len(like.inputs):
            return position
    return None


def _count_titles(records: Sequence[RawRow], width: int) -> int:
    """Leading rows that are too empty to belong to the table, or are marked as comments."""
    filled = sorted(record.filled for record in records)[len(records) * 3 // 4]
    for position, record in enumerate(records[:-1]):
        first = next(filter(None, record.cells), "")
        if _VALUE.fullmatch(first) or fold(first) in MISSING_VALUES:
            return position
        narrow = len(record.cells) < width and record.filled <= max(1, width // 2)
        comment = first[:1] in "#%|" and len(record.cells) != width
        # A padded title could be a row with missing cells, so what follows decides.
        padded = record.filled <= min(2, filled // 2) and _ends_titles(records[position:], filled)
        if not (narrow or comment or padded):
            return position
    return len(records) - 1


def _ends_titles(records: Sequence[RawRow], filled: int) -> bool:
    """Whether a blank line, or a row of names, comes after these nearly empty rows."""
    sparse = len(list(takewhile(lambda row: row.filled <= min(2, filled // 2), records)))
    rows = records[sparse:]
    if not rows or rows[0].line > records[sparse - 1].last_line + 1:
        return bool(rows)
    if any(_VALUE.fullmatch(cell) for cell in rows[0].cells):
        return False
    return not any(_recurs(rows, column) for column in range(min(filled, 5)))


def _sampled_columns(width: int) -> list[int]:
    half = _SAMPLE_COLUMNS // 2
    return sorted({*range(min(half, width)), *range(max(0, width - half), width)})


def _cell(record: RawRow, column: int) -> str:
    """The cell's text, or "" if it is missing."""
    text = unicodedata.normalize("NFKC", record.cells[column]) if column < len(record.cells) else ""
    return "" if text.lower() in MISSING_VALUES else text


def _holds_values(rows: Sequence[RawRow], column: int) -> bool:
    below = rows[min(_MOST_HEADER_ROWS, len(rows) // 2) :]
    cells = [text for row in below if (text := _cell(row, column))]
    return 2 * sum(_VALUE.fullmatch(text) is not None for text in cells) > len(cells)


def _is_wordy(row: RawRow, valued: Sequence[int]) -> bool:
    """Whether the row has words, and no values, where the rows below have values."""
    cells = [text for column in valued if (text := _cell(row, column))]
    return bool(cells) and not any(_VALUE.fullmatch(text) for text in cells)


def _count_wordy(rows: Sequence[RawRow], columns: Sequence[int], valued: Sequence[int]) -> int:
    """The leading rows of words over values. A row that has a category from below is data."""
    others = [column for column in columns if column not in valued]
    for depth, row in enumerate(rows[:_MOST_HEADER_ROWS]):
        if not _is_wordy(row, valued) or (depth and any(_recurs(rows[depth:], i) for i in others)):
            return depth
    return min(len(rows), _MOST_HEADER_ROWS)


def _could_be_names(rows: Sequence[RawRow], columns: Sequence[int]) -> bool:
    """Whether the first row's cells all differ, and none is a spelling of "missing"."""
    written = [i for i in columns if i < len(rows[0].cells) and rows[0].cells[i]]
    return len({_cell(rows[0], column) for column in written} - {""}) == len(written)


def _numbers_the_names(
    rows: Sequence[RawRow], columns: Sequence[int], valued: Sequence[int]
) -> bool:
    """Whether the first row only counts the columns, and the second names them."""
    matches = [_COLUMN_NUMBER.fullmatch(cell) for cell in rows[0].cells if cell]
    counted = [int(match[1]) for match in matches if match]
    if len(rows) < 3 or len(counted) < len(matches) or not counted or counted[0] > 2:
        return False
    named = _is_wordy(rows[1], valued) and _could_be_names(rows[1:], columns)
    counts = counted == list(range(counted[0], counted[0] + len(counted)))
    return counts and named and not _is_units(rows[1], valued, True)


def _is_units(row: RawRow, valued: Sequence[int], new_data: bool) -> bool:
    """Known units, or in training data any words in several columns of numbers."""
    cells = [text for column in valued if (text := _cell(row, column))]
    known = sum(bool(_BRACKETED.fullmatch(text)) or is_unit(text) for text in cells)
    return 2 * known > len(cells) or (len(cells) > 1 and not new_data)


def _is_dashes(row: RawRow, new_data: bool) -> bool:
    """A rule under the names, or units for columns that have none. New data may lack all values."""
    empty = new_data and set(row.cells) in ({"-"}, {"--"})
    return set("".join(row.cells)) <= set("-=[]():") and not empty


def _recurs(rows: Sequence[RawRow], column: int) -> bool:
    first = _cell(rows[0], column)
    return bool(first) and any(_cell(row, column) == first for row in rows[1:])


def _repeats(rows: Sequence[RawRow], column: int) -> bool:
    return len({_cell(row, column) for row in rows}) < len(rows)


def _looks_like_names(
    rows: Sequence[RawRow], columns: Sequence[int], valued: Sequence[int], like: Layout | None
) -> bool:
    """Judge a first row that has no words over numbers, or has numbers among them."""
    first = rows[0]
    numeric = [text for column in valued if _VALUE.fullmatch(text := _cell(first, column))]
    words = [column for column in columns if _cell(first, column)]
    words = [column for column in words if not _VALUE.fullmatch(first.cells[column])]
    if like is not None and not like.header:
        return False
    if not numeric:
        # Only where values repeat can a first cell that never comes again be told from them.
        repeating = [column for column in words if _repeats(rows, column)]
        if like is not None and not _could_be_names(rows, columns):
            return False
        return bool(words) and 2 * sum(_recurs(rows, i) for i in repeating) <= len(repeating)
    if len(set(numeric)) < len(numeric) or any(_recurs(rows, column) for column in words):
        return False
    # Numbers are names when they count the columns, or are years or wavelengths beside a word.
    over_values = sum(column in valued for column in words)
    least = 2 if over_values else _LEAST_COUNTED
    if _counts_columns(first, least):
        return not any(_counts_columns(row, least) for row in rows[1:])
    if over_values >= len(numeric):
        return True
    series = len(numeric) > 3 or all(text.isdecimal() and len(text) == 4 for text in numeric)
    return (
        series and _ascends(numeric) and (over_values > 0 or any(_is_odd(rows, i) for i in words))
    )


def _counts_columns(record: RawRow, least: int) -> bool:
    digits = [cell for cell in record.cells if _VALUE.fullmatch(cell)]
    counting = any(digits == [str(i + base) for i in range(len(digits))] for base in (0, 1))
    # 1,2,3 alone is as likely to be data; pandas and NumPy count from 0.
    return counting and len(digits) >= (least if digits[:1] == ["0"] else least + 2)


def _ascends(cells: Sequence[str]) -> bool:
    try:
        steps = [float(after) > float(before) for before, after in pairwise(cells)]
    except ValueError:
        return False
    return all(steps) or (len(steps) > 3 and not any(steps))


def _is_odd(rows: Sequence[RawRow], column: int) -> bool:
    """Whether the first cell stands alone above a few categories that repeat."""
    counts = Counter(_cell(row, column) for row in rows[1:])
    return bool(counts) and min(counts.values()) >= 5
