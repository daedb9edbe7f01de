"""Inputs on which kernel solvers are known to hang, or to go wrong in silence."""

import copy
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from riskbound import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from riskbound._runtime.errors import DataWarning
from tests.awkward import AWKWARD, overlapping
from tests.kernel_reference import MACHINES, objectives, outputs, sample

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
SEEDS = range(3)
TWINS = [
    "large_offset",
    "calendar_year_column",
    "constant_columns",
    "integer_and_zero_weights",
    "empty_rows_int64",
    "non_canonical_csr",
    "huge_sparse_index",
]


@pytest.mark.parametrize("name", TWINS)
@pytest.mark.parametrize(
    ("machine", "kernel"),
    [*((machine, "rbf") for machine in MACHINES), (SVC, "linear"), (NuSVC, "linear")],
)
def test_a_case_matches_its_harmless_twin(name, machine, kernel):
    for seed in SEEDS:
        case = AWKWARD[name](seed)
        # With an offset, the linear intercept's own rounding limits the gap.
        tol = 1e-6 if (name, kernel) == ("large_offset", "linear") else 1e-12
        model, untouched = machine(kernel=kernel, gamma=0.25, tol=tol), copy.deepcopy(case.X)
        if (name, kernel) == ("huge_sparse_index", "linear"):
            with pytest.raises(ValueError, match="unused columns"):
                case.fit(model)
            continue
        found = outputs(case.fit(model), case.X)[case.twin_rows]
        expected = outputs(case.twin.fit(model), case.twin.X)
        np.testing.assert_allclose(found, expected, atol=1e-5)
        if sparse.issparse(case.X):
            np.testing.assert_array_equal(case.X.indices, untouched.indices)
            np.testing.assert_array_equal(case.X.data, untouched.data)


@pytest.mark.parametrize("name", ["one_class", "non_finite"])
@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_refusals_name_the_cause(name, machine):
    case = AWKWARD[name](0)
    with pytest.raises(ValueError, match=case.refusal):
        case.fit(machine())


@pytest.mark.parametrize("name", ["mixed_units", "huge_C", "wide", "singleton_class"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("seed", SEEDS)
def test_hard_scales_and_shapes_converge(name, kernel, seed):
    assert AWKWARD[name](seed).fit(SVC(kernel=kernel)).duality_gap_ <= 1e-4


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("seed", SEEDS)
def test_conflicting_copies_teach_nothing_and_say_so(kernel, seed):
    with pytest.warns(DataWarning, match="Nothing could be learned"):
        model = AWKWARD["conflicting_duplicates"](seed).fit(SVC(kernel=kernel))
    assert model.objective_ == pytest.approx(120)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_a_class_without_weight_is_never_predicted(machine, kernel):
    case = AWKWARD["weightless_class"](0)
    model = case.fit(machine(kernel=kernel))
    assert model.decision_function(case.X).argmax(axis=1).all()
    twin = case.twin.fit(machine(kernel=kernel))
    np.testing.assert_array_equal(model.predict(case.X), twin.predict(case.X))


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_polynomial_far_from_the_origin_converges_or_says_why_not(machine, seed):
    case = AWKWARD["polynomial_far_from_origin"](seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = case.fit(machine())
    advice = [str(each.message) for each in caught if each.category is ConvergenceWarning]
    assert model.converged_ == (model.duality_gap_ <= 1e-4) == (not advice)
    assert all("Standardise" in each for each in advice)
    assert np.isfinite(outputs(model, case.X)).all()


def test_an_infinite_penalty_on_inseparable_rows_ends_with_a_warning():
    X, y = overlapping(0, rows=40, columns=2)
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=np.inf).fit(np.vstack([X, X[:1]]), np.append(y, -y[0]))
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("gamma", [0, 1e-9, 1e9])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_extreme_gammas_converge(machine, gamma):
    X, y = sample(machine, rows=900)
    primal, dual = objectives(machine(gamma=gamma).fit(X, y), X, y)
    assert primal - dual <= 1e-4 * primal


@pytest.mark.parametrize("machine", [SVR, NuSVR])
def test_regression_follows_the_targets_offset_and_scale(machine):
    X, y = sample(machine)
    plain = machine(tol=1e-10).fit(X, y).predict(X)
    np.testing.assert_allclose(
        machine(tol=1e-10).fit(X, y + 1e9).predict(X) - 1e9, plain, atol=1e-5
    )
    for scale in (1e-6, 1e12):
        settings = {"C": scale} | ({"epsilon": 0.1 * scale} if machine is SVR else {})
        found = machine(tol=1e-10, **settings).fit(X, scale * y).predict(X) / scale
        np.testing.assert_allclose(found, plain, atol=1e-6)


@pytest.mark.parametrize("machine", [SVR, NuSVR])
def test_a_constant_target_is_predicted(machine):
    X, _ = sample(machine)
    np.testing.assert_allclose(machine().fit(X, np.full(len(X), 3.0)).predict(X), 3)


@pytest.mark.parametrize("machine", [NuSVC, NuSVR, OneClassSVM])
def test_nu_may_be_one(machine):
    X, y = sample(machine)
    model = machine(nu=1).fit(X, y)
    assert len(model.support_) == len(X)
    assert np.isfinite(outputs(model, X)).all()


def test_a_one_class_plane_through_the_origin_converges():
    X, _ = sample(SVR)
    assert np.abs(OneClassSVM(kernel="linear").fit(X).coef_).max() < 1e-6
