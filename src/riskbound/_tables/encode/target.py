"""The columns that are no features: the target, weights, groups and time."""

import re
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array
from riskbound._tables.distinct import distinct
from riskbound._tables.limits import MAX_CLASSES
from riskbound._tables.read.dates import read_dates
from riskbound._tables.read.numbers import MISSING_VALUES, as_text, missing_cells, numbers
from riskbound._tables.read.spellings import (
    IGNORING_CASE,
    MISSING_WORDS,
    NA,
    NO_MATCH,
    TRUTH,
    Matcher,
    is_missing,
    is_yes_no,
    key,
    merge_untidy,
)
from riskbound._tables.read.units import numbers_of_one_unit
from riskbound._tables.state import require
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted

MOST_NUMERIC_CLASSES = 20
# A column this numeric is a measurement with bad cells, not hundreds of classes.
_NUMERIC_SHARE = 0.9
# This many whole numbers may be a count, and with this many their frequencies can show it.
_FEWEST_COUNTS = 5
_TELLING_COUNTS = 8
_COUNT_NAME = re.compile(
    r"(^|[\W_])(counts?|cnt)([\W_]|$)|^(n|nb|num|number)[ _.]\w", re.IGNORECASE
)


def target_task(table: Table, name: str) -> str:
    """As `infer_task`, allowing for what the table declares, and for numbers with a unit."""
    if name in table.categorical:
        return "classification"
    task, cells = infer_task(table.column(name)), table.text(name)
    if task == "classification" and cells.dtype == pl.String:
        cells = cells.filter(~missing_cells(cells))
        if cells.n_unique() > MOST_NUMERIC_CLASSES and np.isnan(numbers(cells[:1], table.decimal)):
            return "regression" if _holds_numbers(cells, table.decimal) else task
    return task


def infer_task(series: pl.Series) -> str:
    """Text, codes such as 007, or up to 20 whole numbers that are no count, are classes."""
    if not (series.dtype.is_numeric() or series.dtype == pl.String):
        return "classification"
    series = series.filter(~missing_rows(series))
    values = numbers(series)
    readable = values[~np.isnan(values)]
    levels, rows = np.unique(readable, return_counts=True)
    many = len(levels) > MOST_NUMERIC_CLASSES
    if len(readable) < len(values) and series.dtype == pl.String:
        numeric = many and len(readable) >= _NUMERIC_SHARE * len(values)
    elif (levels != np.floor(levels)).any():
        numeric = True
    elif series.dtype == pl.String and series.str.contains(r"^0\d+$").any():
        numeric = len(levels) > min(MAX_CLASSES, max(MOST_NUMERIC_CLASSES, len(values) / 2))
    else:
        numeric = many or _is_count(series.name, levels, rows)
    return "regression" if numeric else "classification"


def _is_count(name: str, levels: Array, rows: Array) -> bool:
    """Whether it is named as one, or its frequencies rise from 0 to one peak and then tail off."""
    if len(levels) < _FEWEST_COUNTS or levels[0] < 0:
        return False
    if _COUNT_NAME.search(name):
        return True
    if len(levels) < _TELLING_COUNTS or levels[:3].tolist() != [0, 1, 2]:
        return False
    peak = int(rows.argmax())
    towards_peak = np.diff(rows) * np.where(np.arange(len(rows) - 1) < peak, 1, -1)
    noise = 2 * np.sqrt(rows[1:] + rows[:-1])
    # Codes are often numbered by frequency, so the commonest must clearly not be 0.
    rises = rows[peak] - rows[0] > np.sqrt(rows[peak] + rows[0])
    return bool(rises and (towards_peak > -noise).all() and rows[-2:].max() < rows[peak] / 8)


def label_notes(table: Table, name: str, classes: "ClassNames") -> list[str]:
    """What the user should know of how the training rows' labels became `classes`."""
    notes = list(classes.encode(table.column(name)).notes)
    if name in table.categorical or isinstance(table.text(name).dtype, pl.Categorical | pl.Enum):
        return notes
    notes += [
        f"Kept {quoted(label)} as a class. If it stands for no value, give --missing {label}."
        for label in classes.names
        if label in NA
    ]
    if len(classes) >= _FEWEST_COUNTS and not any(isinstance(n, str) for n in classes.names):
        notes.append(
            f"Read the {len(classes)} numbers in {quoted(name)} as classes. If they are counts or "
            "scores, give --task regression."
        )
    return notes


def missing_rows(series: pl.Series, classes: "ClassNames | None" = None) -> Array:
    """Which rows have no target. A declared category, or one of `classes`, is never missing."""
    if series.dtype.is_numeric():
        return missing_cells(series)
    text = as_text(series)
    if classes is None and isinstance(series.dtype, pl.Categorical | pl.Enum):
        return (text == "").fill_null(True).to_numpy()
    if classes is None:
        blank = missing_cells(text)
        others = text.filter(~blank)
        if not blank.any() or (len(others) and _holds_numbers(others)):
            return blank
    examples, positions = distinct(text)
    spellings = [spelling or "" for spelling in text[examples].to_list()]
    if classes is None:
        present = [label for label in spellings if not is_missing(label)]
        words = [label for label in present if label.strip() not in NA]
        # Among other words NA may be a place, and a row is not dropped on a guess.
        labels = set(words if not words or is_yes_no(words) else present)
        absent = [label not in labels for label in spellings]
    else:
        numeric = not any(isinstance(name, str) for name in classes.names)
        blanks = MISSING_VALUES if numeric else MISSING_WORDS
        absent = [
            key(label) in blanks
            and label not in classes.names
            and (is_missing(label) or classes.match(label) == NO_MATCH)
            for label in spellings
        ]
    return np.array(absent, dtype=bool)[positions]


