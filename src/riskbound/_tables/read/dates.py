"""Dates and times as people write them, read as days since 1970 in UTC."""

import datetime
import re
import zoneinfo
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.read.numbers import as_text, missing_cells, numbers
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ENDINGS = "uary|ruary|ch|il|e|y|ust|t|tember|ober|ember"
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})(?:{_ENDINGS})?\.?"
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:[t:]|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>z|utc|msk|[a-z]{1,4}t|[a-z]+/[a-z_/]+)? ?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
    r"(?: [a-z]{3,5}| ?\(.*\)|\[.*\])?)?"
)
# Other layouts, and how to write them as one of the forms below: C's ctime, and compact ISO 8601.
_REWRITES = {
    r"^(.*[a-z] \d\d?) (\d\d?:\d\d.*) (\d{4})$": "$1 $3 $2",
    r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)": "$1-$2-$3 $4:$5:$6",
}
# The only form whose day and month are confused in practice.
_EITHER_ORDER = rf"(?P<day>\d\d?)[/-](?P<month>\d\d?)[/-]{_YEAR}"
_DOTTED = (
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
)
_FORMS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    _EITHER_ORDER,
    *_DOTTED,
    rf"{_WEEKDAY}{_DAY}\.?[ /-]?{_NAME},?[ /-]?{_YEAR}",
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
# Hours ahead of UTC. A name with two meanings has its commoner one.
_ZONE_HOURS = {
    name: float(hours)
    for hours, names in {
        -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "cst mdt", -5: "est cdt",
        -4: "edt ast", -3: "adt brt", 0: "z ut utc gmt wet", 1: "cet bst west wat",
        2: "cest eet sast cat", 3: "eest msk eat", 5: "pkt", 5.5: "ist", 8: "hkt sgt awst",
        9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt", 12: "nzst", 13: "nzdt",
    }.items()
    for name in names.split()
}  # fmt: skip
_FIXED_ZONE = re.compile(r"UTC([+-])(\d\d):(\d\d)")
_BIRTH = re.compile(r"birth|born|(^|[^a-z])dob([^a-z]|$)", re.IGNORECASE)
_POSIX_LAST_YEAR = 2068
#: Spreadsheets count days from the end of 1899; a date that lost its format shows that count.
SPREADSHEET_1970 = 25_569
_DAY_COUNTS = (10_000, 80_000)  # 1927 to 2119
_DAY_COUNT_SHARE = 0.9
# Matched against a name's words: "order date" and "created at", but not "sales to date".
_DATE_NAME = re.compile(
    r"(?!.* (to|since|per|by|at|on) ).*"
    r"(\b((birth|order|start|end|due)?date|datetime|timestamp|dob|dt|datum|fecha)\b|ed (at|on)$)"
)
# A run of two-digit years that starts later than this is in the past.
_LATEST_START = 35
_LEAST_MONTHS = 4
# A file shows its own order clearly if this many different dates, and this share of all, do.
_CLEAR_DATES = 3
_CLEAR_SHARE = 0.25
_FIRST_ROWS = 20
_SAMPLE_ROWS = 1_000
_SECONDS_A_DAY = 86_400
_FIRST = {True: "the day first", False: "the month first"}
_REMEDY = "Give --date-order day-first or --date-order month-first."


@dataclass(frozen=True)
class DateStyle:
    """What a column's training rows settled, for cells that do not show it themselves."""

    day_first: bool | None = None
    dots_day_first: bool = True
    #: "" if the times had no zone. If None, times with a zone and without are both taken as UTC.
    zone: str | None = None
    #: A two-digit year is in the hundred years up to this one.
    last_year: int = _POSIX_LAST_YEAR
    #: Whether most dates were a spreadsheet's day counts, so that any number is one.
    day_counts: bool = False


class ParsedDates(NamedTuple):
    """Days since 1970, NaN for cells that are no date, and the rows that each remark is about."""

    days: Array
    style: DateStyle
    remarks: dict[str, Array]


def date_share(series: pl.Series) -> float:
    """The share of these text cells that have the form of a date."""
    pattern = "|".join(form.replace("?P<", f"?P<f{i}") for i, form in enumerate(_FORMS))
    matches = _rewritten(_cleaned(series)).str.contains(f"^(?:{pattern}){_TIME}$")
    return int(matches.sum()) / max(1, len(series))


