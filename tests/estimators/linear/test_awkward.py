"""Every awkward input, for every linear loss and penalty, on several seeds."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from riskbound import LinearSVC, LogisticRegression, PathSearchCV
from riskbound._runtime.errors import DataWarning, InputError
from tests.awkward import AWKWARD
from tests.linear_reference import KINDS, outputs

pytestmark = [
    pytest.mark.filterwarnings("error::riskbound._runtime.errors.DataWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
SEEDS = range(3)
ALL = {name: kind for name, kind in KINDS.items() if kind.loss != "softmax"}
CLASSIFIERS = {name: kind for name, kind in ALL.items() if not kind.regression}
REGRESSORS = {name: kind for name, kind in ALL.items() if kind.regression}


def over(kinds):
    return pytest.mark.parametrize("kind", kinds.values(), ids=kinds)


def cases(name):
    return (AWKWARD[name](seed) for seed in SEEDS)


@over(ALL)
@pytest.mark.parametrize(
    "name",
    [
        "large_offset",
        "calendar_year_column",
        "constant_columns",
        "integer_and_zero_weights",
        "empty_rows_int64",
        "non_canonical_csr",
    ],
)
def test_twins_agree(kind, name):
    for case in cases(name):
        # An intercept near 1e9 is stored only to 1e-7, which a kinked loss feels.
        tol = 1e-7 if name == "large_offset" else 1e-11
        model, twin = case.fit(kind.estimator(tol=tol)), case.twin.fit(kind.estimator(tol=tol))
        scores = outputs(model, case.X)[case.twin_rows]
        assert_allclose(scores, outputs(twin, case.twin.X), atol=2e-5)
        assert not np.atleast_2d(model.coef_)[:, 4:].any()


@over(CLASSIFIERS)
def test_the_gap_includes_the_rounding_of_a_huge_intercept(kind):
    for case in cases("large_offset"):
        with warnings.catch_warnings(action="ignore"):
            model = case.fit(kind.estimator(tol=1e-13))
            best = case.twin.fit(kind.estimator(tol=1e-13)).objective_
        assert model.objective_ - best <= (model.duality_gap_ + 1e-13) * model.objective_
        assert model.converged_ == (model.duality_gap_ <= 1e-13)


@over(ALL)
def test_mixed_units_are_solved_as_posed_and_mentioned(kind):
    for case in cases("mixed_units"):
        with pytest.warns(DataWarning, match="scales differ widely: column 1"):
            model = case.fit(kind.estimator())
        assert model.objective_ <= kind.optimum(case.X, case.y, np.ones(120)) * (1 + 1e-4)
        assert np.all(model.coef_ > 0)


@over(CLASSIFIERS)
def test_conflicting_duplicates_teach_nothing(kind):
    for case in cases("conflicting_duplicates"):
        with pytest.warns(DataWarning, match="Nothing could be learned"):
            model = case.fit(kind.estimator())
        assert_allclose(model.coef_, 0, atol=1e-12)
        assert model.objective_ == pytest.approx(
            120 * (np.log(2) if kind.loss == "logistic" else 1)
        )
        assert np.isfinite(model.distance(case.X)).all()


@over(ALL)
def test_refusals(kind):
    for name in ["non_finite"] + ["one_class"] * (not kind.regression):
        for case in cases(name):
            with pytest.raises(InputError, match=case.refusal):
                case.fit(kind.estimator())
    with pytest.raises(InputError, match="8,589,934,592 columns"):
        AWKWARD["huge_sparse_index"](0).fit(kind.estimator())


@over(CLASSIFIERS)
def test_a_class_of_one_row_is_fitted(kind):
    for case in cases("singleton_class"):
        model = case.fit(kind.estimator())
        assert model.decision_function(case.X).shape == (120, 3)
        assert model.decision_function(case.X)[:, 2].argmax() == 0


@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LogisticRegression()])
def test_a_search_copes_with_a_class_of_one_row(model):
    case = AWKWARD["singleton_class"](0)
    with pytest.warns(DataWarning, match="2"):
        search = PathSearchCV(model, {"C": [0.1, 1]}).fit(case.X, case.y)
    assert search.decision_function(case.X).shape == (120, 3)


@over(ALL)
def test_a_huge_C_minimises_the_bare_loss(kind):
    for case in cases("huge_C"):
        model = case.fit(kind.estimator())
        bare = kind.optimum(case.X, case.y, np.full(120, 1e5)) / 1e5
        assert model.objective_ / 1e10 == pytest.approx(bare, rel=1.1e-4)


@over(ALL)
@pytest.mark.parametrize("name", ["wide", "polynomial_far_from_origin"])
def test_wide_and_distant_data_converge(kind, name):
    for case in cases(name):
        model = case.fit(kind.estimator(C=10))
        value = kind.objective(model.coef_, model.intercept_, case.X, case.y, 10)
        assert model.objective_ == pytest.approx(value, rel=1e-8)
        assert model.duality_gap_ <= 1e-4


def test_wide_data_get_the_widest_margin():
    for case in cases("wide"):
        model = case.fit(LinearSVC(loss="hinge", tol=1e-8))
        assert model.margin_ == pytest.approx(np.min(case.y * model.distance(case.X)))
        assert model.margin_ == pytest.approx(1 / np.linalg.norm(model.coef_), rel=1e-6)


@over(CLASSIFIERS)
def test_a_weightless_class_is_never_predicted(kind):
    for case in cases("weightless_class"):
        model, twin = case.fit(kind.estimator(tol=1e-10)), case.twin.fit(kind.estimator(tol=1e-10))
        assert model.decision_function(case.X).shape == (90, 3)
        assert_array_equal(model.predict(case.X), twin.predict(case.X))
        if hasattr(model, "predict_proba"):
            expected = np.column_stack([np.zeros(90), twin.predict_proba(case.X)])
            assert_allclose(model.predict_proba(case.X), expected, atol=1e-6)


def test_repeated_sparse_entries_are_left_as_they_were():
    case = AWKWARD["non_canonical_csr"](0)
    before = [array.copy() for array in (case.X.data, case.X.indices, case.X.indptr)]
    case.fit(LinearSVC())
    for kept, now in zip(before, (case.X.data, case.X.indices, case.X.indptr), strict=True):
        assert_array_equal(kept, now)


@over(REGRESSORS)
def test_a_timestamp_column(kind):
    for case in cases("ridge_timestamp_column"):
        with pytest.warns(DataWarning, match="scales"):
            model = case.fit(kind.estimator(tol=1e-9))
        assert model.score(case.X, case.y) > 0.99


def test_rounding_beside_a_timestamp_seldom_keeps_a_kinked_loss_from_its_gap():
    # At this tol the luck of rounding differs by processor; unrefined duals miss one time in 40.
    tables = map(AWKWARD["ridge_timestamp_column"], range(400))
    with warnings.catch_warnings(action="ignore"):
        gaps = [case.fit(KINDS["absolute"].estimator(tol=1e-9)).duality_gap_ for case in tables]
    assert np.sum(np.array(gaps) > 1e-9) <= 3


@over(REGRESSORS)
def test_float32_is_solved_in_float64(kind):
    for case in cases("ridge_float32_collinear"):
        model, twin = (each.fit(kind.estimator(C=50, tol=1e-9)) for each in (case, case.twin))
        assert_allclose(model.predict(case.X), twin.predict(case.twin.X), atol=1e-6)
        assert model.score(case.X, case.y) > 0.98
