"""Numbers with more written beside them: a unit, a currency, a limit (<50), or a clock's colons."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.read.numbers import as_text, native_numbers, numbers

#: Times of day and durations, in seconds. Under LAP, 59:30 is minutes and seconds.
CLOCK, LAP = "h:mm:ss", "m:ss"
LIMIT = "a limit such as <50, read as that number"

_DAY = 86_400
_SIZES: dict[str, dict[str, float]] = {
    "mass": {"mg": 1e-3, "g": 1, "kg": 1e3, "oz": 28.349523125, "lb lbs": 453.59237},
    "length": {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048}
    | {"mi mile": 1609.344},
    "volume": {"ml cc": 1e-3, "cl": 0.01, "l": 1},
    "time": {"ms": 1e-3, f"s sec second {CLOCK} {LAP}": 1, "min minute": 60, "h hr hrs hour": 3600}
    | {"d day": _DAY, "week": 7 * _DAY, "month": 30.4375 * _DAY, "yr yrs year": 365.25 * _DAY},
}
_UNITS = {
    name: (dimension, size)
    for dimension, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
}
_CURRENCY = (
    r"[A-Z]{0,3}\p{Sc}|Rs\.?|Rp|RM|kr\.?|zł|Kč|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|BRL|MXN"
    r"|RUB|KRW|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|ZAR|SGD|HKD|TWD|THB|IDR|MYR|PHP|VND|AED|SAR|ILS|NGN"
    r"|KES|EGP|PKR|BDT|ARS|CLP|COP|UAH"
)
# Besides those that convert, these are known to be units wherever they stand.
_OTHER_UNITS = r"%|°[CF]?|.+/.+|[kMm]?(?:Wh?|Hz|Pa|V)|[kKMG]B|k?cal|mmHg|bpm|mph|ppm|[ck]?m[23]"
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "bn": 1e9, "million": 1e6, "billion": 1e9}
_MULTIPLES_OF_MONEY = _MULTIPLES | {"m": 1e6, "b": 1e9, "B": 1e9}
_QUANTITY = (
    rf"^(?P<limit>(?:[<>]=?|[≤≥]) ?)?(?P<sign>[-+(\u2212\u2013]?)(?P<before>{_CURRENCY})? ?"
    r"(?P<number>[-+(\u2212\u2013]?[\d.,' \u2019]*\d\.?(?:[eE][+-]?\d+)?[)-]?)(?P<plus>\+)? ?"
    r"(?P<after>\"|(?:sq\. )?[\p{L}\p{Sc}°%‰/][\p{L}\p{Sc}°/.]{0,11}[23]?"
    r"(?:/\p{L}+[23]?| [A-Za-z]{1,6}\.?)?)?"
    r"(?P<close>[)-]?)$"
)
_COLONS = (
    r"^(?P<sign>-)?(?:(?P<d>\d+) days?,? \+?)?(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d))?"
    r"(?:[.,](?P<fraction>\d+))? ?(?:(?P<half>[ap])\.?m\.?)?$"
)
# As in 1h 30m, or ISO 8601's PT1H30M.
_LETTERS = (
    r"^(?P<sign>-)?p?(?:(?P<d>\d+)d ?)?t?(?:(?P<h>[\d.]+) ?hr? ?)?(?:(?P<m>[\d.]+) ?m(?:in)? ?)?"
    r"(?:(?P<s>[\d.]+) ?s)?$"
)
_SURELY_A_CLOCK = r"\d:\d\d|^-?p\d*d?t\d|\d ?(?:d|hr?|m|min) ?\d+ ?[hms]"
_LEAST_CLOCK_SHARE = 0.1
# Beyond this many in one column, they are the ends of codes, and their cells are no numbers.
_MOST_UNITS = 12


class Quantities(NamedTuple):
    """A value for each row, NaN if it has none, and the rows that each remark is about."""

    values: Array
    remarks: dict[str, Array]


class _Written(NamedTuple):
    """Each cell's number, its unit or "", and whether it is a limit; all of shape (n,)."""

    values: Array
    units: Array
    limits: Array


def is_unit(text: str) -> bool:
    """Whether the text is a well-known unit or currency."""
    return _spelled(text) in _UNITS or _matches(text, f"{_OTHER_UNITS}|{_CURRENCY}")


def without_units(text: pl.Series) -> pl.Series:
    """Just the number of each cell, or null if it has none."""
    return _cleaned(text).str.extract_groups(_QUANTITY).struct.field("number")


