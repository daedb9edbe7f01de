"""How much each of the user's columns moved a prediction: Shapley values against typical rows.

The worth of a set of columns is the model's output for a typical row with those columns replaced
by the explained row's. Only `Predictor.output` is called, so every model is treated alike.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features
from riskbound._tables.read.numbers import as_text
from riskbound._workflow.evaluation.outcomes import PredictedBatch
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.shapley import MOST_PLAYERS, Plan
from riskbound._workflow.model.typical import typical_rows

BASELINE = "baseline"
_GAME_BITS = -1 << MOST_PLAYERS
# Mixed rows are scored when about this many values have gathered.
_BLOCK_VALUES = 2**20
# Fewer typical rows are used than would hold more values than this, to bound a game's memory.
_TYPICAL_VALUES = 100_000
# Slopes are measured at as many typical rows as keep their count times the features within this.
_PROBES = 8_000
# Effects below this share of the output are rounding, as a row's place in a block can cause.
_ROUNDING = 1e-13


class Explanation(NamedTuple):
    """`baseline` is (rows,), and `effects` is CSR of shape (rows, columns)."""

    baseline: Array
    effects: Features


@dataclass(frozen=True)
class _Game:
    """One row's distinct `mixed` rows, on its `features` alone, and each coalition's place there.

    Each of `columns` gets its `share` of its `player`'s value.
    """

    features: Array
    mixed: Array
    places: Array
    output: int
    columns: Array
    player: Array
    share: Array


class Explainer:
    """Explains the prediction, or the probability of the `positive` or else the predicted class."""

    def __init__(self, predictor: Predictor, positive: int | None) -> None:
        encoder, self._predictor, self._positive = predictor.encoder, predictor, positive
        self.columns = list(dict.fromkeys([*encoder.columns, *encoder.feature_columns]))
        position = {name: place for place, name in enumerate(self.columns)}
        self._source = np.array([position[name] for name in encoder.feature_columns])
        self._used = np.unique(self._source)
        every = typical_rows(predictor)
        self._in_typical = np.flatnonzero(every.any(axis=0) | (not encoder.sparse))
        self._typical = every[: max(1, _TYPICAL_VALUES // max(1, len(self._in_typical)))]
        typical = self._typical[:, self._in_typical]
        self._baseline = self._output([(self._in_typical, typical)]).mean(axis=0)
        self._plan = Plan.of(min(len(self._used), MOST_PLAYERS), len(typical))
        self._wide = len(self._used) > MOST_PLAYERS
        self._slopes = np.full((encoder.width * self._wide, len(self._baseline)), np.nan)

    def explain(self, batch: PredictedBatch) -> Explanation:
        """Each row's baseline and effects add up to its output."""
        if self._predictor.classes is not None and self._positive is None:
            outputs = batch.predicted
        else:
            outputs = np.full(len(batch.predicted), self._positive or 0)
        if self._wide:
            stored = batch.X.indices if sparse.issparse(batch.X) else self._in_typical
            self._measure_slopes(np.union1d(stored, self._in_typical))
        games = (self._game(*row, k) for row, k in zip(self._rows(batch.X), outputs, strict=True))
        columns, effects = zip(*self._played(games), strict=True)
        stored = np.concatenate(effects), np.concatenate(columns), _starts(map(len, columns))
        matrix = sparse.csr_array(stored, shape=(len(outputs), len(self.columns)))
        return Explanation(self._baseline[outputs], matrix)

    def frame(self, batches: Iterable[PredictedBatch]) -> pl.DataFrame:
        """`baseline`, and the effect of every column."""
        names = [f"{name} (column)" if name == BASELINE else name for name in self.columns]
        parts, rows = [], 0
        for batch in batches:
            rows += len(batch.predicted)
            job = f"Explaining {rows:,} rows by {len(names):,} columns"
            require_memory(16 * rows * len(names), job, "Use `riskbound predict --explain N`.")
            baseline, effects = self.explain(batch)
            parts.append(np.column_stack([baseline, effects.toarray()]))
        return pl.DataFrame(np.concatenate(parts), [BASELINE, *names], orient="row")

    def reasons(self, batch: PredictedBatch, count: int) -> dict[str, pl.Series]:
        """`baseline`, then the name, cell and effect of each of the `count` strongest columns."""
        baseline, effects = self.explain(batch)
        rows = np.repeat(np.arange(len(baseline)), np.diff(effects.indptr))
        strongest = np.lexsort((-np.abs(effects.data), rows))
        names, found = pl.Series(self.columns), {BASELINE: pl.Series(baseline)}
        for rank in range(min(count, len(self._used))):
            present = np.flatnonzero(np.diff(effects.indptr) > rank)
            entries = strongest[effects.indptr[present] + rank]
            reason = pl.repeat(None, len(baseline), dtype=pl.String, eager=True)
            value, effect = reason.clone(), np.zeros(len(baseline))
            columns, effect[present] = effects.indices[entries], effects.data[entries]
            for column in np.unique(columns[columns < len(self._predictor.encoder.columns)]):
                own = present[columns == column]
                value.scatter(own, as_text(batch.table.text(self.columns[column])[own]))
            found[f"reason_{rank + 1}"] = reason.scatter(present, names[columns])
            found[f"value_{rank + 1}"], found[f"effect_{rank + 1}"] = value, pl.Series(effect)
        return found

    def _rows(self, X: Features) -> Iterator[tuple[Array, Array]]:
        """For each row, the features that it or a typical row has, and its values of them."""
        for row in range(X.shape[0]):
            if not sparse.issparse(X):
                yield self._in_typical, X[row]
                continue
            stored = slice(X.indptr[row], X.indptr[row + 1])
            features = np.union1d(X.indices[stored], self._in_typical)
            values = np.zeros(len(features))
            values[np.searchsorted(features, X.indices[stored])] = X.data[stored]
            yield features, values

    def _game(self, features: Array, values: Array, output: int) -> _Game:
        typical = self._typical[:, features]
        columns, own = np.unique(self._source[features], return_inverse=True)
        if self._wide:
            guesses = (values - typical.mean(axis=0)) * self._slopes[features, output]
            player, share = _pooled(np.bincount(own, guesses, len(columns)))
        else:
            player, share = np.searchsorted(self._used, columns), np.ones(len(columns))
        bits, coalitions = 1 << player[own], self._plan.coalitions
        # A player whose cells equal the typical row's changes nothing, so costs no prediction.
        differ = np.bitwise_or.reduce(np.where(typical != values, bits, 0), axis=1) | _GAME_BITS
        distinct, places = np.unique(
            coalitions & differ[coalitions >> MOST_PLAYERS], return_inverse=True
        )
        mixed = np.where(distinct[:, None] & bits, values, typical[distinct >> MOST_PLAYERS])
        return _Game(features, mixed, places, output, columns, player, share)

    def _played(self, games: Iterator[_Game]) -> Iterator[tuple[Array, Array]]:
        """For each game, the columns that have an effect, and their effects."""
        while block := _gathered(games):
            outputs = self._output([(game.features, game.mixed) for game in block])
            for game, start in zip(block, _starts(len(g.mixed) for g in block), strict=False):
                worth = outputs[start + game.places, game.output]
                effects = self._plan.values(worth)[game.player] * game.share
                real = np.abs(effects) > _ROUNDING * np.abs(worth).max()
                yield game.columns[real], effects[real]

    def _measure_slopes(self, features: Array) -> None:
        """Each feature's effect by itself, for a unit, with the rest of its column at zero."""
        encoder, base = self._predictor.encoder, self._in_typical
        if not len(features := features[np.isnan(self._slopes[features, 0])]):
            return
        typical = self._typical[: max(1, _PROBES // encoder.width), base]
        centres = np.concatenate([part.centres_and_scales()[0] for part in encoder.parts])
        size = _BLOCK_VALUES // (2 * len(typical) * max(len(base), 1_000))
        for part in blocks(len(features), max(1, size)):
            probed = features[part]
            rest = np.where(self._source[base] == self._source[probed, None], 0, typical[:, None])
            rest = sparse.csr_array(rest.reshape(len(typical) * len(probed), len(base)))
            shape = rest.shape[0], encoder.width
            rest = sparse.csr_array((rest.data, base[rest.indices], rest.indptr), shape)
            places = np.arange(shape[0]), np.tile(probed, len(typical))
            # A centred feature goes from one deviation below its mean, and any other from zero.
            low = -1.0 * (centres[places[1]] != 0)
            ends = [rest + sparse.csr_array((at, places), shape) for at in (low, np.ones(len(low)))]
            below, above = (
                self._predictor.output(X if encoder.sparse else X.toarray()) for X in ends
            )
            rise = np.where(np.abs(above - below) > _ROUNDING * np.abs(above), above - below, 0)
            slopes = (rise / (1 - low[:, None])).reshape(len(typical), len(probed), -1)
            self._slopes[probed] = slopes.mean(axis=0)

    def _output(self, parts: list[tuple[Array, Array]]) -> Array:
        """For blocks of rows, each given as its features and the (rows, features) values."""
        encoder = self._predictor.encoder
        if not encoder.sparse:
            return self._predictor.output(np.concatenate([rows for _, rows in parts]))
        values = np.concatenate([rows.ravel() for _, rows in parts])
        indices = np.concatenate([np.tile(own, len(rows)) for own, rows in parts])
        starts = _starts(np.concatenate([np.full(len(rows), len(own)) for own, rows in parts]))
        stored = values, indices.astype(np.int32), starts.astype(np.int32)
        X = sparse.csr_array(stored, shape=(len(starts) - 1, encoder.width))
        X.eliminate_zeros()
        return self._predictor.output(X)


def _pooled(guesses: Array) -> tuple[Array, Array]:
    """Each column's player and its share of it, from a rough guess of each one's effect.

    The strongest columns play alone. The others form one player that raises the output and one
    that lowers it, and share in proportion. Those guessed to do nothing join the weakest column.
    """
    sizes = np.abs(guesses) if guesses.any() else np.ones(len(guesses))
    order, alone = np.argsort(-sizes, kind="stable"), MOST_PLAYERS - 2
    player = alone + (guesses > 0)
    player[order[:alone]] = np.arange(min(alone, len(order)))
    if not sizes.all():
        player[sizes == 0] = player[order[np.count_nonzero(sizes) - 1]]
    return player, sizes / np.bincount(player, sizes)[player]


def _gathered(games: Iterator[_Game]) -> list[_Game]:
    block, size = [], 0
    while size < _BLOCK_VALUES and (game := next(games, None)) is not None:
        block.append(game)
        size += game.mixed.size + len(game.places)
    return block


def _starts(lengths: Iterable[int]) -> Array:
    return np.concatenate([[0], np.cumsum(np.fromiter(lengths, np.int64))])
