"""A sum of decision trees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from riskbound._functions.function import Function
from riskbound._functions.ranks import MISSING, Ranker
from riskbound._functions.tree_loops import EVERY_LEAF, RankTests, add_by_row, add_by_split
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

MOST_LEAVES = 2**15

# A block's ranks and leaf numbers stay in the fastest caches while all the trees pass over it.
_BLOCK_ROWS = 1024
# Up to this many rows, starting a loop over them for each split costs more than their tests.
_FEW_ROWS = 4
_TYPES = {
    "baseline": np.float64,
    "scale": np.float64,
    "feature": np.int32,
    "threshold": np.float64,
    "missing_right": np.bool_,
    "set_length": np.int32,
    "set_words": np.uint32,
    "split_condition": np.int32,
    "split_leaf": np.int16,
    "tree_splits": np.int32,
    "tree_output": np.int32,
    "leaf_values": np.float32,
}


@dataclass(frozen=True)
class TreeEnsemble(Function):
    """The scores are `baseline + scale * (the sum of the trees' leaf values)`, both (outputs,).

    A *condition* sends a row left or right by the value of its `feature`. A missing value goes
    right if `missing_right`. If `set_length` is 0, a number goes right if it exceeds `threshold`.
    Otherwise the condition owns the next `set_length` of `set_words`, in which bit c % 32 of word
    c // 32 is set if the category c goes the other way from a missing value; any other value goes
    the same way.

    A *tree* owns the next `tree_splits` splits. It starts as leaf 0. Each split moves the rows of
    leaf `split_leaf` that `split_condition` sends right to a new leaf, which takes the next
    number. In a symmetric tree every split has EVERY_LEAF, and moves rows from each leaf i of the
    n so far to leaf n + i. The tree's leaves own the next rows of `leaf_values`, (leaves, width),
    which are added to the outputs from `tree_output` on.
    """

    kind: ClassVar[str] = "trees"

    baseline: Array
    scale: Array
    feature: Array
    threshold: Array
    missing_right: Array
    set_length: Array
    set_words: Array
    split_condition: Array
    split_leaf: Array
    tree_splits: Array
    tree_output: Array
    leaf_values: Array

    def scores(self, X: Array) -> Array:
        """(rows, outputs), for dense X with NaN for missing values and codes for categories."""
        ranker, _ = self._ranked
        sums = np.empty((len(X), len(self.baseline)))

        def score(rows: slice) -> None:
            sums[rows] = self._sums(ranker(X[rows]), 0, len(self.tree_splits))

        parallel_map(score, blocks(len(X), _BLOCK_ROWS))
        return self.baseline + self.scale * sums

    def staged_scores(self, X: Array, trees_a_stage: int) -> Iterator[Array]:
        """Yield the scores after each `trees_a_stage` trees."""
        cuts = blocks(len(X), _BLOCK_ROWS)
        ranks = [self._ranked[0](X[rows]) for rows in cuts]
        sums = np.zeros((len(X), len(self.baseline)))
        for first in range(0, len(self.tree_splits), trees_a_stage):
            for rows, block in zip(cuts, ranks, strict=True):
                sums[rows] += self._sums(block, first, first + trees_a_stage)
            yield self.baseline + self.scale * sums

    def validate(self, n_features: int, n_outputs: int) -> None:
        """Raise ValueError unless the arrays are sound. The compiled loops check no bounds."""
        for name, dtype in _TYPES.items():
            array, axes = getattr(self, name), 2 if name == "leaf_values" else 1
            sound = isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == axes
            _require(sound and bool(np.isfinite(array).all()), name)
        n_conditions, width = len(self.feature), self.leaf_values.shape[1]
        _require(len(self.baseline) == len(self.scale) == n_outputs, "baseline")
        _require(_within(self.feature, n_conditions, 0, n_features), "feature")
        _require(len(self.threshold) == len(self.missing_right) == n_conditions, "threshold")
        _require(_within(self.set_length, n_conditions, 0, MISSING // 32 + 2), "set_length")
        _require(self.set_length.sum(dtype=np.int64) == len(self.set_words), "set_words")
        _require(
            np.all(
                self.set_words[self.set_starts[1:][self.set_length > MISSING // 32] - 1] < 2**31
            ),
            "set_words",
        )
        n_trees = len(self.tree_splits)
        _require(_within(self.tree_splits, n_trees, 0, MOST_LEAVES), "tree_splits")
        _require(_within(self.tree_output, n_trees, 0, n_outputs - width + 1), "tree_output")
        n_splits = int(self.split_starts[-1])
        _require(_within(self.split_condition, n_splits, 0, n_conditions), "split_condition")
        _require(_within(self.split_leaf, n_splits, EVERY_LEAF, MOST_LEAVES), "split_leaf")
        tree = np.repeat(np.arange(n_trees), self.tree_splits)
        # A split of a leaf that only a later split makes would be a cycle.
        _require(
            np.all(self.split_leaf <= np.arange(n_splits) - self.split_starts[tree]), "split_leaf"
        )
        _require(np.all((self.split_leaf == EVERY_LEAF) == self.symmetric[tree]), "split_leaf")
        _require(np.all(self.tree_splits[self.symmetric] < MOST_LEAVES.bit_length()), "tree_splits")
        _require(width > 0 and self.leaf_starts[-1] == len(self.leaf_values), "leaf_values")
        _require(np.all(self._ranked[1].cut < MISSING - 1), "threshold")

    def to_onnx(self, graph: "Graph", X: str) -> str:
        from riskbound._functions.onnx.trees import add_trees

        return add_trees(graph, X, self)

    @classmethod
    def sum_of(cls, parts: Sequence["TreeEnsemble"], weights: Sequence[float]) -> "TreeEnsemble":
        """The weighted sum of ensembles with the same `scale`. Equal conditions are merged."""
        joined = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(cls)
        }
        first_conditions = np.cumsum([0, *(len(part.feature) for part in parts)])[:-1]
        conditions = joined["split_condition"] + np.repeat(
            first_conditions, [len(part.split_leaf) for part in parts]
        )
        is_set = joined["set_length"] > 0
        keys = np.column_stack(
            [
                joined["feature"],
                joined["threshold"],
                joined["missing_right"],
                is_set * is_set.cumsum(),
            ]
        )
        _, first, merged = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        kept = np.sort(first)
        factors = np.repeat(weights, [len(part.leaf_values) for part in parts])[:, None]
        joined |= {
            name: joined[name][kept]
            for name in ("feature", "threshold", "missing_right", "set_length")
        }
        joined |= {
            "baseline": np.asarray(weights) @ [part.baseline for part in parts],
            "scale": parts[0].scale,
            "split_condition": np.searchsorted(kept, first[merged])[conditions],
            "leaf_values": joined["leaf_values"] * factors.astype(np.float32),
        }
        return cls.of(**joined)

    @classmethod
    def of(cls, **arrays: Array) -> "TreeEnsemble":
        """An ensemble of these arrays, each converted to its proper type."""
        return cls(**{name: np.ascontiguousarray(arrays[name], _TYPES[name]) for name in _TYPES})

    @cached_property
    def split_starts(self) -> Array:
        """Where each tree's splits begin, and the last one's end."""
        return _starts(self.tree_splits)

    @cached_property
    def set_starts(self) -> Array:
        """Where each condition's words begin, and the last one's end."""
        return _starts(self.set_length)

    @cached_property
    def symmetric(self) -> Array:
        """Whether each tree is symmetric; one without a split is not."""
        first = np.append(self.split_leaf, 0)[self.split_starts[:-1]]
        return (first == EVERY_LEAF) & (self.tree_splits > 0)

    @cached_property
    def leaf_starts(self) -> Array:
        """Where each tree's leaves begin, and the last one's end."""
        levels = self.tree_splits * self.symmetric
        return _starts(np.where(self.symmetric, 1 << levels, self.tree_splits + 1))

    @cached_property
    def _ranked(self) -> tuple[Ranker, RankTests]:
        """What ranks the features that are used, and the conditions on those ranks."""
        keys, column = np.unique(
            2 * self.feature.astype(np.int64) + (self.set_length > 0), return_inverse=True
        )
        cut = np.zeros(len(column), np.int64)
        thresholds: list[Array | None] = []
        groups = np.split(np.argsort(column), np.cumsum(np.bincount(column)))
        for key, conditions in zip(keys, groups, strict=False):
            distinct, cut[conditions] = np.unique(self.threshold[conditions], return_inverse=True)
            thresholds.append(None if key % 2 else distinct)
        # Copies, as an array that is read-only or strided would need the loop compiled anew.
        tests = RankTests(
            column, cut, self.missing_right.copy(), self.set_starts, self.set_words.copy()
        )
        return Ranker(keys // 2, thresholds), tests

    @cached_property
    def _trees(self) -> tuple[Array, ...]:
        arrays = self.split_condition, self.split_leaf, self.tree_output, self.leaf_values
        return (
            self.split_starts,
            self.leaf_starts,
            *(np.require(one, None, ["C", "W", "A"]) for one in arrays),
        )

    def _sums(self, ranks: Array, first: int, stop: int) -> Array:
        """The sums of the trees from `first` to `stop`, (rows, outputs)."""
        n_rows, n_outputs = ranks.shape[1], len(self.baseline)
        job = ranks, self._ranked[1], *self._trees, first, stop
        if n_rows <= _FEW_ROWS and stop - first == len(self.tree_splits):
            sums = np.zeros((n_rows, n_outputs))
            add_by_row(*job, np.empty(len(self.feature), np.bool_), sums)
            return sums
        vectors = self.leaf_values.shape[1] > 1
        sums = np.zeros((n_rows, n_outputs) if vectors else (n_outputs, n_rows))
        add_by_split(*job, np.empty(n_rows, np.uint16), sums)
        return sums if vectors else sums.T


def _starts(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _within(indices: Array, count: int, low: int, stop: int) -> bool:
    return len(indices) == count and bool(np.all((indices >= low) & (indices < stop)))


def _require(sound: object, name: str) -> None:
    if not sound:
        raise ValueError(f"the trees' array {name!r} is damaged")
