import numpy as np
import pytest
from scipy import sparse

from riskbound import RectangleClassifier
from riskbound._runtime.errors import DataWarning


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("names", [["out", "in"], ["around", "box"]])
def test_the_box_is_the_tightest_and_includes_its_faces(form, names):
    X = np.indices((5, 5, 5)).reshape(3, -1).T - 2.0
    inside = np.all((X >= [1, -1, -2]) & (X <= [2, 1, 0]), axis=1)
    y = np.take(names, inside.astype(int))
    model = RectangleClassifier(positive=names[1]).fit(form(X), y)
    assert (model.lower_.tolist(), model.upper_.tolist()) == ([1, -1, -2], [2, 1, 0])
    assert model.consistent_
    np.testing.assert_array_equal(model.predict(form(X)), y)


def test_the_pac_sample_size_keeps_its_promise():
    random, misses, errors = np.random.default_rng(0), 0, []
    rows = 176  # (4 / 0.1) ln(4 / 0.05), rounded up
    for _ in range(200):
        X = random.random((rows, 2))
        model = RectangleClassifier().fit(X, np.all((X > 0.2) & (X < 0.9), axis=1))
        errors.append(0.7**2 - np.prod(model.upper_ - model.lower_))
        misses += errors[-1] > 0.1
    assert model.rows_needed(bound=0.1) == rows
    assert model.error_bound() == pytest.approx(0.1, rel=0.01)
    assert misses <= 10
    assert np.mean(errors) > 0.01


def test_labels_that_no_box_gives_void_the_guarantee():
    with pytest.warns(DataWarning, match=r"also holds rows 1 \("):
        model = RectangleClassifier().fit([[0], [1], [2]] + [[5]] * 100, [1, 0, 1] + [0] * 100)
    assert (model.consistent_, model.error_bound()) == (False, 1)
