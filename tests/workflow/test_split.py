import numpy as np
import pytest

from riskbound._workflow.sources.split import held_out_count, make_folds, split_rows


@pytest.mark.parametrize(
    ("rows", "fraction", "count"),
    [(569, None, 143), (10**6, None, 20_000), (100, 0.07, 7), (10**6, 0.5, 500_000)],
)
def test_held_out_count(rows, fraction, count):
    assert held_out_count(rows, fraction) == count


def test_split_is_a_partition_that_the_seed_fixes():
    split, again, other = (split_rows(100, 25, seed, None, None) for seed in (1, 1, 2))
    assert sorted([*split.train, *split.held_out]) == list(range(100))
    assert len(split.held_out) == 25
    assert split.held_out.tolist() == again.held_out.tolist() != other.held_out.tolist()


def test_groups_stay_whole_in_the_split_and_the_folds():
    groups = np.random.default_rng(0).permutation(np.arange(200) % 40)
    split = split_rows(200, 10, 0, groups, None)
    assert len(set(groups[split.held_out])) == 10
    assert not set(groups[split.held_out]) & set(groups[split.train])
    for fold in make_folds(5, 5, groups % 2, 200, groups, None):
        assert not set(groups[fold.train]) & set(groups[fold.test])


def test_times_hold_out_the_last_block_with_its_ties_and_folds_look_forward():
    times = np.random.default_rng(0).permutation(np.arange(100) // 10).astype(float)
    split = split_rows(100, 25, 0, None, times)
    assert set(times[split.held_out]) == {7, 8, 9}
    assert times[split.train].max() == 6
    for fold in make_folds(5, 5, None, 100, None, times):
        assert times[fold.train].max() < times[fold.test].min()


def test_one_moment_in_time_is_refused():
    with pytest.raises(ValueError, match="times are too much alike"):
        split_rows(100, 25, 0, None, np.zeros(100))


def test_every_fold_trains_on_a_class_of_one_row():
    codes = np.array([2] + [0, 1] * 20)
    folds = make_folds(5, 5, codes, len(codes), None, None)
    assert all(set(codes[fold.train]) == {0, 1, 2} for fold in folds)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(1, 41))
