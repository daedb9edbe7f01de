"""Intervals follow the size and the skew of the errors."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import riskbound
from riskbound._workflow.guarantees.widths import Widths
from tests.interchange.test_onnx import exported, feed

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


def bills(rows, seed=0):
    """The noise is skewed, grows with the size, and triples on a plan that costs no more."""
    rng = np.random.default_rng(seed)
    size, plan = rng.uniform(1, 10, rows), rng.choice(["fixed", "metered"], rows)
    noise = size * np.where(plan == "metered", 3, 1) * (rng.exponential(size=rows) - 1)
    return pl.DataFrame({"size": size, "plan": plan, "bill": 10 * size + noise})


NEW = bills(10_000, seed=1)


def covered(ends):
    return (ends[:, 0] <= NEW["bill"].to_numpy()) & (NEW["bill"].to_numpy() <= ends[:, 1])


@pytest.mark.parametrize("stream", [False, True])
def test_each_kind_of_row_is_covered_by_a_width_of_its_own(stream):
    model = riskbound.fit(bills(6000), model="ridge", stream=stream)
    ends, predicted = model.predict_interval(NEW), model.predict(NEW)
    kinds = NEW.with_columns(covered=covered(ends)).group_by("plan", pl.col("size") > 5)
    assert kinds.agg(pl.col("covered").mean())["covered"].is_between(0.85, 0.97).all()
    assert np.median((ends[:, 1] - predicted) / (predicted - ends[:, 0])) > 1.6
    own = model.summary["other_certificates"][0]
    assert (own["metric"], own["bound"], own["coverage"]) == ("interval", 0.1, 0.9)
    assert own["width"] == pytest.approx(np.median(np.diff(ends)), rel=0.08)
    assert str(model).startswith("Intervals:")
    np.testing.assert_allclose(model.predict_interval(NEW[:1]), ends[:1], rtol=1e-12)


def test_coverage_sets_the_intervals_the_certificate_and_the_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = riskbound.fit(bills(3000), model="ridge", coverage=0.7, by="plan")
    ends = model.predict_interval(NEW)
    assert 0.7 <= covered(ends).mean() < 0.77
    assert model.certificate.coverage == 0.7
    fixed, metered = model.summary["other_certificates"][-2:]
    assert 2 * fixed["bound"] < metered["bound"]
    session = exported(model)
    graph = session.run(["lower", "upper"], feed(session, NEW))
    np.testing.assert_allclose(np.column_stack(graph), ends, rtol=1e-9)


def test_too_few_rows_for_the_coverage_give_the_most_that_they_can():
    model = riskbound.fit(bills(400), model="ridge", coverage=0.99)
    assert "99% cannot be certified: that would take about 299 held-out rows" in str(model)
    assert "at least 97.0% of new rows will be inside" in str(model)
    assert model.evaluate(NEW[:40]).coverage == 0.927


def test_rows_that_break_only_the_intervals_refute_them():
    model = riskbound.fit(bills(3000), model="ridge")
    small = NEW.filter(pl.col("size") < 3).with_columns(pl.col("bill") + 8)
    with pytest.warns(UserWarning, match="^This saved statement is refuted: .* inside their int"):
        model.evaluate(small)


def test_a_perfect_fit_covers_its_rows():
    table = pl.DataFrame({"x": np.arange(400) % 2}).with_columns(y=2.5 * pl.col("x"))
    ends = riskbound.fit(table, model="ridge", independent=True).predict_interval(table)
    assert np.all((ends[:, 0] <= table["y"].to_numpy()) & (table["y"].to_numpy() <= ends[:, 1]))
    assert np.diff(ends).max() < 0.01


def test_widths_find_the_telling_feature_among_many_sparse_ones_and_stay_in_range():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((4000, 300)) < 0.1).astype(float))
    errors = rng.normal(size=4000) * (1 + 3 * X[:, [250]].toarray()[:, 0])
    widths = Widths.fit(X, rng.normal(size=4000), errors, 0.9)
    rows = np.zeros((3, 300))
    rows[1, 250], rows[2] = 1, 1e12
    plain, noisy, wild = widths(sparse.csr_array(rows), np.array([0, 0, 1e12])).sum(axis=1)
    assert (plain, noisy) == pytest.approx((3.29, 4 * 3.29), rel=0.2)
    assert wild < 2 * noisy


def test_threads_do_not_change_the_intervals():
    one, two = (riskbound.fit(bills(8000), model="ridge", jobs=jobs) for jobs in (1, 2))
    assert np.array_equal(one.predict_interval(NEW), two.predict_interval(NEW))
