"""Recognising rows that the model was trained on, without keeping them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features

ANY_HASH = 2**64 - 1
# Enough to see a few per cent of overlap in a table of any size, in 16 kB.
_SKETCH_SIZE = 2048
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
    """The smallest hashes of the training rows: a sample that new data can be sampled to match.

    `repeats` is the share of training rows that have a twin among the others, which is also how
    often a truly new row will have one.
    """

    sketch: Array
    repeats: float

    @classmethod
    def of(cls, hashes: Array) -> "Fingerprint":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:_SKETCH_SIZE], float(1 - np.sum(counts == 1) / len(hashes)))

    @property
    def limit(self) -> int:
        """Greater hashes than this tell nothing."""
        return int(self.sketch[-1]) if len(self.sketch) == _SKETCH_SIZE else ANY_HASH

    def overlap(self, hashes: Array) -> float | None:
        """The share of these rows that were trained on, if that is too high to be chance."""
        if not len(hashes := hashes[hashes <= self.limit]):
            return None
        share = float(np.isin(hashes, self.sketch).mean())
        noise = 4 * np.sqrt(self.repeats * (1 - self.repeats) / len(np.unique(hashes)))
        return share if share > self.repeats + max(noise, 0.1 * (1 - self.repeats)) else None
