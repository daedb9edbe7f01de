"""Finding a date along which the rows follow each other."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.read.dates import date_share, holds_day_counts, read_dates
from riskbound._tables.read.numbers import numbers
from riskbound._tables.table import Table
from riskbound._workflow.sources.dependence.similarity import Similarity, mostly_alike
from riskbound._workflow.sources.dependence.subjects import words

_TIME_NAME = re.compile(
    r"date|time|\b(year|yr|quarter|month|week|day|hour|period|epoch|step|ts?)\b"
)
_BIRTH_NAME = re.compile(r"birth|born|\bdob\b|built|founded")
# Numbers that can only be dates: 2019.5, 201907, 20190731, and Unix seconds or milliseconds.
_CALENDARS = [(1800, 2200), (180001, 220012), (18000101, 22001231), (5e8, 5e9), (5e11, 5e12)]
# Rows are in order if this share of the steps between different times go one way.
_ONE_WAY = 0.9
_FEWEST_TIMES = 5
_READABLE_SHARE = 0.9
_HEAD_ROWS = 50


def find_time(table: Table, columns: Sequence[str], target: str) -> str | None:
    """One of `columns` that orders the rows, or along which they drift in most other columns."""
    similarity = Similarity(table, [*columns, target])
    for name in columns:
        written = _holds_dates(table.text(name)) or holds_day_counts(table, name)
        if not (written or _TIME_NAME.search(words(name))):
            continue
        try:
            times = times_of(table, name)
        except InputError:
            continue
        sizes = np.unique(times, return_counts=True)[1]
        if len(sizes) < _FEWEST_TIMES or sizes.max() > len(times) / 2:
            continue
        dated = written or any(
            low <= times.min() <= times.max() <= high for low, high in _CALENDARS
        )
        certain = dated and not _BIRTH_NAME.search(words(name))
        ordered = abs(direction(times)) >= 2 * _ONE_WAY - 1
        if (certain and ordered) or ((certain or ordered) and _drifts(similarity, name, times)):
            return name
    return None


def direction(times: Array) -> float:
    """From 1 if the times only rise, to -1 if they only fall."""
    steps = np.sign(np.diff(times))
    return float(steps.sum() / max(1, np.count_nonzero(steps)))


def times_of(table: Table, name: str) -> Array:
    """Numbers that sort the rows. A row with no time takes that of the row before it."""
    series = table.text(name)
    times = read_dates(table, name).days if _holds_dates(series) else numbers(series, table.decimal)
    if np.mean(~np.isnan(times)) < _READABLE_SHARE:
        raise InputError(f"Column {name!r} has too few dates to order the rows by.")
    known = pl.Series(times, nan_to_null=True)
    return known.forward_fill().backward_fill().to_numpy()


def _holds_dates(series: pl.Series) -> bool:
    if series.dtype != pl.String:
        return isinstance(series.dtype, pl.Date | pl.Datetime)
    head = series.head(_HEAD_ROWS).drop_nulls()
    # Most columns of a text file are plain numbers, which need no pattern to rule out.
    plain = head.cast(pl.Float64, strict=False).null_count() == 0
    return not plain and date_share(head) > 0.5


def _drifts(similarity: Similarity, name: str, times: Array) -> bool:
    """Whether rows that are neighbours in time are more alike than others."""
    order = np.argsort(times, kind="stable")
    strangers = np.random.default_rng(0).permutation(order)
    pairs, controls = (np.array([rows[:-1], rows[1:]]) for rows in (order, strangers))
    return mostly_alike(similarity.ratios(pairs, controls, name))
