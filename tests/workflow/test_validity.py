"""The certificate keeps its promise: held-out rows leak nowhere, and the bound covers the truth."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from scipy.stats import binom

import riskbound
from benchmarks.validity import slack
from riskbound._workflow.model import model_file
from riskbound._workflow.sources.split import held_out_count, split_rows
from tests import dependent, synthetic
from tests.synthetic import mixed

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


# A miss rate of 10% then shows 94 times in 100.
RUNS = 600


def most_misses(runs):
    """A valid 95% bound exceeds this many misses once in a thousand suites."""
    return binom.ppf(0.999, runs, 0.05)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (synthetic.clinic, {}),
        (synthetic.clinic, {"metric": "balanced-error", "model": "svm"}),
        (synthetic.houses, {}),
        (synthetic.rings, {"model": ["trees", "laplace"]}),
        (mixed, {}),
        (synthetic.rings, {"model": "adaboost"}),
    ],
)
def test_held_out_rows_leave_no_trace_in_the_model(tmp_path, make, options):
    table = make(seed=0)
    held = split_rows(len(table), held_out_count(len(table), None), 7, None, None).held_out
    words = [name for name in table.columns[:-1] if table[name].dtype == pl.String]
    garbage = make(seed=1).with_columns(pl.col(pl.Float64) * 1000, pl.col(pl.String).shuffle(2))
    garbage = garbage.with_columns(pl.col(words) + "-new")
    is_held = pl.Series(np.isin(np.arange(len(table)), held))
    spoilt = pl.DataFrame([garbage[c].zip_with(is_held, table[c]) for c in table.columns])

    models = [riskbound.fit(data, seed=7, **options) for data in (table, spoilt)]

    assert models[0].certificate != models[1].certificate
    assert models[0].summary["members"] == models[1].summary["members"]
    assert models[0].summary["cross_validation"] == models[1].summary["cross_validation"]
    assert models[0].summary["threshold"] == models[1].summary["threshold"]
    for number, model in enumerate(models):
        # With the findings made alike, the files must agree in every array and every word.
        first, own = models[0]._contents, model._contents.predictor
        findings = {"summary": first.summary, "details": first.details}
        findings["predictor"] = replace(own, guarantees=first.predictor.guarantees)
        model_file.write(replace(model._contents, **findings), tmp_path / str(number))
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()


def gaussians(rng, rows, mean):
    y = rng.choice([-1, 1], rows)
    return rng.standard_normal((rows, len(mean))) + y[:, None] * mean, y


def gaussian_risk(w, b, mean):
    norm = np.linalg.norm(w)
    return (ndtr(-(w @ mean + b) / norm) + ndtr(-(w @ mean - b) / norm)) / 2


@pytest.mark.slow
def test_bound_of_the_whole_job_covers_the_true_risk_even_on_a_sorted_file():
    rng, mean, runs = np.random.default_rng(0), np.array([0.7, 0.4, 0.0]), RUNS
    spare = []
    for _ in range(runs):
        X, y = gaussians(rng, 200, mean)
        order = np.argsort(y)
        model = riskbound.fit(X[order], y[order], model="logistic", jobs=1)
        w = np.array(list(model.coefficients.values()))
        spare.append(model.certificate.bound - gaussian_risk(w, model.intercept, mean))
    assert np.sum(np.array(spare) < 0) <= most_misses(runs)
    assert np.mean(spare) < 0.14


@pytest.mark.slow
def test_interval_covers_nine_tenths_of_a_messy_population():
    population, runs = synthetic.houses(3000), RUNS
    coverage = []
    for run in range(runs):
        sample = population.sample(200, with_replacement=True, seed=run)
        model = riskbound.fit(sample, model="ridge", jobs=1, independent=True)
        ends = model.predict_interval(population)
        price = population["price"].to_numpy()
        coverage.append(np.mean((ends[:, 0] <= price) & (price <= ends[:, 1])))
    assert np.sum(np.array(coverage) < 0.9) <= most_misses(runs)
    assert np.mean(coverage) < 0.985


class LeastSquaresSign:
    """A classifier that is quick enough to fit thousands of times."""

    def __init__(self, X, y, columns=slice(None)):
        self.w = np.zeros(X.shape[1])
        kept = X[:, columns]
        self.w[columns] = np.linalg.solve(kept.T @ kept + 1e-3 * np.eye(kept.shape[1]), kept.T @ y)

    def predict(self, X):
        return np.where(X @ self.w > 0, 1, -1)


def split_and_certify(rng, X, y, columns=slice(None)):
    split = split_rows(len(y), held_out_count(len(y), None), rng.integers(2**32), None, None)
    model = LeastSquaresSign(X[split.train], y[split.train], columns)
    return riskbound.certify(model, X[split.held_out], y[split.held_out]).bound, model


def best_of_ten_splits(rng, X, y):
    return min((split_and_certify(rng, X, y) for _ in range(10)), key=lambda pair: pair[0])


def every_row_three_times(rng, X, y):
    return split_and_certify(rng, np.tile(X[:60], (3, 1)), np.tile(y[:60], 3))


def features_chosen_on_all_rows(rng, X, y):
    return split_and_certify(rng, X, y, np.argsort(-np.abs(y @ X))[:20])


def misses(protocol, runs, width):
    rng, mean = np.random.default_rng(0), np.eye(width)[0] * 0.6
    results = [protocol(rng, *gaussians(rng, 300, mean)) for _ in range(runs)]
    return sum(bound < gaussian_risk(model.w, 0, mean) for bound, model in results)


def test_split_then_certify_misses_at_most_as_often_as_promised():
    assert misses(split_and_certify, 2000, 5) <= 131


@pytest.mark.parametrize(
    ("protocol", "runs", "width"),
    [
        (best_of_ten_splits, 200, 20),
        (every_row_three_times, 50, 40),
        (features_chosen_on_all_rows, 30, 1000),
    ],
)
def test_the_same_harness_catches_invalid_protocols(protocol, runs, width):
    assert misses(protocol, runs, width) > most_misses(runs)


@pytest.mark.slow
def test_bound_holds_for_new_subjects_with_group():
    spare = slack(dependent.subjects, RUNS, group="patient", model="logistic")
    assert np.sum(spare < 0) <= most_misses(RUNS)
    assert spare.mean() < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("make", dependent.KINDS)
def test_the_default_fit_is_valid_on_rows_that_depend_on_each_other(make):
    spare = slack(make, 200)
    assert np.sum(spare < 0) <= most_misses(200)
    assert spare.mean() < 0.25
    assert np.sum(slack(make, 20, independent=True) < 0) > most_misses(20)
