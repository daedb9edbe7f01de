from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from riskbound._functions.ranks import MISSING, Ranker
from riskbound._functions.trees import TreeEnsemble
from tests.random_trees import N_FEATURES, awkward_rows, naive_scores, random_ensemble

SHAPES = [(1, 1), (3, 1), (3, 3)]


@pytest.mark.parametrize("n_thresholds", [0, 1, 2, 7, 8, 300])
def test_a_rank_counts_the_thresholds_below(n_thresholds):
    X, thresholds = awkward_rows(200), np.arange(n_thresholds) / 10 - 0.3
    expected = np.where(np.isnan(X[:, 1]), MISSING, np.searchsorted(thresholds, X[:, 1]))
    assert_array_equal(Ranker([1], [thresholds])(X), [expected])


@pytest.mark.parametrize(("n_outputs", "width"), SHAPES)
def test_the_scores_follow_the_format(n_outputs, width):
    trees, X = random_ensemble(width, n_outputs, width), awkward_rows(300)
    trees.validate(N_FEATURES, n_outputs)
    expected = naive_scores(trees, X)
    assert_allclose(trees.scores(np.tile(X, (5, 1))), np.tile(expected, (5, 1)), atol=1e-12)
    assert_allclose(trees.scores(X[:1]), expected[:1], atol=1e-12)
    assert trees.scores(X[:0]).shape == (0, n_outputs)
    stages = list(trees.staged_scores(X, 3))
    assert len(stages) == 4
    assert_allclose(stages[-1], expected, atol=1e-12)


@pytest.mark.parametrize("at_a_time", [1, 3])
@pytest.mark.parametrize(("n_outputs", "width"), SHAPES)
def test_a_row_scores_the_same_alone_as_among_many(n_outputs, width, at_a_time):
    trees, X = random_ensemble(width, n_outputs, width), awkward_rows(300)
    few = [trees.scores(rows) for rows in np.split(X, len(X) // at_a_time)]
    assert_array_equal(np.concatenate(few), trees.scores(X))


def test_a_sum_of_ensembles_scores_the_sum_and_shares_conditions():
    one, other, X = random_ensemble(0), random_ensemble(1), awkward_rows(200)
    both = TreeEnsemble.sum_of([one, other, one], [0.25, 0.5, 0.25])
    both.validate(N_FEATURES, 1)
    assert_allclose(both.scores(X), (one.scores(X) + other.scores(X)) / 2, atol=1e-12)
    assert np.count_nonzero(both.set_length == 0) <= 2 * np.count_nonzero(one.set_length == 0)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("split_leaf", 0, 1),  # A split of the leaf that it makes: a cycle.
        ("split_leaf", 1, -1),
        ("split_leaf", 4, 0),
        ("split_leaf", 1, -2),
        ("split_condition", 0, 30),
        ("split_condition", 0, -1),
        ("feature", 0, N_FEATURES),
        ("feature", 0, -1),
        ("threshold", 1, np.nan),
        ("set_length", 3, 2),
        ("set_length", 0, -1),
        ("tree_splits", 1, 2),
        ("tree_splits", 0, 2**31 - 1),
        ("tree_output", 0, 1),
        ("leaf_values", 0, np.inf),
        ("baseline", 0, np.nan),
    ],
)
def test_a_damaged_entry_is_refused(name, place, value):
    trees = random_ensemble(0)
    getattr(trees, name)[place] = value
    with pytest.raises(ValueError, match="damaged"):
        trees.validate(N_FEATURES, 1)


@pytest.mark.parametrize("name", vars(random_ensemble(0)))
@pytest.mark.parametrize(
    "damage", [lambda a: a[:-1], lambda a: a[None], lambda a: a.astype(complex), list]
)
def test_an_array_of_another_shape_or_type_is_refused(name, damage):
    trees = random_ensemble(0)
    with pytest.raises(ValueError, match="damaged"):
        replace(trees, **{name: damage(getattr(trees, name))}).validate(N_FEATURES, 1)
