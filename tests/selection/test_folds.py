import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, LeaveOneOut, StratifiedKFold

from riskbound._runtime.errors import DataWarning, InputError
from riskbound._selection.folds import make_folds, nested_order, restrict
from riskbound._selection.sample import Sample


def labelled(*counts):
    y = np.repeat(list("abcd")[: len(counts)], counts)
    return Sample(np.zeros((len(y), 1)), y)


@pytest.mark.filterwarnings("ignore:The least populated")
def test_rare_classes_are_named_and_the_folds_stay_scikit_learns():
    sample = labelled(20, 10, 1, 3)
    with pytest.warns(DataWarning, match=r"5 folds: 'c' \(1 row\), 'd' \(3 rows\)"):
        folds = make_folds(5, sample, None, classifier=True)
    for fold, split in zip(folds, StratifiedKFold(5).split(sample.X, sample.y), strict=True):
        np.testing.assert_equal(tuple(fold), split)


@pytest.mark.parametrize("counts", [(20, 1), (3, 3), (4, 1), (2, 2, 2), (9, 1, 1)])
def test_every_training_part_has_two_classes(counts):
    sample = labelled(*counts)
    with pytest.warns(DataWarning):
        folds = make_folds(5, sample, None, classifier=True)
    for train, test in folds:
        assert len(set(sample.y[train])) >= 2
        assert len(test) > 0
        assert sorted([*train, *test]) == list(range(len(sample)))


def test_leave_one_out_folds_are_made_on_demand():
    folds = make_folds(LeaveOneOut(), labelled(10**6), None, classifier=False)
    assert len(folds) == 10**6
    assert folds[7].test.tolist() == [7]
    assert folds[7].train[6:8].tolist() == [6, 8]
    assert [fold.test.item() for fold in folds[:2]] == [0, 1]


def test_a_used_up_iterator_is_refused():
    with pytest.raises(InputError, match="no fold"):
        make_folds(iter([]), labelled(5), None, classifier=False)


def test_every_prefix_of_the_nested_order_has_the_classes_in_proportion():
    y = labelled(900, 99, 1).y
    order = nested_order(1000, y)
    assert sorted(order) == list(range(1000))
    assert np.unique(y[order[:101]], return_counts=True)[1].tolist() == [90, 10, 1]


def test_restricted_folds_keep_groups_apart():
    groups, rows = np.arange(60) // 6, np.arange(0, 60, 4)
    folds = make_folds(GroupKFold(3), labelled(60), groups, classifier=False)
    for train, test in restrict(folds, rows, 60):
        assert len(train) + len(test) == len(rows)
        assert not set(groups[rows[train]]) & set(groups[rows[test]])