def usual_unit(sample: pl.Series, decimal: str) -> str:
    """The unit that most of these text cells are written in, or ""."""
    text = _cleaned(sample).str.to_lowercase()
    if not text.str.contains("[0-9]").any():
        return ""
    if text.str.contains(_SURELY_A_CLOCK).sum() > _LEAST_CLOCK_SHARE * len(text):
        # Beside 1:02:03, it takes a number that is no hour to show that 59:30 is minutes.
        hours = text.str.contains(r"^\d:\d\d:\d\d").any()
        return LAP if hours and text.str.contains(r"^(2[5-9]|[3-5]\d):\d\d$").any() else CLOCK
    written = _split(sample, decimal)
    units = Counter(written.units[np.abs(written.values) > 0].tolist())
    bare = units.pop("", 0)
    return max(units, key=units.__getitem__) if units.total() > bare else ""


def read_quantities(series: pl.Series, decimal: str, unit: str, typical: float = 0.0) -> Quantities:
    """A column in `unit`. A `typical` value tells whether a bare 12.4 is 12.4% or 1240%."""
    if series.dtype == pl.String and decimal == "." and not unit:
        plain = series.cast(pl.Float64, strict=False)
        series = plain if plain.null_count() == series.null_count() else series
    values, complete = native_numbers(series, decimal)
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        if unit not in ("%", CLOCK, LAP):
            return Quantities(values, {})
        rows = np.arange(len(series))
        written = _Written(values.astype(float), np.full(len(rows), ""), np.zeros(len(rows), bool))
    else:
        text = as_text(series)
        percent = text.str.ends_with("%").fill_null(False)
        if not unit and complete and not percent.any():
            return Quantities(values, {})
        rows = np.flatnonzero(np.isnan(values) | percent.to_numpy() | bool(unit))
        rows = rows[
            text.gather(rows).str.contains("[0-9\uff10-\uff19]").fill_null(False).to_numpy()
        ]
        if len(rows) == 0:
            return Quantities(values, {})
        written = _split(text.gather(rows), decimal)
        if _dimension(unit) == "time":
            written = _with_clocks(written, text.gather(rows), unit)
    values = values.astype(np.float64)
    values[rows] = np.nan
    remarks: dict[str, Array] = {}
    found = ~np.isnan(written.values)
    own = written.values[found & (written.units == unit)] if unit else values
    names, counts = np.unique(written.units[found], return_counts=True)
    for name in names[np.argsort(-counts, kind="stable")[:_MOST_UNITS]].tolist():
        cells = found & (written.units == name)
        given = written.values[cells]
        factor, remark = _conversion(name, unit, given, typical or _median_size(own))
        if not unit and _dimension(name) and 2 * len(given) < len(values) - series.null_count():
            continue  # Among bare numbers, 1.2m is as likely to be millions as metres.
        values[rows[cells]] = given * factor
        if remark and (name or given.any()):
            remarks[remark] = np.union1d(remarks.get(remark, rows[:0]), rows[cells])
    remarks[LIMIT] = rows[written.limits & ~np.isnan(values[rows])]
    return Quantities(numbers(pl.Series(values)), remarks)


def from_seconds(seconds: Array, unit: str) -> Array:
    """Durations in `unit`, if that is a unit of time."""
    return seconds / _UNITS[unit][1] if _dimension(unit) == "time" else seconds


def numbers_of_one_unit(series: pl.Series, decimal: str) -> Array:
    """As `numbers`, but cells that have the column's usual unit are read too, unconverted."""
    values = numbers(series, decimal)
    if series.dtype != pl.String or not len(rows := np.flatnonzero(np.isnan(values))):
        return values
    unit = usual_unit(series.drop_nulls().head(1_000), decimal)
    written = _split(series.gather(rows), decimal)
    if unit in (CLOCK, LAP):
        written = _with_clocks(written, series.gather(rows), unit)
    values = values.copy()
    values[rows] = np.where((written.units == unit) & ~written.limits, written.values, np.nan)
    return numbers(pl.Series(values))


def _conversion(name: str, unit: str, given: Array, typical: float) -> tuple[float, str]:
    """The factor that turns values written in `name` into `unit`, NaN if none, and a remark."""

    def likelier(other: float) -> bool:
        size = _median_size(given)
        return bool(size and typical) and abs(np.log(size * other / typical)) < abs(
            np.log(size / typical)
        )

    if name == unit:
        return 1, ""
    if _dimension(name) and _dimension(name) == _dimension(unit):
        return _UNITS[name][1] / _UNITS[unit][1], ""
    if not name and unit == "%":
        remark = "no per cent sign, unlike the training rows, and 1 is read as"
        return (0.01, f"{remark} 1%") if likelier(0.01) else (1, f"{remark} 100%")
    if not name and unit in (CLOCK, LAP):  # Spreadsheets count in days.
        remark = "a bare number among times, read as"
        return (_DAY, f"{remark} days") if likelier(_DAY) else (1, f"{remark} seconds")
    if not name:
        return 1, ""
    if not unit and name == "%":
        remark = "a per cent sign, unlike the training rows, and 1% is read as"
        return (100, f"{remark} 1") if likelier(100) else (1, f"{remark} 0.01")
    if _matches(name, _CURRENCY) and (not unit or _matches(unit, _CURRENCY)):
        return 1, f"another currency than {unit}, not converted" if unit else ""
    if not unit and is_unit(name):
        return 1, f"the unit {name}, unlike the training rows, and it is ignored"
    return np.nan, ""


