"""One column of dates: the trend, and the cycles that the training data went through."""

from dataclasses import astuple, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from riskbound._runtime.errors import listing
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import UNREADABLE_DATE, CellWarnings, ColumnEncoder, description
from riskbound._tables.encode.scaling import ColumnStats
from riskbound._tables.read.dates import DateStyle, ParsedDates, read_dates
from riskbound._tables.read.numbers import missing_cells
from riskbound._tables.state import require
from riskbound._tables.table import Table
from riskbound._tables.wording import plural

CYCLE_DAYS = {"time of year": 365.2425, "day of the week": 7.0, "time of day": 1.0}
# Waves are rounded, or a tree would split equal values, such as two days' cosines, by their noise.
_WAVE_DECIMALS = 10


@dataclass(frozen=True, eq=False)
class DateEncoder(ColumnEncoder):
    """(days since 1970 - centre) / scale, a sine and a cosine for each cycle, and a flag.

    The fields from `day_first` to `day_counts` are those of a `DateStyle`.
    """

    tag: ClassVar[str] = "dates"
    column: str
    fill: float
    centre: float
    scale: float
    cycles: tuple[str, ...]
    missing: int
    day_first: bool | None
    dots_day_first: bool = DateStyle.dots_day_first
    zone: str | None = DateStyle.zone
    last_year: int = DateStyle.last_year
    day_counts: bool = DateStyle.day_counts
    #: Of the sines and cosines. Models of format 1 were fitted to unrounded ones.
    decimals: int | None = None

    def __post_init__(self) -> None:
        require(self.scale > 0 and set(self.cycles) <= set(CYCLE_DAYS), "a date column")

    @classmethod
    def fit(cls, name: str, dates: ParsedDates) -> "DateEncoder":
        """A cycle is used if the dates span it twice, and fall on different points of it."""
        spread = ColumnStats.of(dates.days)
        present = dates.days[~np.isnan(dates.days)]
        cycles = tuple(
            cycle
            for cycle, days in CYCLE_DAYS.items()
            if spread.high - spread.low >= 2 * days and np.ptp(present % days) > days / 100
        )
        missing = len(dates.days) - len(present)
        scale = spread.deviation or 1.0
        encoder = cls(
            name, spread.median, spread.mean, scale, cycles, missing, *astuple(dates.style)
        )
        return replace(encoder, decimals=_WAVE_DECIMALS)

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles) + bool(self.missing)

    def feature_names(self) -> list[str]:
        waves = [f"({cycle}, {wave})" for cycle in self.cycles for wave in ("sine", "cosine")]
        endings = ["(days since 1970)", *waves, "is missing"]
        return [f"{self.column} {ending}" for ending in endings[: self.width]]

    def centres_and_scales(self) -> tuple[Array, Array]:
        centres, scales = super().centres_and_scales()
        centres[0], scales[0] = self.centre, self.scale
        return centres, scales

    def encode(self, table: Table, tally: CellWarnings) -> Array:
        style = DateStyle(
            self.day_first, self.dots_day_first, self.zone, self.last_year, self.day_counts
        )
        days, _, remarks = read_dates(table, self.column, style)
        for remark, rows in remarks.items():
            tally.record(table, self.column, remark, rows)
        if len(rows := np.flatnonzero(np.isnan(days))):
            cells = table.text(self.column).gather(rows)
            tally.record(table, self.column, UNREADABLE_DATE, rows[~missing_cells(cells)])
        absent = np.isnan(days)
        days[absent] = self.fill
        features = [(days - self.centre) / self.scale]
        for cycle in self.cycles:
            angle = 2 * np.pi * (days / CYCLE_DAYS[cycle] % 1)
            waves = np.where(absent, 0, [np.sin(angle), np.cos(angle)])
            features += list(waves if self.decimals is None else waves.round(self.decimals))
        return np.column_stack([*features, absent][: self.width])

    def describe(self) -> list[dict[str, Any]]:
        order = {None: "", True: " with the day first", False: " with the month first"}
        uses = listing(["time elapsed", *self.cycles])
        written = " as a spreadsheet's day count" if self.day_counts else order[self.day_first]
        sentence = f"A date{written}, used as: {uses}."
        if self.missing:
            cells = plural(self.missing, "missing cell")
            sentence += f" The median and a flag stand in for {cells}."
        return [description(self.column, "date", sentence, self.missing)]
