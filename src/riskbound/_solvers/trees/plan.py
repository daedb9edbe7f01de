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
    l2=0.4,
    subsample=0.9,
    columns_per_tree=0.6,
    noise=1.0,
)
_LEAF_WISE = TreeSettings(
    learning_rate=0.05,
    max_leaves=32,
    max_depth=12,
    min_samples_leaf=5,
    l2=0.4,
    subsample=0.9,
    columns_per_tree=0.4,
    columns_per_split=0.7,
    noise=0.3,
)
# Smooth, nearly additive functions are learnt best by small trees that differ much.
_SHALLOW = replace(_SYMMETRIC, max_depth=4, subsample=0.5, columns_per_tree=0.7, noise=2.5)

_MOST_ROUNDS = 1000
# On a cluster, each level of each tree is a round trip.
_MOST_STREAMED_ROUNDS = 400
_LEAST_ROUNDS = 20
# A few rows are often separable, and their loss would fall for ever.
_ROUNDS_A_ROW = 5
# When the budget allows fewer rounds the steps grow, up to this many times.
_MOST_HASTE = 5
# A step of reweighted least squares is shorter than Newton's.
_ABSOLUTE_HASTE = 2
# All the leaves of a model hold at most this many values, of four bytes.
_MOST_VALUES = 4_000_000
# A tree on a wide table looks at about this many columns, or a tenth of them if that is more.
_ENOUGH_COLUMNS = 50
# With fewer, rounded up, a tree misses interactions, and fits as noise what the others explain.
_FEWEST_COLUMNS = 2.5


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

    name: str
    settings: TreeSettings
    rounds: int


def default_work(n_rows: int, n_columns: int, n_outputs: int) -> float:
    """The operations that a table is worth. One takes about a nanosecond."""
    return 3.5e9 + n_rows * (900 * min(n_columns, 100) + 10_000 * min(n_outputs, 30))


def most_bins(n_rows: int, n_columns: int) -> int:
    """Scanning bins costs more than summing rows on a wide table, where fine cuts matter least."""
    return 255 if n_columns <= 30 or n_rows > 50_000 else 63 if n_columns <= 200 else 31


def plans(shape: Shape, work: float, *, streamed: bool, absolute: bool) -> list[Plan]:
    """The kinds of tree to grow, which share the work in proportion to the cost of a round."""
    # Each fourfold of the rows, beyond the panel's, supports one more level.
    deeper = min(2, max(0, round(math.log(max(1, shape.training_rows) / 8000, 4))))
    kinds = {"symmetric": replace(_SYMMETRIC, max_depth=_SYMMETRIC.max_depth + deeper)}
    if not streamed:
        kinds["leaf_wise"] = replace(_LEAF_WISE, max_leaves=_LEAF_WISE.max_leaves << deeper)
    if not streamed and not deeper and shape.outputs == 1:
        kinds["shallow"] = _SHALLOW
    most_columns, most_in_leaf = (
        max(0.1, _ENOUGH_COLUMNS / shape.columns),
        max(1, shape.training_rows // 20),
    )
    fewest_columns = min(1.0, _FEWEST_COLUMNS / shape.columns)
    for name, kind in kinds.items():
        kinds[name] = replace(
            kind,
            columns_per_tree=max(min(kind.columns_per_tree, most_columns), fewest_columns),
            min_samples_leaf=min(kind.min_samples_leaf, most_in_leaf),
        )
    values = shape.outputs * sum(kind.most_leaves(shape.training_rows) for kind in kinds.values())
    affordable = min(
        work / sum(round_work(shape, kind) for kind in kinds.values()), _MOST_VALUES / values
    )
    most = _MOST_STREAMED_ROUNDS if streamed else _MOST_ROUNDS
    rounds = int(max(_LEAST_ROUNDS, min(most, affordable / shape.folds)))
    haste = min(
        _MOST_HASTE, math.sqrt(_MOST_ROUNDS / rounds) * (_ABSOLUTE_HASTE if absolute else 1)
    )
    rounds = min(rounds, _LEAST_ROUNDS + _ROUNDS_A_ROW * shape.training_rows)
    return [
        Plan(name, replace(kind, learning_rate=kind.learning_rate * haste), rounds)
        for name, kind in kinds.items()
    ]


def round_work(shape: Shape, settings: TreeSettings) -> float:
    """The operations in one round on one fold."""
    leaves = settings.most_leaves(shape.training_rows)
    depth = math.log2(leaves) * (1 if settings.symmetric else 1.3)
    sampled_cells = shape.training_rows * settings.subsample * shape.columns
    summing = 0.6 * sampled_cells * (1 + 0.25 * depth)
    scanning = leaves * shape.bins * (0.5 + 0.8 * settings.columns_per_split)
    by_row = shape.rows * (2 + depth + 8 * shape.outputs)
    return 50_000 + by_row + settings.columns_per_tree * (summing + scanning)
