"""Holding out rows by a seeded hash, without knowing how many there will be."""

import numpy as np

from riskbound._runtime.types import Array
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import mix
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.dependence.find import Dependence
from riskbound._workflow.sources.split import DEFAULT_HOLDOUT, MOST_HELD_OUT

_KEYS = 2**64


def salts(seed: int) -> Array:
    """Two unrelated numbers: one for holding out, and one for sampling."""
    return np.random.SeedSequence(seed).generate_state(2, np.uint64)


class Holdout:
    """A row is held out if the key of its position, or of its group, is below the cut.

    The cut starts at the share to hold out. By default it then falls as rows are seen, so that at
    most MOST_HELD_OUT keys lie below it. A row above the cut is therefore trained on for certain.
    Rows in time order are instead held out by their positions, those in `period`.
    """

    def __init__(
        self, options: FitOptions, dependence: Dependence, period: range | None = None
    ) -> None:
        wanted = options.test is None and not options.refit
        self._dependence, self._period, self._salt = dependence, period, salts(options.seed)[0]
        self._capped = options.holdout is None and period is None
        self._cut = np.uint64(int((options.holdout or DEFAULT_HOLDOUT) * _KEYS) * wanted)
        self._least = np.empty(0, np.uint64)

    @property
    def units(self) -> int:
        """How many rows or groups are held out, counted up to MOST_HELD_OUT."""
        return min(len(self._least), MOST_HELD_OUT)

    def keys(self, table: Table, positions: Array) -> Array:
        if (period := self._period) is not None:
            inside = (positions >= period.start) & (positions < period.stop)
            return np.where(inside, positions, np.uint64(_KEYS - 1))
        units = self._dependence.unit_keys(table)
        return mix((positions if units is None else units) + self._salt)

    def see(self, keys: Array) -> None:
        """Take new rows into account."""
        if self._capped or self.units < MOST_HELD_OUT:
            merged = np.sort(np.concatenate([self._least, keys[self.holds(keys)]]), kind="stable")
            distinct = np.append(merged[:1], merged[1:][merged[1:] != merged[:-1]])
            self._least = distinct[:MOST_HELD_OUT]
            if self._capped and len(distinct) > MOST_HELD_OUT:
                self._cut = distinct[MOST_HELD_OUT]

    def holds(self, keys: Array) -> Array:
        """Which rows are held out, as far as is known."""
        return keys < self._cut