def _median_size(values: Array) -> float:
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.median(sizes)) if len(sizes) else 0.0


def _dimension(unit: str) -> str:
    return _UNITS[unit][0] if unit in _UNITS else ""


@lru_cache(maxsize=1024)
def _matches(text: str, pattern: str) -> bool:
    return bool(pl.Series([text]).str.contains(f"^(?:{pattern})$")[0])


def _cleaned(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.strip_chars()


def _spelled(unit: str) -> str:
    """One spelling for "Days", "day" and "days."; in a short unknown unit, case counts."""
    unit = unit.removesuffix(".")
    if unit.lower() in _UNITS and len(unit) > 1:
        return unit.lower()
    return unit.lower().removesuffix("s") if len(unit) > 3 and unit.isalpha() else unit


def _split(text: pl.Series, decimal: str) -> _Written:
    parts = _cleaned(text).str.extract_groups(_QUANTITY).struct.unnest()
    values = numbers(parts["sign"] + parts["number"] + parts["close"], decimal)
    marks = parts["before"].fill_null("") + "|" + parts["after"].fill_null("")
    kinds = marks.unique().to_list()
    meanings = [_meaning(*kind.split("|")) for kind in kinds]
    positions = marks.cast(pl.Enum(kinds)).to_physical().to_numpy()
    units = np.array([unit for unit, _ in meanings], str)[positions]
    factors = np.array([factor for _, factor in meanings])[positions]
    limits = (parts["limit"].is_not_null() | parts["plus"].is_not_null()).to_numpy()
    return _Written(np.where(units == "%", values / 100, values * factors), units, limits)


def _meaning(before: str, after: str) -> tuple[str, float]:
    """The unit, and the multiple, of a number between these two."""
    multiples = _MULTIPLES_OF_MONEY if before else _MULTIPLES
    if after in multiples:
        return before, multiples[after]
    return before + _spelled(after), 1


def _with_clocks(written: _Written, text: pl.Series, unit: str) -> _Written:
    text = _cleaned(text).str.to_lowercase()
    seconds = _colon_seconds(text, unit == LAP)
    seconds = np.where(np.isnan(seconds), _letter_seconds(text), seconds)
    # "5 min" keeps its own unit, unless the column is one of clocks.
    clocks = ~np.isnan(seconds) & (np.isnan(written.values) | (unit in (CLOCK, LAP)))
    units = np.where(clocks, LAP if unit == LAP else CLOCK, written.units)
    return _Written(np.where(clocks, seconds, written.values), units, written.limits)


def _colon_seconds(text: pl.Series, laps: bool) -> Array:
    parts = text.str.extract_groups(_COLONS).struct.unnest()
    d, h, m, s = (parts[name].cast(pl.Float64, strict=False).to_numpy() for name in "dhms")
    fraction = ("0." + parts["fraction"]).cast(pl.Float64, strict=False).to_numpy()
    half = parts["half"].fill_null("").to_numpy()
    h = np.where(half == "", h, h % 12 + 12 * (half == "p"))
    no_hours = np.isnan(s) & (half == "") & (laps | ~np.isnan(fraction))
    seconds = (60 * h + m) * np.where(no_hours, 1, 60) + np.nan_to_num(s) + np.nan_to_num(fraction)
    sign = np.where(parts["sign"].is_null().to_numpy(), 1, -1)
    # Python and pandas put the sign on the days alone: -1 days +23:59:30.
    return np.where(np.isnan(d), sign * seconds, sign * d * _DAY + seconds)


def _letter_seconds(text: pl.Series) -> Array:
    parts = text.str.extract_groups(_LETTERS).struct.unnest()
    counts = parts.select(pl.col(*"dhms").cast(pl.Float64, strict=False)).to_numpy()
    seconds = np.nan_to_num(counts) @ np.array([_DAY, 3600, 60, 1])
    seconds[np.isnan(counts).all(axis=1)] = np.nan
    return np.where(parts["sign"].is_null().to_numpy(), seconds, -seconds)
