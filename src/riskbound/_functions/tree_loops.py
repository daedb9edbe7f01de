"""The compiled loops that add up trees, whose arrays are described in `TreeEnsemble`."""

from typing import NamedTuple

import numpy as np

from riskbound._functions.ranks import MISSING
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import item
from riskbound._runtime.types import Array

#: In `split_leaf`: the split applies to every leaf, as in a symmetric tree.
EVERY_LEAF = -1


class RankTests(NamedTuple):
    """The conditions in terms of ranks: each one's row of ranks, and its cut or its set."""

    column: Array
    cut: Array
    missing_right: Array
    set_start: Array
    set_words: Array


@compiled(allocates=False)
def add_by_split(
    ranks: Array,
    tests: RankTests,
    split_starts: Array,
    leaf_starts: Array,
    split_condition: Array,
    split_leaf: Array,
    tree_output: Array,
    values: Array,
    first: int,
    stop: int,
    leaves: Array,
    sums: Array,
) -> None:
    """Every split is put to all the rows, which vectorises and has no branch to mispredict.

    Numba widens arithmetic to 64 bits. The casts back to 16 let a register hold more rows.
    """
    n_rows, width = len(leaves), values.shape[1]
    columns, cuts, missing_right, set_starts, words = tests
    for tree in range(first, stop):
        for row in range(n_rows):
            leaves[row] = 0
        for made in range(split_starts[tree + 1] - split_starts[tree]):
            split = split_starts[tree] + made
            condition, parent = split_condition[split], np.uint16(split_leaf[split])
            every = split_leaf[split] == EVERY_LEAF
            compared = np.uint16(0 if every else MISSING)
            parent = np.uint16(parent & compared)
            step = np.uint16(1 << made if every else made + 1 - parent)
            column, start = np.uint64(columns[condition]), set_starts[condition]
            n_words, usual = set_starts[condition + 1] - start, missing_right[condition]
            if n_words == 0:
                # Adding one turns the rank of a missing value from the greatest to the least.
                shift = np.uint16(0 if usual else 1)
                cut = np.uint16(cuts[condition] + shift)
                for row in range(n_rows):
                    right = np.uint16(ranks[column, row] + shift) > cut
                    here = np.uint16(leaves[row] & compared) == parent
                    leaves[row] += step if right & here else np.uint16(0)
            elif n_words == 1:
                word = words[start]
                for row in range(n_rows):
                    code = ranks[column, row]
                    bit = np.uint32(np.uint32(1) << np.uint32(code & 31))
                    listed = (code < np.uint16(32)) & (np.uint32(word & bit) != np.uint32(0))
                    here = np.uint16(leaves[row] & compared) == parent
                    leaves[row] += step if (listed != usual) & here else np.uint16(0)
            else:
                for row in range(n_rows):
                    code = np.int64(ranks[column, row])
                    inside = code >> 5 < n_words
                    word = words[np.uint64(start + (code >> 5) * inside)]
                    listed = inside & ((word >> (code & 31)) & 1 != 0)
                    here = np.uint16(leaves[row] & compared) == parent
                    leaves[row] += step * ((listed != usual) & here)
        first_leaf, output = np.uint64(leaf_starts[tree]), np.uint64(tree_output[tree])
        if width == 1:
            for row in range(n_rows):
                sums[output, row] += item(values, first_leaf + leaves[row])
        else:
            for row in range(n_rows):
                leaf = first_leaf + leaves[row]
                for k in range(np.uint64(width)):
                    sums[row, output + k] += values[leaf, k]


@compiled(allocates=False)
def add_by_row(
    ranks: Array,
    tests: RankTests,
    split_starts: Array,
    leaf_starts: Array,
    split_condition: Array,
    split_leaf: Array,
    tree_output: Array,
    values: Array,
    first: int,
    stop: int,
    right: Array,
    sums: Array,
) -> None:
    """The same sums, always (rows, outputs). A row meets each condition once, for all the trees."""
    columns, cuts, missing_right, set_starts, words = tests
    for row in range(len(sums)):
        for condition in range(len(right)):
            rank, usual = np.int64(ranks[columns[condition], row]), missing_right[condition]
            start, end = set_starts[condition], set_starts[condition + 1]
            if start == end:
                right[condition] = usual if rank == MISSING else rank > cuts[condition]
            else:
                word = words[start + (rank >> 5)] if start + (rank >> 5) < end else 0
                right[condition] = ((word >> (rank & 31)) & 1 != 0) != usual
        for tree in range(first, stop):
            leaf, start = 0, split_starts[tree]
            for made in range(split_starts[tree + 1] - start):
                goes = right[np.uint32(item(split_condition, start + made))]
                parent = item(split_leaf, start + made)
                if parent == EVERY_LEAF:
                    leaf += int(goes) << made
                else:
                    leaf = made + 1 if goes & (leaf == parent) else leaf
            for k in range(values.shape[1]):
                sums[row, tree_output[tree] + k] += values[leaf_starts[tree] + leaf, k]