def day_count_share(series: pl.Series, decimal: str) -> float:
    """The share of these cells that could be a spreadsheet's day count, such as 45323."""
    return int(_in_range(numbers(series, decimal)).sum()) / max(1, len(series))


def holds_day_counts(table: Table, name: str) -> bool:
    """Whether a column is named as a date, and its numbers could be a spreadsheet's dates."""
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
    if not _DATE_NAME.match(words) or name in table.in_seconds:
        return False
    cells = table.text(name).drop_nulls().head(_SAMPLE_ROWS)
    return day_count_share(cells.filter(~missing_cells(cells)), table.decimal) >= _DAY_COUNT_SHARE


def _in_range(counts: Array) -> Array:
    return (counts >= _DAY_COUNTS[0]) & (counts <= _DAY_COUNTS[1])


def clear_orders(table: Table) -> dict[str, bool]:
    """Whether the day comes first, for each column in which many dates agree and none differs."""
    if len(table) < _CLEAR_DATES:
        return {}
    start, orders = re.compile(_EITHER_ORDER), {}
    for head in table.frame.head(_FIRST_ROWS).iter_columns():
        if head.dtype == pl.String and any(map(start.match, filter(None, head.to_list()))):
            groups = table.text(head.name).str.extract_groups(f"^{_EITHER_ORDER}").struct.unnest()
            dates = groups.drop_nulls().unique().cast(pl.Float64, strict=False)
            shown = _shown_orders(dates["day"].to_numpy(), dates["month"].to_numpy())
            for order, rows in shown.items():
                clear = rows.sum() >= max(_CLEAR_DATES, _CLEAR_SHARE * len(rows))
                if clear and not shown[not order].any():
                    orders[head.name] = order
    return orders


def read_dates(table: Table, name: str, usual: DateStyle | None = None) -> ParsedDates:
    """Read a column in the style of the training rows, or without one, find its style."""
    series = table.text(name)
    remarks: dict[str, Array] = {}
    style = usual or DateStyle()
    if table.day_first is not None:
        style = replace(style, day_first=table.day_first, dots_day_first=table.day_first)
    zone = series.dtype.time_zone if isinstance(series.dtype, pl.Datetime) else None
    if isinstance(series.dtype, pl.Date | pl.Datetime):
        clock = _seconds(series.dt.replace_time_zone(None) if zone else series)
        offsets = clock - _seconds(series) if zone else np.full(len(series), np.nan)
    else:
        fields = _fields(series)
        style = _settle_order(fields, table, name, style, remarks)
        if usual is None:
            style = replace(style, last_year=_last_year(fields["year"], name))
        clock = _clock_seconds(fields, style.last_year)
        offsets = _offsets(fields, clock)
        rest = np.flatnonzero(np.isnan(clock))
        counts = numbers(series.gather(rest), table.decimal)
        if usual is None:
            style = replace(
                style, day_counts=bool(_in_range(counts).sum() > len(clock) - len(rest))
            )
        known = _in_range(counts) | style.day_counts
        clock[rest[known]] = (counts[known] - SPREADSHEET_1970) * _SECONDS_A_DAY
    dated, zoned = ~np.isnan(clock), ~np.isnan(clock + offsets)
    if usual is None and dated.any():
        middle = 1970 + np.nanmedian(clock) / (365.25 * _SECONDS_A_DAY)
        if series.dtype.is_temporal() or style.day_counts:
            style = replace(style, last_year=_last_year(np.array([middle]), name))
        mostly = 2 * zoned.sum() > dated.sum()
        style = replace(style, zone=(zone or _fixed_zone(offsets[zoned])) if mostly else "")
    if style.zone == "":
        remark = "a time zone, unlike the training rows, and the time is read as it is written"
        remarks[remark], offsets = np.flatnonzero(zoned), np.zeros(len(clock))
    elif style.zone is not None and len(rows := np.flatnonzero(dated & ~zoned)):
        remarks[f"no time zone, and the time is read as {style.zone}, as in training"] = rows
        offsets[rows] = _zone_offsets(clock[rows], style.zone)
    return ParsedDates((clock - np.nan_to_num(offsets)) / _SECONDS_A_DAY, style, remarks)


