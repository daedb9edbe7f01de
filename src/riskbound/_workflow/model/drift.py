"""A small profile of the training rows, and the columns of new rows that have left it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from riskbound._runtime.types import Array, Features
from riskbound._tables.encode.base import UNUSABLE, CellWarnings
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.read.numbers import missing_cells
from riskbound._tables.table import Table
from riskbound._tables.wording import plural, quoted
from riskbound._workflow.sources.dependence.find import Dependence
from riskbound._workflow.sources.training import Dataset
from riskbound.bounds._wording import plain

_LEVELS = np.linspace(0, 1, 11)
_MEDIAN, _TOP_DECILE = 5, 9
_MOST_FEATURES, _PROFILE_ROWS, _BATCH_ROWS = 500, 20_000, 2_000
# A shift matters once this share of the rows has moved: 0.64 standard deviations, if normal.
_SHIFT = 0.25
_FALSE_ALARMS = 1e-4
# Fewer rows than this cannot show a shift.
_FEWEST_ROWS = 3
# A value is far out beyond this many widths of the training range, more for a long tail.
_REACH = (1, 30)
# One far row in more rows than this is what the tails of the same source give, unless it is absurd.
_ROWS_A_STRAY, _ABSURD = 1_000, 100
# Rows in time order may stray as far as any of this many training periods did, and a little more.
_PERIODS, _LEEWAY = 10, 1.2


@dataclass(frozen=True)
class Profile:
    """`missing` is the share of empty or unknown cells in each of `columns`.

    The other arrays have a row for each of `features`: its deciles as `edges`, the `shares` of rows
    up to each, the shift that it `tolerates`, and how far past its range it may `reach`.
    The rows come from so many independent `units`, which the column `group` may name.
    """

    columns: tuple[str, ...]
    missing: Array
    features: Array
    edges: Array
    shares: Array
    tolerates: Array
    reach: Array
    units: float
    rows_a_unit: float
    group: str | None

    @classmethod
    def of(
        cls, encoder: Encoder, table: Table, training: Dataset, dependence: Dependence
    ) -> "Profile":
        """`training` encodes `table`."""
        # New dates are expected to be later, and single words say little.
        skipped = {c["name"] for c in encoder.describe() if c["kind"] in ("date", "text")} | {
            dependence.time
        }
        sources = encoder.feature_columns if encoder.inputs or not encoder.sparse else []
        features = np.flatnonzero([name not in skipped for name in sources])[:_MOST_FEATURES]
        X = _dense(training.X[:_PROFILE_ROWS], features)
        edges = np.quantile(X, _LEVELS, axis=0, method="lower").T.reshape(-1, len(_LEVELS))
        if len(training) > len(X):
            edges[:, 0], edges[:, -1] = _extremes(training.X, features)
        reach = _reach(edges)
        # Rounded outwards, so that no edge is a row's value, and last digits do not matter.
        edges = np.column_stack([np.ceil(edges[:, :1] * 1e4) - 2, np.floor(edges[:, 1:] * 1e4) + 2])
        edges = edges / 1e4
        shares, tolerates = _shares(X, edges), np.full(len(features), _SHIFT)
        if training.times is not None:
            order = np.argsort(training.times[: len(X)], kind="stable")
            for rows in np.array_split(order, min(_PERIODS, len(X))):
                shift = np.abs(_shares(X[rows], edges) - shares).max(axis=1)
                tolerates = np.maximum(tolerates, _LEEWAY * shift)
        units = len(training) if training.groups is None else len(np.unique(training.groups))
        sample = table.take(slice(_BATCH_ROWS))
        unusable = _counts(encoder.transform(sample).warnings, encoder.inputs) / len(sample)
        return cls(
            encoder.inputs,
            _missing(sample, encoder) + unusable,
            features,
            edges,
            shares,
            tolerates,
            reach,
            float(min(units, _BATCH_ROWS)),
            len(training) / units,
            dependence.group,
        )


class DriftMonitor:
    """Adds up batches of new rows."""

    def __init__(self, profile: Profile, encoder: Encoder) -> None:
        self._profile, self._encoder = profile, encoder
        self._rows, self._units = 0, 0.0
        self._missing = np.zeros(len(profile.columns))
        self._below = np.zeros(profile.edges.shape)
        self._far = np.zeros(len(profile.features))
        self._farthest: dict[int, tuple[float, float, str]] = {}

    def add(self, table: Table, X: Features) -> None:
        profile = self._profile
        low, high = profile.edges[:, 0], profile.edges[:, -1]
        least, greatest = _extremes(X, profile.features)
        for i in np.flatnonzero(np.maximum(low - least, greatest - high) > profile.reach).tolist():
            values = _dense(X, profile.features[[i]])[:, 0]
            excess = np.maximum(low[i] - values, values - high[i]) / profile.reach[i]
            self._far[i] += np.sum(excess > 1)
            row = int(excess.argmax())
            found = (excess[row], values[row], table.where(row))
            self._farthest[i] = max(self._farthest.get(i, found), found)
        if len(table) + self._rows >= _FEWEST_ROWS:
            some = slice(None, None, 1 + len(table) // _BATCH_ROWS)
            sample = table.take(some)
            self._missing += len(table) * _missing(sample, self._encoder)
            self._below += len(table) * _shares(_dense(X[some], profile.features), profile.edges)
            units = len(sample) / profile.rows_a_unit
            if profile.group is not None and profile.group in table.names:
                units = sample.text(profile.group).n_unique()
            self._units += units
        self._rows += len(table)

    def warnings(self, unusable: CellWarnings) -> list[str]:
        """A sentence for each column that has drifted. `unusable` has the encoder's counts."""
        found: dict[str, str] = {}
        for column, how in (*self._emptied(unusable), *self._outliers(), *self._shifts()):
            found.setdefault(column, how)
        return [
            f"Column {quoted(column)} has drifted: {how}. The certificate does not cover such rows."
            for column, how in found.items()
        ]

    def _emptied(self, unusable: CellWarnings) -> Iterator[tuple[str, str]]:
        if not self._units:
            return
        profile = self._profile
        lost = self._missing + _counts(unusable, profile.columns)
        new = np.minimum(lost / self._rows, 1)
        for i in np.flatnonzero(
            (new > profile.missing) & self._differ(profile.missing, new, _SHIFT)
        ):
            what = "empty" if lost[i] == self._missing[i] else "empty or unknown"
            how = f"{new[i]:.0%} of its cells are {what}, against {profile.missing[i]:.0%}"
            yield profile.columns[i], f"{how} in training"

    def _outliers(self) -> Iterator[tuple[str, str]]:
        for i, (excess, value, where) in self._farthest.items():
            if self._far[i] * _ROWS_A_STRAY >= self._rows or excess > _ABSURD:
                low, high, seen = self._in_user_units(i, [*self._profile.edges[i, [0, -1]], value])
                how = f"{plural(int(self._far[i]), 'row is', 'rows are')} far outside the training"
                yield self._column(i), f"{how} range, {low} to {high} ({seen} in {where})"

    def _shifts(self) -> Iterator[tuple[str, str]]:
        if not self._units:
            return
        old, new = self._profile.shares, self._below / self._rows
        differ = self._differ(old, new, self._profile.tolerates[:, None])
        for i in np.flatnonzero(differ.any(axis=1)).tolist():
            k = np.argmax(np.abs(new[i] - old[i]) * differ[i])
            name = self._encoder.feature_names[self._profile.features[i]]
            if name == self._column(i):
                name = f"are above {self._in_user_units(i, [self._profile.edges[i, k]])[0]}"
            else:
                name = f"have {quoted(name)}"
            how = f"{1 - new[i, k]:.0%} of the rows {name}, against {1 - old[i, k]:.0%} in training"
            yield self._column(i), how

    def _differ(self, old: Array, new: Array, tolerated: Array | float) -> Array:
        """Which shares differ by enough to matter, and by more than chance (a G-test)."""
        before, now = self._profile.units, self._units
        pooled = ((before * old + now * new) / (before + now)).clip(1e-12, 1 - 1e-12)
        surprise = sum(
            count * (rel_entr(share, pooled) + rel_entr((1 - share).clip(0), 1 - pooled))
            for count, share in ((before, old), (now, new))
        )
        clear = surprise > np.log(max(1, old.size) / _FALSE_ALARMS)
        return np.asarray(clear & (np.abs(new - old) > tolerated))

    def _column(self, i: int) -> str:
        return self._encoder.feature_columns[self._profile.features[i]]

    def _in_user_units(self, i: int, values: list[float]) -> list[str]:
        centre, scale = (each[self._profile.features[i]] for each in _scaling(self._encoder))
        digits = 2 - int(np.floor(np.log10(scale)))
        return [plain(round(centre + scale * value, digits) + 0.0) for value in values]


