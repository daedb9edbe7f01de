"""Deciding from the training rows what each column is: number, date, category, text or id."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.errors import listing
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import ColumnEncoder
from riskbound._tables.encode.categories import CategoryEncoder, without_serials
from riskbound._tables.encode.dates import DateEncoder
from riskbound._tables.encode.dropped import DroppedColumn
from riskbound._tables.encode.numbers import NumberEncoder
from riskbound._tables.encode.text import TextEncoder, split_words
from riskbound._tables.read.dates import date_share, day_count_share, holds_day_counts, read_dates
from riskbound._tables.read.numbers import missing_cells, numbers
from riskbound._tables.read.units import CLOCK, LIMIT, read_quantities, usual_unit
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted

_SAMPLE_ROWS = 1_000
# With this share of its cells readable, a column is numbers or dates with some bad cells.
_READABLE_SHARE = 0.9
# Up to this many different numbers beside a recurring word, as in 0, 1, 2, 3+, are categories.
_FEW_NUMBERS = 10
_STRAY_SHARE = 0.02
# Text has several words a cell and mostly differs from row to row, or has whole sentences.
_LEAST_WORDS, _SENTENCE_WORDS = 3, 8
_TEXT_DISTINCT_SHARE = 0.3
_MANY_CATEGORIES = 20
# The rows that a category needs for a feature of its own grow with the table, within this range.
_LEAST_CATEGORY_ROWS = (2, 5)
_ROWS_A_STEP = 200
_LEAST_IDENTIFIER_ROWS = 10
# With this share of its rows in rare categories, a column names the rows and does not sort them.
_IDENTIFIER_SHARE = 0.95
# Whether a row has an identifier, such as a cabin, can still tell something.
_TELLING_GAPS = 0.05
# Numbers that count the rows fill at least this share of their range, after the split.
_COUNTING_SHARE = 0.45
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|mrn|serial)[\W_\d]*$|^id[\W_]|^(patient|subject|customer|user)id$)"
    r"|[a-z](Id|ID)$"
)
# Under these names only numbers that count the rows are left out: "price index" may be a feature.
_COUNTER_NAME = re.compile(
    r"(?i)(^|[\W_])(index|idx|row(names?)?|no|nr|num(ber)?|key|unnamed)[\W_\d]*$|^(#|column_1)$"
)
_CODE_NAME = re.compile(
    r"(?i:(^|[\W_])(zip|plz|fips|(zip|post|postal|pin)?code|postal|cd)([\W_\d]|$))|[a-z](Code|Zip)$"
)
# Codes for "not measured": nines, or a round negative number.
_FILL_CODE = re.compile(r"-9+|9{2,}|-[1-9]0{2,}|-1|-32768|-(99+\.9+)|99+\.9+")
_FILL_SHARE = 0.01
# Names that are left once serial numbers are removed must be this common to be categories.
_COMMON_SHARE = 0.8


class _NumberColumn(NamedTuple):
    values: Array
    unit: str


def fit_column_encoders(
    table: Table, columns: Sequence[str], categorical: Collection[str]
) -> tuple[list[ColumnEncoder], list[str]]:
    """The numbers, as one part, and then a part for each other column; and notes on them."""
    numeric: dict[str, _NumberColumn] = {}
    parts: list[ColumnEncoder] = []
    for name in columns:
        if name in categorical:
            parts.append(_categories(table, name, declared=True))
        elif isinstance(typed := _type_column(table, name), ColumnEncoder):
            parts.append(typed)
        else:
            numeric[name] = typed
    values = {name: column.values for name, column in numeric.items()}
    if numeric:
        parts.insert(0, NumberEncoder.fit(values, [column.unit for column in numeric.values()]))
    return parts, _notes(values, parts)


def _notes(numeric: dict[str, Array], parts: Sequence[ColumnEncoder]) -> list[str]:
    """What was merged, and which numbers may not be quantities."""
    notes = []
    if merged := [quoted(p.column) for p in parts if isinstance(p, CategoryEncoder) and p.merged]:
        notes.append(
            f"Merged categories that differ only in case, spacing or the like in {listing(merged)} "
            "(--categorical keeps them apart)."
        )
    if counts := [quoted(p.column) for p in parts if isinstance(p, DateEncoder) and p.day_counts]:
        notes.append(
            f"Read the numbers in {listing(counts)} as dates, counted in days as by a spreadsheet."
        )
    if codes := [quoted(name) for name, values in numeric.items() if _are_codes(name, values)]:
        notes.append(
            f"Read {listing(codes)} as quantities. For codes such as postcodes, give --categorical."
        )
    filled: dict[str, list[str]] = {}
    for name, values in numeric.items():
        if code := _fill_code(values):
            filled.setdefault(code, []).append(quoted(name))
    return notes + [
        f"{code} is common in {listing(names)}, and far from the other values. If it stands for "
        f"no value, give --missing={code}."
        for code, names in filled.items()
    ]


def _are_codes(name: str, values: Array) -> bool:
    if not _CODE_NAME.search(name):
        return False
    levels = np.unique(values[~np.isnan(values)])
    return len(levels) > 2 and not (levels % 1).any()


def _fill_code(values: Array) -> str | None:
    """A value such as -999 that piles up at one end of the column, away from the rest."""
    for end in (np.nanmin(values), np.nanmax(values)):
        code = f"{end:.10g}"
        if not _FILL_CODE.fullmatch(code) or (values == end).sum() < max(
            3, _FILL_SHARE * len(values)
        ):
            continue
        others = np.unique(values[~np.isnan(values) & (values != end)])
        if len(others) > 2:
            gap, reach = np.abs(others - end).min(), np.ptp(others)
            only_negative = end < 0 <= others[0] and (end < -1 or len(others) > _FEW_NUMBERS)
            if only_negative or gap > reach / 2 + 1:
                return code
    return None


def _type_column(table: Table, name: str) -> _NumberColumn | ColumnEncoder:
    series = table.text(name)
    if name in table.index:
        return DroppedColumn(name, "index", series.null_count())
    if series.null_count() == len(series):
        return DroppedColumn(name, "empty", len(series))
    if series.dtype.is_temporal() or holds_day_counts(table, name):
        return _dates(table, name)
    if not series.dtype.is_numeric() and series.dtype != pl.String:
        return _categories(table, name)
    if series.dtype.is_numeric():
        column = _NumberColumn(numbers(series), CLOCK if name in table.in_seconds else "")
        return _left_out(table, name, column.values) or column
    if (written := _text_numbers(series, table.decimal)) is not None:
        return _left_out(table, name, written.values) or written
    sample = _sample(series)
    share = date_share(sample)
    if share and share + day_count_share(sample, table.decimal) >= _READABLE_SHARE:
        return _dates(table, name)
    return _words(name, series, sample) or _categories(table, name)


def _sample(series: pl.Series) -> pl.Series:
    """Cells with values, from all over the column."""
    sample = series.drop_nulls()
    sample = sample.gather_every(max(1, len(sample) // _SAMPLE_ROWS))
    return sample.filter(~missing_cells(sample))


def _text_numbers(series: pl.Series, decimal: str) -> _NumberColumn | None:
    """The column as numbers, or None if it is not. A column of words is spared the full reading."""
    unit = ""
    if series.head(_SAMPLE_ROWS).cast(pl.Float64, strict=False).has_nulls():
        sample = _sample(series)
        if sample.cast(pl.Float64, strict=False).has_nulls():
            unit = usual_unit(sample, decimal)
            if np.isnan(read_quantities(sample, decimal, unit).values).all():
                return None
    values, remarks = read_quantities(series, decimal, unit)
    exact = values
    if len(limits := remarks.get(LIMIT, ())):
        # Among a few numbers, "<5" and "10+" are categories.
        exact = values.copy()
        exact[limits] = np.nan
        exact = values if len(np.unique(exact[~np.isnan(exact)])) > _FEW_NUMBERS else exact
    return _NumberColumn(values, unit) if _is_numeric(series, exact) else None


def _is_numeric(text: pl.Series, values: Array) -> bool:
    unread = np.isnan(values)
    readable = values[~unread]
    if len(readable) == 0 or _are_padded_codes(text, readable):
        return False
    if not unread.any():
        return True
    words = text.filter(unread)
    infinite = words.cast(pl.Float64, strict=False).is_not_null().to_numpy()
    words = words.filter(~missing_cells(words) & ~infinite)
    share = len(words) / (len(words) + len(readable))
    if share <= _STRAY_SHARE or (len(words) == 1 and len(readable) > 1):
        return True
    # A word or two such as "<LOD" may be common among measurements.
    tolerated = share <= 1 - _READABLE_SHARE or words.n_unique() <= 2
    return tolerated and len(np.unique(readable)) > _FEW_NUMBERS


def _are_padded_codes(text: pl.Series, values: Array) -> bool:
    """Postcodes and the like: 01234 is not a quantity."""
    if np.ptp(values) < 100 or (values != np.floor(values)).any():
        return False
    return bool(text.head(_SAMPLE_ROWS).str.contains(r"^0\d{4,}$").any())


def _left_out(table: Table, name: str, values: Array) -> DroppedColumn | None:
    present = values[~np.isnan(values)]
    missing = len(values) - len(present)
    if len(present) == 0:
        return DroppedColumn(name, "empty", missing)
    if missing == 0 and present.min() == present.max():
        return DroppedColumn(name, "constant", 0)
    # pandas and R write their row labels first, under no name.
    unnamed = name == "Unnamed: 0" or (name == "column_1" and table.header)
    return (
        DroppedColumn(name, "identifier", missing)
        if _numbers_rows(name, present, unnamed)
        else None
    )


def _numbers_rows(name: str, values: Array, row_labels: bool) -> bool:
    """Whole numbers that never repeat may be prices or years, so the name must agree."""
    named = row_labels or _IDENTIFIER_NAME.search(name) is not None
    if not (named or _COUNTER_NAME.search(name)) or len(values) < _LEAST_IDENTIFIER_ROWS:
        return False
    if (values != np.floor(values)).any() or len(np.unique(values)) < 0.9 * len(values):
        return False
    return named or bool(len(values) >= _COUNTING_SHARE * values.max() and values.min() >= 0)


def _dates(table: Table, name: str) -> ColumnEncoder:
    dates = read_dates(table, name)
    absent = np.isnan(dates.days)
    if absent.all():
        return _categories(table, name)
    if not absent.any() and np.ptp(dates.days) == 0:
        return DroppedColumn(name, "constant", 0)
    return DateEncoder.fit(name, dates)


def _words(name: str, series: pl.Series, sample: pl.Series) -> TextEncoder | None:
    distinct = sample.n_unique()
    if distinct <= _MANY_CATEGORIES:
        return None
    least = _LEAST_WORDS if distinct >= _TEXT_DISTINCT_SHARE * len(sample) else _SENTENCE_WORDS
    # Hyphens split an identifier into words, but only text has spaces or a script without them.
    spaced = sample.str.contains(r"\s|\p{Han}|\p{Hiragana}").sum() >= len(sample) / 2
    if not spaced or split_words(sample).list.len().sum() < least * len(sample):
        return None
    words = TextEncoder.fit(name, series)
    return words if words.width else None


def _categories(table: Table, name: str, declared: bool = False) -> ColumnEncoder:
    series = table.text(name)
    exact = declared or isinstance(series.dtype, pl.Categorical | pl.Enum)
    least_rows = int(np.clip(len(series) // _ROWS_A_STEP, *_LEAST_CATEGORY_ROWS))
    part = CategoryEncoder.fit(name, series, table.decimal, 1 if declared else least_rows, exact)
    present = len(series) - part.missing
    if present == 0:
        return DroppedColumn(name, "empty", part.missing)
    if part.width == 0:
        return DroppedColumn(name, "constant", 0)
    if not exact and part.rare_rows > _COMMON_SHARE * present and not _IDENTIFIER_NAME.search(name):
        names = CategoryEncoder.fit(name, without_serials(series), table.decimal, least_rows, False)
        common = present - names.rare_rows >= _COMMON_SHARE * present
        if common and len(names.levels) > 1:
            return replace(names, serials=True)
    all_differ = len(part.levels) == present >= _LEAST_IDENTIFIER_ROWS
    if declared or (not all_differ and part.rare_rows < _IDENTIFIER_SHARE * present):
        return part
    if min(part.missing, present) >= _TELLING_GAPS * len(series):
        return part.presence_only()
    return DroppedColumn(name, "identifier", part.missing)