def _seconds(series: pl.Series) -> Array:
    return series.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6


def _cleaned(series: pl.Series) -> pl.Series:
    return as_text(series).str.strip_chars().str.to_lowercase().str.replace_all(r"\s+", " ")


def _rewritten(text: pl.Series) -> pl.Series:
    for pattern, replacement in _REWRITES.items():
        if text.str.contains(pattern).any():
            text = text.str.replace(pattern, replacement)
    return text


def _fields(series: pl.Series) -> dict[str, Array]:
    """Each cell's year, month and so on, NaN where absent; "form" is a position in `_FORMS`."""
    text = _rewritten(_cleaned(series))
    names = ("form", "year", "month", "day", "hour", "minute", "second", "half", "offset")
    fields = {name: np.full(len(text), np.nan) for name in names}
    fields["zone"] = np.full(len(text), "", dtype=object)
    # A plain number has none of the forms, and trying them all is slow.
    rows = np.flatnonzero(text.is_not_null() & text.cast(pl.Float64, strict=False).is_null())
    for position, form in enumerate(_FORMS):
        if len(rows) == 0:
            break
        groups = text.gather(rows).str.extract_groups(f"^{form}{_TIME}$").struct.unnest()
        if (matched := groups["year"].is_not_null().to_numpy()).any():
            for field in _as_numbers(groups.filter(matched), position):
                fields[field.name][rows[matched]] = field.to_numpy()
            if (places := groups["zone"].str.contains("/").fill_null(False)).any():
                fields["zone"][rows[places.to_numpy()]] = groups["zone"].filter(places).to_numpy()
            rows = rows[~matched]
    return fields


def _as_numbers(groups: pl.DataFrame, form: int) -> pl.DataFrame:
    hours, minutes = (
        pl.col(name).cast(pl.Float64, strict=False) for name in ("zone_hour", "zone_minute")
    )
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    named = pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Float64)
    return groups.select(
        pl.col("year", "hour", "minute"),
        pl.col("second").str.replace(",", ".", literal=True),
        pl.col("month").replace(_MONTH_NUMBERS),
        pl.col("day").replace("", "1"),
        pl.col("half").replace({"a": "0", "p": "12"}),
        offset=3600 * (sign * (hours + minutes.fill_null(0) / 60)).fill_null(named),
        form=form,
    ).cast(pl.Float64, strict=False)


def _shown_orders(first: Array, second: Array) -> dict[bool, Array]:
    """The dates that can only have the day first (True), and only the month first (False)."""
    return {True: (first > 12) & (second <= 12), False: (second > 12) & (first <= 12)}


def _settle_order(
    fields: dict[str, Array], table: Table, name: str, style: DateStyle, remarks: dict[str, Array]
) -> DateStyle:
    """Put days and months in their places in `fields`, and give the style with the order."""
    either = fields["form"] == _FORMS.index(_EITHER_ORDER)
    if either.any() and table.day_first is None:
        rows = np.flatnonzero(either)
        order = _day_comes_first({k: v[rows] for k, v in fields.items()}, table, name, rows, style)
        if order is not None and order != style.day_first:
            if style.day_first is not None:
                remarks[f"{_FIRST[order]}, unlike the training rows (see --date-order)"] = rows
            elif name not in table.shown_orders:
                remarks[f"a date that is read with {_FIRST[order]} (see --date-order)"] = rows
            style = replace(style, day_first=order)
    swapped = either & (style.day_first is False)
    if not style.dots_day_first:
        swapped |= np.isin(fields["form"], [_FORMS.index(form) for form in _DOTTED])
    day, month = fields["day"], fields["month"]
    day[swapped], month[swapped] = month[swapped], day[swapped]
    return style


