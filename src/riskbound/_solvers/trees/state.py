"""The records that the compiled stages share while one tree grows.

Growing alternates between two sides. The side of the rows (`rows.py`) carries out a `STEP`, and
sums histograms. The side of the tree (`grower.py`) reads only those, and writes the next step.
So the rows may be shared out among threads or machines, and the columns among threads.

A histogram has four int32 sums for each bin: HESSIAN, COUNT, GRADIENT and SECOND_GRADIENT, which
is used by trees with a vector in each leaf. Integer sums are exact, so neither the order of the
rows nor subtracting a sibling's histogram changes them. "Gradient" here is minus the loss's slope.
"""

from dataclasses import dataclass

import numpy as np

from riskbound._functions.trees import MOST_LEAVES
from riskbound._runtime.compile import compiled

HESSIAN, COUNT, GRADIENT, SECOND_GRADIENT = range(4)
SUMS = 4
#: Bins are scanned this many at a time, so each column is padded to a multiple.
GROUP = 8
MOST_SYMMETRIC_DEPTH = 10

# The kinds of step: sample the rows and sum the root; split leaves; sum the finished leaves.
ROOT, SPLIT, FINISH = range(3)
NO_LEAF = -1


@dataclass(frozen=True)
class TreeSettings:
    """How each tree is grown.

    A symmetric tree has one split for each of its `max_depth` levels. `noise` is the deviation of
    what is added to each cut's gain, in units of the gain that a useless cut has by chance.
    """

    learning_rate: float = 0.1
    symmetric: bool = False
    max_leaves: int = 31
    max_depth: int = MOST_LEAVES
    min_samples_leaf: int = 20
    min_hessian: float = 1e-3
    l2: float = 0.0
    subsample: float = 1.0
    columns_per_tree: float = 1.0
    columns_per_split: float = 1.0
    noise: float = 0.0
    category_smoothing: float = 10.0

    def most_leaves(self, n_rows: int) -> int:
        """The most leaves that a tree on so many rows can have."""
        if self.symmetric:
            return int(2 ** min(self.max_depth, MOST_SYMMETRIC_DEPTH))
        return max(1, min(self.max_leaves, MOST_LEAVES, n_rows // self.min_samples_leaf))


# `offset` is the place of the column's first sum in a histogram.
COLUMN = np.dtype(
    [
        ("index", np.int32),
        ("offset", np.int32),
        ("n_bins", np.int32),
        ("monotonic", np.int8),
        ("ordered", np.bool_),
        ("has_missing", np.bool_),
    ],
    align=True,
)

# A SPLIT step moves rows from each leaf `first + i` to the leaf `n_leaves - count + i`, for i below
# `count`, where `goes_right` holds for their bin in `column`. Any step then sums the histogram of
# each leaf `built[i]` into the slot `slot + i`, for i below `n_built`.
STEP = np.dtype(
    [
        *[(name, np.int64) for name in ("kind", "first", "count", "n_leaves", "column")],
        *[(name, np.int64) for name in ("slot", "n_built", "n_columns", "size", "seed", "n_rows")],
        *[(name, np.float64) for name in ("subsample", "dither")],
        ("output", np.int64),
        *[(name, np.float64) for name in ("gradient_scale", "hessian_scale", "rounder")],
        ("built", np.int32, (2 ** (MOST_SYMMETRIC_DEPTH - 1),)),
        ("goes_right", np.uint8, (256,)),
    ],
    align=True,
)

# The settings, with the floats in the units of the histograms. A leaf numbered below `kept_slots`
# keeps its histogram in the slot of that number. Two spare slots follow, and then `most_built` for
# each further thread.
RULES = np.dtype(
    [
        *[(name, np.int64) for name in ("symmetric", "max_leaves", "max_depth", "min_count")],
        *[(name, np.int64) for name in ("columns_per_split", "monotonic", "n_splits")],
        *[(name, np.int64) for name in ("kept_slots", "most_built")],
        *[(name, np.float32) for name in ("l2", "min_hessian", "noise", "category_smoothing")],
    ],
    align=True,
)

# A leaf that is `open` may be split, and its histogram is in `slot`. Its best split has `gain`,
# and would send `right_sums` of its `sums` right. Its value must lie from `lower` to `upper`.
LEAF = np.dtype(
    [
        ("sums", np.int32, (SUMS,)),
        ("right_sums", np.int32, (SUMS,)),
        *[(name, np.int64) for name in ("depth", "slot", "open", "column")],
        *[(name, np.float32) for name in ("gain", "lower", "upper")],
        ("goes_right", np.uint8, (256,)),
    ],
    align=True,
)

# The best split among one thread's columns: the bins up to `cut` go left. `missing_right` is -1 if
# there are no missing values to decide by. The padding gives each a cache line to itself.
CANDIDATE = np.dtype(
    [
        *[(name, np.int64) for name in ("column", "cut", "missing_right")],
        ("gain", np.float32),
        ("padding", np.uint8, (100,)),
    ],
    align=True,
)


@compiled(inline=True, allocates=False, internal=True)
def random_bits(seed: int, counter: int) -> int:
    """32 bits that depend on nothing but the arguments: the finaliser of SplitMix64."""
    x = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(x >> np.uint64(32))  # type: ignore[return-value]
