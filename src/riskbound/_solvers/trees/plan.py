"""The settings of a fit that needs no tuning, from the table's shape and a budget of work.

The constants were chosen on the accuracy panel, `python -m benchmarks.panel`.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from riskbound._solvers.trees.state import TreeSettings

#: A category with fewer rows than this has no bin of its own.
LEAST_CATEGORY_ROWS = 10

_SYMMETRIC = TreeSettings(
    learning_rate=0.07,
    symmetric=True,
    max_depth=6,
    min_samples_leaf=1,
    l2=1.0,
    subsample=0.9,
    columns_per_tree=0.7,
    noise=1.5,
)
_LEAF_WISE = TreeSettings(
    learning_rate=0.05,
    max_leaves=32,
    max_depth=12,
    min_samples_leaf=5,
    l2=1.0,
    subsample=0.7,
    columns_per_tree=0.5,
    columns_per_split=0.7,
    noise=1.5,
)
_MOST_ROUNDS = 1200
_LEAST_ROUNDS = 20
# A few rows are often separable, and their loss would fall for ever.
_ROUNDS_A_ROW = 5
# When the budget allows fewer rounds the steps grow, up to this many times.
_MOST_HASTE = 5
# All the leaves of a model hold at most this many values, of four bytes.
_MOST_VALUES = 4_000_000
# A tree on a wide table looks at about this many columns, or a tenth of them if that is more.
_ENOUGH_COLUMNS = 50


class Shape(NamedTuple):
    """What the work depends on. `training_rows` is the mean over the folds."""

    rows: int
    training_rows: int
    columns: int
    bins: int
    outputs: int
    folds: int


class Plan(NamedTuple):
    """One kind of tree, and the most rounds that it gets on each fold."""

    settings: TreeSettings
    rounds: int


def default_work(n_rows: int, n_columns: int, n_outputs: int) -> float:
    """The operations that a table is worth. One takes about a nanosecond."""
    return 4e9 + n_rows * (1500 * min(n_columns, 100) + 10_000 * min(n_outputs, 30))


def most_bins(n_rows: int, n_columns: int) -> int:
    """Scanning bins costs more than summing rows on a wide table, where fine cuts matter least."""
    return 255 if n_columns <= 30 or n_rows > 50_000 else 63 if n_columns <= 200 else 31


def plans(shape: Shape, work: float, symmetric_only: bool = False) -> list[Plan]:
    """The kinds of tree to grow, which share the work equally."""
    # Each fourfold of the rows, beyond the panel's, supports one more level.
    deeper = min(2, max(0, round(math.log(max(1, shape.training_rows) / 8000, 4))))
    kinds = [replace(_SYMMETRIC, max_depth=_SYMMETRIC.max_depth + deeper)]
    if not symmetric_only:
        kinds.append(replace(_LEAF_WISE, max_leaves=_LEAF_WISE.max_leaves << deeper))
    found = []
    for kind in kinds:
        share = min(kind.columns_per_tree, max(0.1, _ENOUGH_COLUMNS / shape.columns))
        least = min(kind.min_samples_leaf, max(1, shape.training_rows // 20))
        kind = replace(kind, columns_per_tree=share, min_samples_leaf=least)
        values = kind.most_leaves(shape.training_rows) * shape.outputs
        affordable = min(work / round_work(shape, kind), _MOST_VALUES / values)
        rounds = int(max(_LEAST_ROUNDS, min(_MOST_ROUNDS, affordable / shape.folds / len(kinds))))
        haste = min(_MOST_HASTE, math.sqrt(_MOST_ROUNDS / rounds))
        rounds = min(rounds, _LEAST_ROUNDS + _ROUNDS_A_ROW * shape.training_rows)
        found.append(Plan(replace(kind, learning_rate=kind.learning_rate * haste), rounds))
    return found


def round_work(shape: Shape, settings: TreeSettings) -> float:
    """The operations in one round on one fold."""
    leaves = settings.most_leaves(shape.training_rows)
    depth = math.log2(leaves) * (1 if settings.symmetric else 1.3)
    sampled_cells = shape.training_rows * settings.subsample * shape.columns
    summing = 0.6 * sampled_cells * (1 + 0.25 * depth)
    scanning = leaves * shape.bins * (0.5 + 0.8 * settings.columns_per_split)
    by_row = shape.rows * (6 + depth + 4 * shape.outputs)
    return 50_000 + by_row + settings.columns_per_tree * (summing + scanning)
