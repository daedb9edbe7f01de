import _thread
import threading

import clarabel
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from riskbound import HingeERMClassifier
from tests.awkward import overlapping


def clarabel_optimum(X, signs, costs):
    """The primal, over w, b and the slacks."""
    n, width = len(X), X.shape[1] + 1
    A = np.block(
        [[-signs[:, None] * np.c_[X, np.ones(n)], -np.eye(n)], [np.zeros((n, width)), -np.eye(n)]]
    )
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    P, q = sparse.csc_array((width + n, width + n)), np.r_[np.zeros(width), costs]
    problem = (
        P,
        q,
        sparse.csc_array(A),
        np.repeat([-1.0, 0.0], n),
        [clarabel.NonnegativeConeT(2 * n)],
    )
    return clarabel.DefaultSolver(*problem, settings).solve().obj_val


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scales", [1, [1e12, 1e-12, 1, 1e3]])
def test_the_loss_equals_clarabels_in_any_units(seed, scales):
    X, signs = overlapping(seed)
    costs = np.random.default_rng(seed).lognormal(size=len(X))
    model = HingeERMClassifier().fit((X + 3) * scales, signs, costs)
    margins = signs * model.decision_function((X + 3) * scales)
    assert model.objective_ == pytest.approx(costs @ np.maximum(0, 1 - margins))
    assert model.objective_ == pytest.approx(clarabel_optimum(X, signs, costs), rel=1e-7)
    assert model.duality_gap_ < 1e-10
    assert model.margin_ == pytest.approx(margins.min() / np.linalg.norm(model.coef_))


def test_random_labels_are_fitted_perfectly_when_columns_outnumber_rows():
    X, signs = overlapping(0, rows=30, columns=40, separation=0)
    model = HingeERMClassifier().fit(X, signs)
    assert (model.objective_, model.duality_gap_) == (0, 0)
    assert np.min(signs * model.decision_function(X)) >= 1
    # Of the many optima, the same one is chosen whatever the order and storage of the rows.
    turned = HingeERMClassifier().fit(sparse.csr_array(X[::-1]), signs[::-1])
    np.testing.assert_allclose(turned.coef_, model.coef_)


def test_constant_columns_alone_give_the_majority():
    model = HingeERMClassifier().fit(np.ones((5, 2)), [0, 1, 1, 1, 0])
    assert (model.coef_.tolist(), model.intercept_.tolist(), model.objective_) == ([[0, 0]], [1], 4)


@pytest.mark.parametrize(
    ("limit", "words"), [({"max_iter": 1}, "max_iter"), ({"time_limit": 1e-9}, "time limit")]
)
def test_a_limit_gives_a_constant_and_a_warning(limit, words):
    with pytest.warns(ConvergenceWarning, match=words):
        model = HingeERMClassifier(**limit).fit(*overlapping(0))
    assert (model.converged_, model.duality_gap_, model.coef_.any()) == (False, 1, False)


def test_ctrl_c_does_not_wait_for_the_simplex_method(monkeypatch, ctrl_c):
    released, finished = threading.Event(), threading.Event()

    def endless(*arguments, **options):
        _thread.interrupt_main()
        released.wait(60)
        finished.set()

    monkeypatch.setattr("scipy.optimize.linprog", endless)
    with pytest.raises(KeyboardInterrupt):
        HingeERMClassifier().fit(*overlapping(0))
    assert not finished.is_set()
    released.set()
