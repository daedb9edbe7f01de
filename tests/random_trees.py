"""Ensembles of random trees, and a naive way to evaluate them."""

import numpy as np

from riskbound._functions.ranks import LARGEST
from riskbound._functions.tree_loops import EVERY_LEAF
from riskbound._functions.trees import TreeEnsemble

#: Columns 0 to 2 are numbers. Column 3 has 20 categories, and column 4 has 90.
N_FEATURES = 5


def random_ensemble(seed, n_outputs=1, width=1, n_trees=12):
    random = np.random.default_rng(seed)
    feature = np.arange(30) % N_FEATURES
    set_length = np.array([0, 0, 0, 1, 3])[feature]
    threshold = np.where(set_length, 0, random.normal(size=30).round(1))
    threshold[0] = LARGEST
    set_words = random.integers(2**32, size=set_length.sum())
    set_words[0] = 0
    counts = np.arange(n_trees) % 3 * 3
    symmetric = np.arange(n_trees) % 2 == 0
    split_leaf = [
        EVERY_LEAF if every else random.integers(made + 1)
        for count, every in zip(counts, symmetric, strict=True)
        for made in range(count)
    ]
    return TreeEnsemble.of(
        baseline=random.normal(size=n_outputs),
        scale=np.full(n_outputs, 4),
        feature=feature,
        threshold=threshold,
        missing_right=random.random(30) < 0.5,
        set_length=set_length,
        set_words=set_words,
        split_condition=random.permutation(len(split_leaf)) % 30,
        split_leaf=split_leaf,
        tree_splits=counts,
        tree_output=random.integers(n_outputs - width + 1, size=n_trees),
        leaf_values=random.normal(size=(np.where(symmetric, 2**counts, counts + 1).sum(), width)),
    )


def awkward_rows(n_rows, seed=0):
    """Values on the thresholds, missing and infinite ones, and codes of no category."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, N_FEATURES)).round(1)
    X[:, 3:] = random.integers([20, 90], size=(n_rows, 2))
    odd = random.random(X.shape) < 0.25
    X[odd] = random.choice([np.nan, np.inf, -np.inf, -1, 2.5, 32, 97, 65535, 1e10], odd.sum())
    return X


def goes_right(trees, condition, row):
    value, usual = row[trees.feature[condition]], trees.missing_right[condition]
    if np.isnan(value):
        return usual
    if not trees.set_length[condition]:
        return min(value, LARGEST) > trees.threshold[condition]
    words = trees.set_words[trees.set_length[:condition].sum() :][: trees.set_length[condition]]
    is_code = 0 <= value < 32 * len(words) and value == int(value)
    return usual != bool(is_code and words[int(value) // 32] >> int(value) % 32 & 1)


def naive_scores(trees, X):
    """The format's description, followed one row and one split at a time."""
    sums = np.zeros((len(X), len(trees.baseline)))
    for row, total in zip(X, sums, strict=True):
        splits, first_leaf = zip(trees.split_condition, trees.split_leaf, strict=True), 0
        for count, output in zip(trees.tree_splits, trees.tree_output, strict=True):
            leaf, n_leaves = 0, 1
            for condition, parent in (next(splits) for _ in range(count)):
                if parent in (leaf, EVERY_LEAF) and goes_right(trees, condition, row):
                    leaf = n_leaves + leaf * (parent == EVERY_LEAF)
                n_leaves += n_leaves if parent == EVERY_LEAF else 1
            values = trees.leaf_values[first_leaf + leaf]
            total[output : output + len(values)] += values
            first_leaf += n_leaves
    return trees.baseline + trees.scale * sums
