import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskbound import SVC, LinearSVC, LogisticRegression, PathSearchCV, Ridge, bounds
from riskbound._runtime.errors import DataWarning, InputError
from tests.awkward import overlapping

X, y = overlapping(0, rows=400, separation=2.0)


def minimised(estimator, grid, X, y, **arguments):
    return PathSearchCV(estimator, grid, scoring="margin_bound").fit(X, y, **arguments)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("estimator", [LinearSVC(), LogisticRegression(), SVC(kernel="linear")])
def test_the_score_is_minus_the_public_bound(estimator, form):
    search = minimised(estimator, {"C": [0.01, 10.0]}, form(X), y)
    best = search.best_estimator_
    margins = bounds.normalised_margins(
        scores=y * best.decision_function(X),
        row_norms=np.linalg.norm(X, axis=1),
        coef_norm=sparse.linalg.norm(sparse.csr_array(best.coef_)),
        intercept=best.intercept_[0],
    )
    assert -search.best_score_ == pytest.approx(bounds.margin_bound(margins=margins))
    assert search.n_splits_ == 1
    assert search.score(X, y) == best.score(X, y)


def test_a_precomputed_kernel_scores_as_the_built_in_one():
    settings = {"degree": 2, "gamma": 0.5, "coef0": 1.0}
    built_in = minimised(SVC(kernel="poly", tol=1e-9, **settings), {"C": [0.1]}, X, y)
    gram = polynomial_kernel(X, **settings)
    given = minimised(SVC(kernel="precomputed", tol=1e-9), {"C": [0.1]}, gram, y)
    assert given.best_score_ == pytest.approx(built_in.best_score_, rel=1e-4)


def test_it_prefers_a_wide_margin_to_a_perfect_fit_and_needs_no_grid():
    noisy, labels = overlapping(1, rows=300)
    fresh = overlapping(2, rows=2000)
    search = minimised(make_pipeline(StandardScaler(), SVC()), None, noisy, labels)
    memoriser = SVC(C=1000, gamma=4).fit(noisy, labels)
    assert search.score(noisy, labels) < memoriser.score(noisy, labels)
    assert search.score(*fresh) > memoriser.score(*fresh) + 0.02


def test_a_winner_that_only_guesses_is_warned_about():
    with pytest.warns(DataWarning, match="no better than always guessing"):
        minimised(SVC(), {"C": [1e-4, 100.0]}, X, X[:, 0] > 2)


def test_weightless_rows_are_absent():
    kept = np.arange(400) % 3 > 0
    weighted = minimised(LinearSVC(), {"C": [1.0]}, X, y, sample_weight=kept)
    assert (
        weighted.best_score_ == minimised(LinearSVC(), {"C": [1.0]}, X[kept], y[kept]).best_score_
    )


@pytest.mark.parametrize(
    ("estimator", "labels", "message"),
    [
        (Ridge(), y, "linear or kernel classifiers"),
        (SVC(), np.arange(400) % 3, "two classes"),
        (SVC(kernel="sigmoid"), y, "RBF, polynomial or precomputed"),
    ],
)
def test_what_has_no_margin_bound_is_refused(estimator, labels, message):
    with pytest.raises(InputError, match=message):
        minimised(estimator, {}, X, labels)
