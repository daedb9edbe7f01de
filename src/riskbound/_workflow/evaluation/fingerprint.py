"""Recognising rows that the model was trained on, without keeping them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features

ANY_HASH = 2**64 - 1
# Up to this many training rows are all remembered, in 2 MB.
SKETCH_SIZE = 2**18
# Matches are more than chance once they are this many standard errors above it.
_CLEAR_EXCESS = 3.0
# This many rows are remembered with their line numbers; so many must be found again.
_PLACED_ROWS, _FEWEST_PLACED = 256, 30
_BLOCK_VALUES = 2**20


def mix(values: Array) -> Array:
    """The SplitMix64 finaliser. Model files hold its results, so it must never change."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def bits(values: Array) -> Array:
    """Rounding to float32 hides last-digit differences, and adding zero turns -0 into 0."""
    with np.errstate(over="ignore"):
        return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)


def feature_keys(features: int) -> Array:
    """What each feature's bits are multiplied by."""
    return mix(np.arange(1, features + 1, dtype=np.uint64))


def row_hashes(X: Features, y: Array) -> Array:
    """A 64-bit hash of each encoded row with its target."""
    keys = feature_keys(X.shape[1])
    if sparse.issparse(X):
        sums = sparse.csr_array((bits(X.data), X.indices, X.indptr), shape=X.shape) @ keys
    else:
        parts = blocks(len(X), max(1, _BLOCK_VALUES // X.shape[1]))
        sums = np.concatenate([bits(X[rows]) @ keys for rows in parts])
    return mix(mix(sums) + bits(y))


@dataclass(frozen=True)
class Fingerprint:
    """The hashes of the training rows, or groups: all those up to `limit`, sorted, in `sketch`.

    `repeats` is the share of them that have a twin among the others, which is also how often a
    truly new one will. Where rows repeat by nature only their order shows that they are the same
    rows, so `places` has the line numbers of a few, and `placed` their hashes.
    """

    sketch: Array
    repeats: float
    limit: int
    places: Array
    placed: Array

    @classmethod
    def of(cls, hashes: Array, *, natural: bool, places: Array | None = None) -> "Fingerprint":
        """`hashes` may be only the least. Unless repeats are `natural`, no match is chance."""
        distinct, counts = np.unique(hashes, return_counts=True)
        repeats = float(1 - np.sum(counts == 1) / len(hashes)) if natural else 0.0
        limit = int(distinct[SKETCH_SIZE - 1]) if len(distinct) >= SKETCH_SIZE else ANY_HASH
        places = np.empty(0, np.int64) if places is None or not repeats else places
        first = np.argsort(places)[:_PLACED_ROWS]
        return cls(distinct[:SKETCH_SIZE], repeats, limit, places[first], hashes[first])

    def fresh(self, hashes: Array, places: Array) -> Array:
        """Which rows to count: all, or if some were trained on, those known not to have been."""
        known = hashes <= self.limit
        matches = np.zeros(len(hashes), dtype=bool)
        matches[known] = np.isin(hashes[known], self.sketch)
        expected = self.repeats * known.sum()
        # The rate is itself an estimate, from the training rows.
        variance = expected * (1 - self.repeats) * (1 + 2 * known.sum() / len(self.sketch))
        excess = matches.sum() > expected + _CLEAR_EXCESS * np.sqrt(variance)
        if excess or self._in_the_same_places(hashes, places):
            return known & ~matches
        return np.ones(len(hashes), dtype=bool)

    def _in_the_same_places(self, hashes: Array, places: Array) -> bool:
        near = np.flatnonzero(places <= self.places.max(initial=-1))
        _, old, new = np.intersect1d(self.places, places[near], return_indices=True)
        # In a sorted file, long runs of one row would match by chance.
        varied = np.count_nonzero(np.diff(self.placed[old])) >= _FEWEST_PLACED
        return bool(varied and np.array_equal(self.placed[old], hashes[near[new]]))
