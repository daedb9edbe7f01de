"""Dates and times as people write them, read as days since 1970 in UTC."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.cells import as_text, quoted
from riskbound._tables.table import Table

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ENDINGS = "uary|ruary|ch|il|e|y|ust|t|tember|ober|ember"
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})(?:{_ENDINGS})?\.?"
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?"
    r"(?P<half>am|pm)? ?(?:z|utc|gmt)?(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
# The only form whose day and month can be confused. With dots the day always comes first.
_EITHER_ORDER = rf"(?P<day>\d\d?)[/-](?P<month>\d\d?)[/-]{_YEAR}"
_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    _EITHER_ORDER,
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
    rf"{_WEEKDAY}{_DAY}\.?[ -]?{_NAME},?[ -]?{_YEAR}",
    rf"{_WEEKDAY}{_NAME} {_DAY},? {_YEAR}",
    # A month or a quarter stands for its first day.
    rf"{_RECENT_YEAR}(?:[-/]|-?m)(?P<month>0?[1-9]|1[0-2])(?P<day>)",
    rf"(?P<month>0?[1-9]|1[0-2])[-/]{_RECENT_YEAR}(?P<day>)",
    rf"{_NAME},?[ /-]?(?P<year>\d{{4}})(?P<day>)",
    rf"{_NAME}(?:[/-]| ?')(?P<year>\d\d)(?P<day>)",
    rf"{_RECENT_YEAR}[ /-]{_NAME}(?P<day>)",
    rf"{_RECENT_YEAR}[ ./-]?(?P<month>q[1-4])(?P<day>)",
    rf"(?P<month>q[1-4]|[1-4]q)[ ./-]?{_RECENT_YEAR}(?P<day>)",
    r"(?P<month>q[1-4]|[1-4]q)(?:[ /-]|\b ?')(?P<year>\d\d)(?P<day>)",
)
_MONTH_NUMBERS = {name: str(i + 1) for i, name in enumerate(_MONTHS)} | {
    form.format(quarter + 1): str(3 * quarter + 1)
    for quarter in range(4)
    for form in ("q{}", "{}q")
}
_CENTURY_PIVOT = 69  # As in POSIX: 68 is 2068 and 69 is 1969.
_LEAST_MONTHS = 4
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True)
class ReadDates:
    """Days since 1970, NaN for cells that are no date, and the order that the cells showed."""

    days: Array
    day_first: bool | None = None


def date_share(series: pl.Series) -> float:
    """The share of these text cells that have the form of a date."""
    pattern = "|".join(form.replace("?P<", f"?P<f{i}") for i, form in enumerate(_FORMS))
    matches = series.str.strip_chars().str.to_lowercase().str.contains(f"^(?:{pattern}){_TIME}$")
    return int(matches.sum()) / max(1, len(series))


def read_dates(table: Table, name: str, day_first: bool | None = None) -> ReadDates:
    """Read a column. `day_first` settles 01/02/2024 if no other cell of the column does."""
    series = table.text(name)
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        microseconds = series.dt.epoch("us").cast(pl.Float64).to_numpy()
        return ReadDates(microseconds / 1e6 / _SECONDS_A_DAY)
    text = as_text(series).str.strip_chars().str.to_lowercase().str.replace_all(r"\s+", " ")
    days = np.full(len(text), np.nan)
    rows = np.flatnonzero(text.is_not_null().to_numpy())
    order = None
    for form in _FORMS:
        if len(rows) == 0:
            break
        groups = text.gather(rows).str.extract_groups(f"^{form}{_TIME}$").struct.unnest()
        matched = groups["year"].is_not_null().to_numpy()
        if not matched.any():
            continue
        parts = _as_numbers(groups.filter(matched))
        if form == _EITHER_ORDER:
            order = _day_comes_first(parts, table.take(rows[matched]), name, day_first)
            if order is False:
                parts["day"], parts["month"] = parts["month"], parts["day"]
        days[rows[matched]] = _days(parts)
        rows = rows[~matched]
    return ReadDates(days, order)


def _as_numbers(groups: pl.DataFrame) -> dict[str, Array]:
    sign = pl.when(pl.col("zone").str.starts_with("-")).then(-1).otherwise(1)
    numeric = groups.with_columns(
        pl.col("month").replace(_MONTH_NUMBERS),
        pl.col("day").replace("", "1"),
        pl.col("half").replace({"am": "-1", "pm": "1"}),
        sign.alias("zone_sign"),
    ).select(pl.all().cast(pl.Float64, strict=False).fill_null(0))
    return {series.name: series.to_numpy() for series in numeric}


def _day_comes_first(
    parts: dict[str, Array], table: Table, name: str, usual: bool | None
) -> bool | None:
    first, second = parts["day"], parts["month"]
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)

    def cell(rows: Array) -> str:
        row = int(np.argmax(rows))
        return f"{table.where(row)}, column {quoted(name)}: {quoted(table.text(name)[row])}"

    remedy = "Write the dates as year-month-day, or leave the column out with --drop."
    if day_first.any() and month_first.any():
        raise InputError(
            f"{cell(day_first)} has the day first, but {cell(month_first)} has the month first. "
            f"{remedy}"
        )
    if day_first.any() or month_first.any():
        return bool(day_first.any())
    # Monthly data is dated on the first; the other reading is a few days of each January.
    if usual is None and np.ptp(parts["year"]) > 0:
        for day, month, order in ((first, second, True), (second, first, False)):
            if (day == 1).all() and len(np.unique(month)) >= _LEAST_MONTHS:
                return order
    if usual is None and (unclear := (first != second) & (first <= 12)).any():
        raise InputError(
            f"{cell(unclear)} may have the day or the month first, and no other date settles it. "
            f"{remedy}"
        )
    return usual


def _days(parts: dict[str, Array]) -> Array:
    year, month, day, hour = parts["year"], parts["month"], parts["day"], parts["hour"]
    year = year + np.select([year < _CENTURY_PIVOT, year < 100], [2000, 1900], 0)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = ((months + step).astype("datetime64[D]").astype(np.int64) for step in (0, 1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    valid &= (hour <= 24) & (parts["minute"] < 60) & (parts["second"] < 61)
    hour = np.where(parts["half"] == 0, hour, hour % 12 + 12 * (parts["half"] > 0))
    minutes = (hour - parts["zone"]) * 60 + parts["minute"]
    minutes -= parts["zone_sign"] * parts["zone_minute"]
    seconds = (start + day - 1) * _SECONDS_A_DAY + minutes * 60 + parts["second"]
    return np.where(valid, seconds / _SECONDS_A_DAY, np.nan)