def _holds_numbers(text: pl.Series, decimal: str = ".") -> bool:
    return bool(np.isfinite(numbers_of_one_unit(text, decimal)).mean() >= _NUMERIC_SHARE)


def target_numbers(table: Table, name: str) -> Array:
    """A column that must be all numbers: a regression target, or weights."""
    values = numbers_of_one_unit(table.text(name), table.decimal).copy()
    _refuse_gaps(table, name, np.isnan(values), "a finite number")
    return values


def time_order(table: Table, name: str) -> Array:
    """Numbers that sort the rows by a column of numbers or dates."""
    series = table.text(name)
    values = np.full(len(table), np.nan)
    if not series.dtype.is_temporal():
        values = numbers_of_one_unit(series, table.decimal)
    if 2 * np.isnan(values).sum() > len(values):
        values = read_dates(table, name).days
    _refuse_gaps(table, name, np.isnan(values), "a date or a number")
    return values


def group_keys(table: Table, name: str) -> Array:
    """A uint64 for each row's group, the same in every batch: "P1" and "p1" are one subject."""
    examples, positions = distinct(cells := table.text(name))
    text = as_text(cells[examples]).str.strip_chars().replace("", None)
    _refuse_gaps(table, name, text.is_null().to_numpy()[positions], "a group")
    digests = b"".join(
        blake2b(key(spelling, table.decimal).encode(), digest_size=8).digest() for spelling in text
    )
    return np.frombuffer(digests, dtype="<u8")[positions]


def _refuse_gaps(table: Table, name: str, bad: Array, wanted: str) -> None:
    if not bad.any():
        return
    row = int(np.argmax(bad))
    cell = table.text(name)[row]
    found = "the cell is empty" if cell is None else f"found {quoted(cell)}"
    more = f" ({bad.sum():,} rows are like this)" if bad.sum() > 1 else ""
    raise InputError(
        f"{table.where(row)}, column {quoted(name)}: expected {wanted}, but {found}{more}. "
        "Correct or remove the row."
    )


class ClassCodes(NamedTuple):
    """Class indices of shape (n_rows,), -1 if unknown or missing, and notes on loose matches."""

    codes: Array
    notes: tuple[str, ...]


@dataclass(frozen=True)
class ClassNames:
    """The classes in sorted order, as the user wrote them."""

    names: tuple[str | int | float | bool, ...]

    def __post_init__(self) -> None:
        require(len(set(self.names)) == len(self.names), "a class is named twice")

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def fit(cls, series: pl.Series) -> "ClassNames":
        """Find the classes, each under its commonest spelling. Declared ones are never merged."""
        present = series.filter(~missing_rows(series)).alias("label")
        counts = present.value_counts(name="count")
        if len(counts) > 10 * MAX_CLASSES:
            raise _too_many(series.name, len(counts))
        rows = dict(sorted(counts.rows(), key=lambda row: (-row[1], str(row[0]))))
        if series.dtype.is_temporal():
            rows = {str(label): count for label, count in rows.items()}
        spellings = list(set(merge_untidy(rows).values()) if series.dtype == pl.String else rows)
        if len(spellings) > MAX_CLASSES:
            raise _too_many(series.name, len(spellings))
        if series.dtype.is_float() and not np.isfinite(spellings).all():
            raise InputError(f"The target {quoted(series.name)} holds an infinite value.")
        return cls(tuple(sorted(spellings)))

    def encode(self, series: pl.Series) -> ClassCodes:
        """Match labels to the classes, allowing for other spellings."""
        examples, positions = distinct(series)
        cells = series[examples]
        text = as_text(cells.cast(pl.Float64) if cells.dtype.is_float() else cells)
        answers = {label: self.match(label) for label in sorted(text.drop_nulls())}
        loose = [
            f"{quoted(label)} as {quoted(self.names[code])}"
            for label, code in answers.items()
            if code >= 0 and not _plainly_same(label, self.names[code])
        ]
        notes = (f"Read the label{'s' * (len(loose) > 1)} {listing(loose)}.",) if loose else ()
        return ClassCodes(
            np.array([answers.get(label, -1) for label in text], int)[positions], notes
        )

    def find(self, label: Any, option: str = "--positive") -> int:
        """The position of the class that the user named."""
        if (code := self.match(str(label))) < 0:
            raise InputError(
                f"{option}: there is no class {quoted(label)}. "
                f"The classes are {listing(map(quoted, self.names))}."
            )
        return code

    def match(self, label: str) -> int:
        """The position of the only class that the label can be a spelling of, or NO_MATCH."""
        return self._matcher.find(label)

    @cached_property
    def _matcher(self) -> Matcher:
        forms = (*IGNORING_CASE, key, lambda label: TRUTH.get(key(label), key(label)))
        return Matcher([str(name) for name in self.names], forms)


def _plainly_same(label: str, name: Any) -> bool:
    if isinstance(name, bool):
        return label.lower() == str(name).lower()
    return label == str(name) or (not isinstance(name, str) and label.lstrip("+") == key(name))


def _too_many(name: str, count: int) -> InputError:
    return InputError(
        f"The target {quoted(name)} has {count:,} different values; the limit is "
        f"{MAX_CLASSES:,} classes. Check --target, or for numbers give --task regression."
    )
