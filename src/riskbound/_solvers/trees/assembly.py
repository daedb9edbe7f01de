"""From trees that split bins to a TreeEnsemble, which splits real values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskbound._functions.ranks import LARGEST
from riskbound._functions.trees import TreeEnsemble
from riskbound._runtime.types import Array
from riskbound._solvers.trees.binning import Column


class Tree(NamedTuple):
    """A tree as it was grown."""

    output: int
    splits: Array  # (splits, 2): the leaf and the column
    sides: Array  # (splits, 32): a bit for each bin that goes right
    values: Array  # (width, leaves)


def assemble(
    trees: Sequence[Tree], columns: Sequence[Column], baseline: Array, scale: float, width: int
) -> TreeEnsemble:
    """The ensemble whose scores are `scale * (baseline + the sum of the trees)`."""
    splits = np.concatenate([np.empty((0, 2), np.int32), *(tree.splits for tree in trees)])
    packed = np.concatenate([np.empty((0, 32), np.uint8), *(tree.sides for tree in trees)])
    # Big-endian, so that the distinct conditions come sorted by column.
    keys = np.hstack([splits[:, 1:].astype(">i4").view(np.uint8), packed])
    _, first, condition = np.unique(keys.view("V36")[:, 0], return_index=True, return_inverse=True)
    used, sides = splits[first, 1], np.unpackbits(packed[first], axis=1).view(bool)
    threshold, missing_right = np.zeros(len(used)), np.zeros(len(used), bool)
    set_length, words = np.zeros(len(used), int), [np.empty(0, np.uint32)]
    for index in np.unique(used):
        column, own = columns[index], slice(*np.searchsorted(used, [index, index + 1]))
        missing_right[own] = sides[own, column.missing_bin]
        if column.thresholds is not None:
            last_left = np.count_nonzero(~sides[own, 1:], axis=1) - 1
            threshold[own] = np.append(column.thresholds, LARGEST).take(last_left, mode="clip")
        else:
            assert column.code_bins is not None
            set_length[own] = length = len(column.code_bins) // 32 + 1
            bins = np.full(32 * length, column.missing_bin)
            bins[: len(column.code_bins)] = column.code_bins
            listed = (sides[own] != missing_right[own, None]).take(bins, axis=1)
            words.append(np.packbits(listed, bitorder="little").view("<u4"))
    return TreeEnsemble.of(
        baseline=scale * baseline,
        scale=np.full(len(baseline), scale),
        feature=np.array([column.feature for column in columns], int)[used],
        threshold=threshold,
        missing_right=missing_right,
        set_length=set_length,
        set_words=np.concatenate(words),
        split_condition=condition,
        split_leaf=splits[:, 0],
        tree_splits=np.array([len(tree.splits) for tree in trees]),
        tree_output=np.array([tree.output for tree in trees]),
        leaf_values=np.hstack(
            [np.empty((width, 0), np.float32), *(tree.values for tree in trees)]
        ).T,
    )