def _day_comes_first(
    fields: dict[str, Array], table: Table, name: str, rows: Array, style: DateStyle
) -> bool | None:
    """The order of the dates in these rows. A few cells never overrule a known order."""
    first, second = fields["day"], fields["month"]
    shown, unclear = (
        _shown_orders(first, second),
        (first != second) & (first <= 12) & (second <= 12),
    )

    def cell(cells: Array) -> str:
        row = int(rows[np.argmax(cells)])
        return f"{table.where(row)}, column {quoted(name)}: {quoted(table.text(name)[row])}"

    known = table.shown_orders.get(name, style.day_first)
    if known is not None and shown[known].sum() >= shown[not known].sum():
        return known
    if shown[True].any() and shown[False].any():
        raise InputError(
            f"{cell(shown[True])} has the day first, but {cell(shown[False])} has the month "
            f"first. {_REMEDY}"
        )
    if known is not None and unclear.any():
        source = "the file's first rows" if name in table.shown_orders else "the training rows"
        raise InputError(
            f"{cell(shown[not known])} has {_FIRST[not known]}, unlike {source}, so "
            f"{cell(unclear)} can be read in two ways. {_REMEDY}"
        )
    if shown[True].any() or shown[False].any():
        return bool(shown[True].any())
    if len(others := set(table.shown_orders.values())) == 1:
        return others.pop()
    # Monthly data is dated on the first; the other reading is a few days of each January.
    if np.ptp(fields["year"]) > 0:
        for day, month, order in ((first, second, True), (second, first, False)):
            if (day == 1).all() and len(np.unique(month)) >= _LEAST_MONTHS:
                return order
    if unclear.any():
        raise InputError(
            f"{cell(unclear)} may have the day or the month first, and no other date settles it. "
            f"{_REMEDY}"
        )
    return None


def _last_year(years: Array, name: str) -> int:
    """Where to cut the century so that a column's years stay together."""
    if _BIRTH.search(name):
        return datetime.date.today().year
    if len(full := years[years >= 100]):
        return int(np.median(full)) + 50
    if not len(short := np.unique(years[years < 100])):
        return _POSIX_LAST_YEAR
    gaps = np.diff(short, append=short[0] + 100)
    start, length = short[(gaps.argmax() + 1) % len(short)], 100 - gaps.max()
    coming = start <= _LATEST_START and 2000 + start + length <= _POSIX_LAST_YEAR
    return int((2000 if coming else 1900) + start + length + gaps.max() // 2)


def _clock_seconds(fields: dict[str, Array], last_year: int) -> Array:
    """Seconds since 1970 by the wall clock, NaN for dates that do not exist."""
    year, month, day, hour, minute, second = (
        np.nan_to_num(fields[name]) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    year = np.where(year < 100, last_year - (last_year - year) % 100, year)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = ((months + step).astype("datetime64[D]").astype(np.int64) for step in (0, 1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    valid &= (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(np.isnan(fields["half"]), hour, hour % 12 + fields["half"])
    seconds = (start + day - 1) * _SECONDS_A_DAY + (hour * 60 + minute) * 60 + second
    return np.where(valid, seconds, np.nan)


def _offsets(fields: dict[str, Array], clock: Array) -> Array:
    """Seconds ahead of UTC, NaN for cells that name no known zone."""
    offsets, places = fields["offset"], fields["zone"]
    for place in set(places.tolist()) - {""}:
        if place in _places():
            rows = (places == place) & np.isnan(offsets)
            offsets[rows] = _zone_offsets(clock[rows], _places()[place])
    return offsets


@cache
def _places() -> dict[str, str]:
    return {zone.lower(): zone for zone in zoneinfo.available_timezones()}


def _fixed_zone(offsets: Array) -> str:
    minutes = round(float(np.sort(offsets)[len(offsets) // 2]) / 60)
    return "UTC{}{:02}:{:02}".format("+-"[minutes < 0], *divmod(abs(minutes), 60))


def _zone_offsets(clock: Array, zone: str) -> Array:
    if fixed := _FIXED_ZONE.fullmatch(zone):
        seconds = 3600 * int(fixed[2]) + 60 * int(fixed[3])
        return np.full(len(clock), -seconds if fixed[1] == "-" else seconds)
    times = pl.Series(1e3 * np.floor(clock)).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    try:
        zoned = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    except pl.exceptions.PolarsError:
        raise InputError(f"The time zone {quoted(zone)} is not known.") from None
    # An hour that the clocks skipped keeps the offset that held before it.
    skipped = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.base_utc_offset()
    offsets = times.dt.epoch("s") - zoned.dt.epoch("s")
    return offsets.fill_null(skipped.dt.total_seconds()).cast(pl.Float64).to_numpy()
