"""Deciding from the training rows what each column is: number, date, category, text or id."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.cells import no_value, numbers
from riskbound._tables.dates import date_share, read_dates
from riskbound._tables.parts.base import Part
from riskbound._tables.parts.categories import Categories
from riskbound._tables.parts.dates import Dates
from riskbound._tables.parts.left_out import LeftOut
from riskbound._tables.parts.numbers import Numbers
from riskbound._tables.parts.words import Words, split_words
from riskbound._tables.table import Table

_SAMPLE_ROWS = 1_000
# With this share of its cells readable, a column is numbers or dates with some bad cells.
_READABLE_SHARE = 0.9
# Up to this many different numbers beside a recurring word, as in 0, 1, 2, 3+, are categories.
_FEW_NUMBERS = 10
_STRAY_SHARE = 0.02
# Text has several words a cell, and mostly differs from row to row.
_LEAST_WORDS = 3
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


def fit_parts(table: Table, columns: Sequence[str], categorical: Collection[str]) -> list[Part]:
    """The numbers, as one part, and then a part for each other column."""
    numeric: dict[str, Array] = {}
    parts: list[Part] = []
    for name in columns:
        if name in categorical:
            typed: Array | Part = _categories(table.text(name), table.decimal, declared=True)
        else:
            typed = _type_column(table, name)
        if isinstance(typed, Part):
            parts.append(typed)
        else:
            numeric[name] = typed
    return [Numbers.fit(numeric), *parts] if numeric else parts


def _type_column(table: Table, name: str) -> Array | Part:
    series = table.text(name)
    if series.null_count() == len(series):
        return LeftOut(name, "empty", len(series))
    if series.dtype.is_temporal():
        return _dates(table, name)
    if not series.dtype.is_numeric() and series.dtype != pl.String:
        return _categories(series, table.decimal)
    if series.dtype.is_numeric() or _may_be_numbers(series, table.decimal):
        values = numbers(series, table.decimal)
        if series.dtype.is_numeric() or _is_numeric(series, values):
            return _left_out(name, values) or values
    sample = _sample(series)
    if date_share(sample) >= _READABLE_SHARE:
        return _dates(table, name)
    return _words(series, sample) or _categories(series, table.decimal)


def _sample(series: pl.Series) -> pl.Series:
    """Cells with values, from all over the column."""
    sample = series.drop_nulls()
    sample = sample.gather_every(max(1, len(sample) // _SAMPLE_ROWS))
    return sample.filter(~no_value(sample))


def _may_be_numbers(series: pl.Series, decimal: str) -> bool:
    """Spare a long column of words the full reading."""
    if series.head(_SAMPLE_ROWS).cast(pl.Float64, strict=False).null_count() == 0:
        return True
    sample = _sample(series)
    return len(sample) == 0 or not np.isnan(numbers(sample, decimal)).all()


def _is_numeric(text: pl.Series, values: Array) -> bool:
    unread = np.isnan(values)
    readable = values[~unread]
    if len(readable) == 0 or _are_padded_codes(text, readable):
        return False
    if not unread.any():
        return True
    words = text.filter(unread)
    infinite = words.cast(pl.Float64, strict=False).is_not_null().to_numpy()
    words = words.filter(~no_value(words) & ~infinite)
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


def _left_out(name: str, values: Array) -> LeftOut | None:
    present = values[~np.isnan(values)]
    missing = len(values) - len(present)
    if len(present) == 0:
        return LeftOut(name, "empty", missing)
    if missing == 0 and present.min() == present.max():
        return LeftOut(name, "constant", 0)
    return LeftOut(name, "identifier", missing) if _numbers_rows(name, present) else None


def _numbers_rows(name: str, values: Array) -> bool:
    """Whole numbers that never repeat may be prices or years, so the name must agree."""
    named = _IDENTIFIER_NAME.search(name) is not None
    if not (named or _COUNTER_NAME.search(name)) or len(values) < _LEAST_IDENTIFIER_ROWS:
        return False
    if (values != np.floor(values)).any() or len(np.unique(values)) < 0.9 * len(values):
        return False
    return named or bool(len(values) >= _COUNTING_SHARE * values.max() and values.min() >= 0)


def _dates(table: Table, name: str) -> Part:
    dates = read_dates(table, name)
    absent = np.isnan(dates.days)
    if absent.all():
        return _categories(table.text(name), table.decimal)
    if not absent.any() and np.ptp(dates.days) == 0:
        return LeftOut(name, "constant", 0)
    return Dates.fit(name, dates)


def _words(series: pl.Series, sample: pl.Series) -> Words | None:
    distinct = sample.n_unique()
    if distinct <= _MANY_CATEGORIES or distinct < _TEXT_DISTINCT_SHARE * len(sample):
        return None
    # Hyphens split an identifier into words, but only text has spaces or a script without them.
    spaced = sample.str.contains(r"\s|\p{Han}|\p{Hiragana}").sum() >= len(sample) / 2
    if not spaced or split_words(sample).list.len().sum() < _LEAST_WORDS * len(sample):
        return None
    words = Words.fit(series)
    return words if words.width else None


def _categories(series: pl.Series, decimal: str, declared: bool = False) -> Part:
    least_rows = int(np.clip(len(series) // _ROWS_A_STEP, *_LEAST_CATEGORY_ROWS))
    part = Categories.fit(series, decimal, 1 if declared else least_rows)
    present = len(series) - part.missing
    if present == 0:
        return LeftOut(series.name, "empty", part.missing)
    if part.width == 0:
        return LeftOut(series.name, "constant", 0)
    all_differ = len(part.levels) + part.rare_rows == present >= _LEAST_IDENTIFIER_ROWS
    all_differ &= len(part.levels) in (0, present)
    if declared or (not all_differ and part.rare_rows < _IDENTIFIER_SHARE * present):
        return part
    if min(part.missing, present) >= _TELLING_GAPS * len(series):
        return part.presence_only()
    return LeftOut(series.name, "identifier", part.missing)