def _scaling(encoder: Encoder) -> list[Array]:
    """Every feature's centre, and its scale."""
    parts = (part.centres_and_scales() for part in encoder.parts)
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _dense(X: Features, features: Array) -> Array:
    return np.asarray(X[:, features].toarray() if sparse.issparse(X) else X[:, features])


def _extremes(X: Features, features: Array) -> tuple[Array, Array]:
    ends = X.min(axis=0), X.max(axis=0)
    least, greatest = (end.toarray().ravel() if sparse.issparse(end) else end for end in ends)
    return least[features], greatest[features]


def _shares(X: Array, edges: Array) -> Array:
    return np.column_stack([np.mean(edge >= X, axis=0) for edge in edges.T])


def _missing(table: Table, encoder: Encoder) -> Array:
    """The share of empty cells in each input. Among categories, words such as NA may be answers."""
    categories = {each["name"] for each in encoder.describe() if each["kind"] == "category"}
    columns = (table.text(name) for name in encoder.inputs)
    shares = [
        (c.is_null().to_numpy() if c.name in categories else missing_cells(c)).mean()
        for c in columns
    ]
    return np.array(shares, dtype=np.float64)


def _counts(tally: CellWarnings, columns: tuple[str, ...]) -> Array:
    rows: Counter[str] = Counter()
    for (column, trouble), count in tally.counts.items():
        rows[column] += count.rows * (trouble in UNUSABLE)
    return np.array([rows[name] for name in columns], dtype=np.float64)


def _reach(deciles: Array) -> Array:
    """The longer a tail is beside its last decile, the further the next extreme may lie."""
    distances = np.abs(deciles - deciles[:, [_MEDIAN]])
    tails, bodies = distances[:, [0, -1]], distances[:, [1, _TOP_DECILE]]
    heaviness = (tails / np.maximum(bodies, 1e-12)).max(axis=1)
    widths = deciles[:, -1] - deciles[:, 0]
    return np.where(widths > 0, widths * np.clip(heaviness / 2, *_REACH), _REACH[1])
