"""The columns that steer a fit: the target, weights, groups and time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array
from riskbound._tables.cells import (
    MISSING_VALUES,
    TRUTH,
    as_text,
    case_matters,
    key,
    missing_keys,
    no_value,
    numbers,
    quoted,
)
from riskbound._tables.dates import read_dates
from riskbound._tables.distinct import distinct
from riskbound._tables.limits import MAX_CLASSES
from riskbound._tables.state import from_fields, require
from riskbound._tables.table import Table

MOST_NUMERIC_CLASSES = 20
# A column this numeric is a measurement with bad cells, not hundreds of classes.
_NUMERIC_SHARE = 0.9


def infer_task(series: pl.Series) -> str:
    """Text, or whole numbers with at most 20 values, are classes."""
    if not (series.dtype.is_numeric() or series.dtype == pl.String):
        return "classification"
    values = numbers(series)[~missing_rows(series)]
    readable = values[~np.isnan(values)]
    levels = np.unique(readable)
    many = len(levels) > MOST_NUMERIC_CLASSES
    if len(readable) < len(values) and series.dtype == pl.String:
        numeric = many and len(readable) >= _NUMERIC_SHARE * len(values)
    else:
        numeric = many or bool((levels != np.floor(levels)).any())
    return "regression" if numeric else "classification"


def missing_rows(series: pl.Series, classes: "ClassNames | None" = None) -> Array:
    """Which rows have no target. A name among `classes`, such as NA, is never missing."""
    if series.dtype.is_numeric():
        return no_value(series)
    text = as_text(series)
    if classes is None:
        blank = no_value(text)
        others = text.filter(~blank)
        if not blank.any() or (len(others) and _holds_numbers(others)):
            return blank
    examples, positions = distinct(text)
    spellings = text[examples].to_list()
    if classes is None:
        words = missing_keys([spelling for spelling in spellings if spelling is not None])
    else:
        numeric = not any(isinstance(name, str) for name in classes.names)
        words = MISSING_VALUES if numeric else missing_keys([])
        words -= {key(name) for name in classes.names}
    absent = [spelling is None or key(spelling) in words for spelling in spellings]
    return np.array(absent, dtype=bool)[positions]


def _holds_numbers(text: pl.Series) -> bool:
    return bool(np.isfinite(numbers(text)).mean() >= _NUMERIC_SHARE)


def target_numbers(table: Table, name: str) -> Array:
    """A column that must be all numbers: a regression target, or weights."""
    values = numbers(table.text(name), table.decimal).copy()
    _refuse_gaps(table, name, np.isnan(values), "a finite number")
    return values


def time_order(table: Table, name: str) -> Array:
    """Numbers that sort the rows by a column of numbers or dates."""
    series = table.text(name)
    values = np.full(len(table), np.nan)
    if not series.dtype.is_temporal():
        values = numbers(series, table.decimal)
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


def group_codes(table: Table, name: str) -> Array:
    """Each row's group as a number from 0."""
    return np.unique(group_keys(table, name), return_inverse=True)[1]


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
    """Each row's class, -1 if it is unknown or missing, and notes on loose matches."""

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
        """Find the classes, each under its commonest spelling."""
        present = series.filter(~missing_rows(series)).alias("label")
        counts = present.value_counts(name="count")
        if len(counts) > 10 * MAX_CLASSES:
            raise _too_many(series.name, len(counts))
        spellings = [label for label, _ in sorted(counts.rows(), key=lambda r: (-r[1], str(r[0])))]
        if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
            spellings = _merged([str(spelling) for spelling in spellings])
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
        answers = {label: self._match(label) for label in sorted(text.drop_nulls())}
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
        if (code := self._match(str(label))) < 0:
            raise InputError(
                f"{option}: there is no class {quoted(label)}. "
                f"The classes are {listing(map(quoted, self.names))}."
            )
        return code

    def to_json(self) -> list[str | int | float | bool]:
        """The names, for the model file."""
        return list(self.names)

    @classmethod
    def from_json(cls, state: Any) -> "ClassNames":
        """The inverse of `to_json`; raises InputError if the state is not one that it wrote."""
        return from_fields(cls, {"names": state}, {})

    def _match(self, label: str) -> int:
        for known, spelling in zip(self._lookups, _ever_looser(label), strict=True):
            if spelling in known:
                return known[spelling]
        return -1

    @cached_property
    def _lookups(self) -> list[dict[str, int]]:
        """For each degree of looseness, the spellings that point to exactly one class."""
        lookups = []
        for spellings in zip(*(_ever_looser(str(name)) for name in self.names), strict=True):
            known: dict[str, int] = {}
            for code, spelling in enumerate(spellings):
                known[spelling] = -1 if spelling in known else code
            lookups.append(known)
        return lookups or [{} for _ in _ever_looser("")]


def _ever_looser(label: str) -> list[str]:
    folded = key(label)
    return [label, key(label, keep_case=True), folded, TRUTH.get(folded, folded)]


def _plainly_same(label: str, name: Any) -> bool:
    if isinstance(name, bool):
        return label.lower() == str(name).lower()
    return label == str(name) or (not isinstance(name, str) and label.lstrip("+") == key(name))


def _merged(spellings: Sequence[str]) -> list[str]:
    """The first spelling of each class."""
    keep_case = case_matters(spellings)
    classes: dict[str, str] = {}
    for spelling in spellings:
        classes.setdefault(key(spelling, keep_case=keep_case), spelling)
    return list(classes.values())


def _too_many(name: str, count: int) -> InputError:
    return InputError(
        f"The target {quoted(name)} has {count:,} different values; the limit is "
        f"{MAX_CLASSES:,} classes. Check --target, or for numbers give --task regression."
    )
