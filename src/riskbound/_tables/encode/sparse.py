"""The features of a LIBSVM file or a sparse matrix."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array, Features
from riskbound._tables.encode.base import (
    UNSEEN_FEATURE,
    CellWarnings,
    ColumnEncoder,
    SparseEntries,
    description,
)
from riskbound._tables.encode.scaling import ColumnStats, centres_and_scales
from riskbound._tables.encode.text import inverse_document_frequency, tf_idf
from riskbound._tables.limits import check_room
from riskbound._tables.state import require, require_vectors
from riskbound._tables.table import Table
from riskbound._tables.wording import plural

# Features this full, or this few, are an ordinary table that was saved in a sparse format.
_DENSE_SHARE = 0.25
_FEW_FEATURES = 200
# Whole positive numbers in this many sparse features are counts of words or the like.
_LEAST_VOCABULARY = 1_000
_COUNT_SHARE = 0.05
# Up to this index a direct table of positions is smaller than a batch, and beats searching.
_DIRECT_INDICES = 2**22


@dataclass(frozen=True, eq=False)
class SparseEncoder(ColumnEncoder):
    """(x - centre) / scale for the block's columns `indices`, the ones that training used.

    The arrays have shape (width,). With `counts`, the features are instead tf-idf with the
    weights 1 / scale.
    """

    tag: ClassVar[str] = "sparse"
    packs: ClassVar[bool] = False
    indices: Array
    centre: Array
    scale: Array
    counts: bool

    def __post_init__(self) -> None:
        require_vectors(self.indices.size, "iff", self.indices, self.centre, self.scale)
        require(self.width and self.indices[0] >= 0, "no sparse features")
        require((np.diff(self.indices) > 0).all() and (self.scale > 0).all(), "sparse features")

    @classmethod
    def fit(cls, block: Features) -> "SparseEncoder":
        """Learn the scales from a block that has a non-zero. Memory follows the non-zeros."""
        n_rows, values = block.shape[0], block.data[block.data != 0]
        used = block.indices[block.data != 0].astype(np.int64)
        indices, rows_using = np.unique(used, return_counts=True)
        features, width = _positions(indices, used), len(indices)
        share = len(values) / (n_rows * width)
        centre, scale = np.zeros(width), np.ones(width)
        if share >= _DENSE_SHARE or width <= _FEW_FEATURES:
            check_room(16 * width * n_rows, "the features")
            columns = np.zeros((width, n_rows))
            columns[features, _rows(block)[block.data != 0]] = values
            return cls(indices, *centres_and_scales([ColumnStats.of(c) for c in columns]), False)
        whole = values.min() > 0 and values.max() > 1 and bool((values == np.floor(values)).all())
        if whole and width >= _LEAST_VOCABULARY and share <= _COUNT_SHARE:
            return cls(indices, centre, 1 / inverse_document_frequency(rows_using, n_rows), True)
        if np.abs(values).max() > 1:
            scale = np.zeros(width)
            np.maximum.at(scale, features, np.abs(values))
        return cls(indices, centre, scale, False)

    @property
    def inputs(self) -> tuple[str, ...]:
        return ()

    @property
    def width(self) -> int:
        return len(self.indices)

    def feature_names(self) -> list[str]:
        return [f"feature {index}" for index in self.indices.tolist()]

    def feature_columns(self) -> list[str]:
        return self.feature_names()

    def centres_and_scales(self) -> tuple[Array, Array]:
        return super().centres_and_scales() if self.counts else (self.centre, self.scale)

    def encode(self, table: Table, tally: CellWarnings) -> Array | SparseEntries:
        if (block := table.block) is None:
            raise InputError(
                f"The model was trained on sparse features, which {table.source} does not have."
            )
        rows, features = _rows(block), _positions(self.indices, block.indices)
        stored = block.data != 0
        kept = stored & (features >= 0)
        entries = SparseEntries(rows[kept], features[kept], block.data[kept])
        if self.counts:  # New words are to be expected, so they are not worth a warning.
            return tf_idf(entries, 1 / self.scale)
        tally.record(table, "", UNSEEN_FEATURE, np.unique(rows[stored & ~kept]))
        if not self.centre.any():
            values = entries.values / self.scale[entries.features]
            return SparseEntries(entries.rows, entries.features, values)
        dense = np.zeros((len(table), self.width))
        dense[entries.rows, entries.features] = entries.values
        dense -= self.centre
        dense /= self.scale
        return dense

    def describe(self) -> list[dict[str, Any]]:
        if self.counts:
            treatment = "read as counts and weighted by tf-idf"
        elif self.centre.any():
            treatment = "centred and scaled"
        elif (self.scale != 1).any():
            treatment = "each divided by its largest size"
        else:
            treatment = "used as they are"
        sentence = f"{plural(self.width, 'numbered feature')}, {treatment}."
        return [description("features", "sparse", sentence, 0)]


def _rows(block: Features) -> Array:
    return np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))


def _positions(known: Array, indices: Array) -> Array:
    """Where each index stands in the sorted `known`, or -1."""
    if known[-1] < _DIRECT_INDICES:
        direct = np.full(known[-1] + 2, -1, dtype=np.int32)
        direct[known] = np.arange(len(known))
        return direct.take(indices, mode="clip")
    positions = np.searchsorted(known, indices).clip(max=len(known) - 1)
    return np.where(known[positions] == indices, positions, -1)
