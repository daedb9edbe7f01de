"""Near copies and made-up rows are never tested on with no option given, and real rows are."""

import numpy as np
import polars as pl
import pytest
from sklearn import datasets

import riskbound
from riskbound._tables.read.reader import read_table
from riskbound._workflow.sources.dependence import derived
from tests import dependent
from tests.synthetic import rings

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
ORIGINALS = {dependent.jittered: 100, dependent.retyped: 150, dependent.smote: 200}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def are_derived(data, target=None):
    table = read_table(data)
    target = target or table.default_target
    features = [name for name in table.names if name != target]
    return derived.are_derived(derived.originals(table, features, target))


@pytest.mark.parametrize(("make", "originals"), ORIGINALS.items())
def test_one_row_is_kept_for_each_original(make, originals, rng):
    table = make(rng)[0]
    for variant in (table, table.with_row_index("ref"), table.with_columns(pl.col("x0") * 1e200)):
        assert np.sum(~are_derived(variant)) == pytest.approx(originals, abs=3)


def test_near_copies_with_a_quantity(rng):
    X = np.repeat(rng.normal(size=(200, 7)), 3, axis=0)
    assert np.sum(~are_derived(pl.DataFrame(X + 0.01 * rng.normal(size=X.shape)))) == 200


@pytest.mark.parametrize("share", [1, 0.5])
def test_rows_added_at_the_end_are_found_however_they_were_rounded(share, rng):
    table = dependent.smote(rng, 1000, shuffled=False)[0].with_columns(pl.col(pl.Float64).round(1))
    mask = are_derived(table.head(1000 + int(share * (len(table) - 1000))))
    assert mask[1000:].all()
    assert not mask[:995].any()


def test_real_rows_of_one_class_at_the_end_stay(rng):
    table = dependent.independent(rng, 1000, 0.15)
    assert not are_derived(pl.concat([table, dependent.independent(rng, 300, 1)])).any()
    assert not are_derived(table.sort("y")).any()


@pytest.mark.parametrize("width", [1, 2, 3, 10])
def test_rows_that_are_close_by_nature_stay(width, rng):
    X, kind = rng.random((2000, width)), rng.integers(300, size=2000)
    table = pl.DataFrame(X)
    squares = (6 * X).astype(int).sum(axis=1) % 2
    for y in (squares, np.sin(9 * X).sum(axis=1)):
        assert not are_derived(table.with_columns(y=y)).any()
    assert not are_derived(table.with_columns(kind=kind, y=kind % 2)).any()
    tight = pl.DataFrame(rng.normal(size=(40, width))[kind % 40] + 0.01 * X)
    assert not are_derived(tight.with_columns(y=kind % 40)).any()


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_bundled_tables_lose_no_row(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert not are_derived(pl.DataFrame(X).with_columns(y=y)).any()


@pytest.mark.parametrize(
    "file", ["tables/Telco-Customer-Churn.csv", "tables/email.csv.gz", "dense/abalone.data"]
)
def test_public_tables_lose_no_row(file, data_dir):
    assert not are_derived(data_dir / file).any()


@pytest.mark.parametrize("make", ORIGINALS)
def test_the_bound_holds_where_a_random_split_flatters(make, rng):
    table, true_error = make(rng)
    model = riskbound.fit(table, model="trees")
    assert model.certificate.bound >= true_error(model)
    naive = riskbound.fit(table, model="trees", independent=True)
    assert sum(naive.summary["rows"].values()) == len(table)
    assert naive.certificate.observed < true_error(naive) - 0.05


@pytest.mark.parametrize("exact_too", [False, True])
def test_near_copies_are_trained_on_but_only_originals_are_tested(exact_too, rng):
    table = dependent.retyped(rng, 400)[0]
    table = pl.concat([table, table.head(200)]) if exact_too else table
    model = riskbound.fit(table, model="logistic")
    assert "new distinct rows" in str(model.certificate)
    assert model.certificate.rows == pytest.approx(100, abs=1)
    assert model.summary["rows"]["train"] == pytest.approx(0.75 * len(table), rel=0.03)
    assert "Near copies are kept with their originals" in str(model)


def test_the_summary_counts_the_made_up_rows(rng):
    table = dependent.smote(rng)[0]
    model = riskbound.fit(table, model="logistic")
    assert sum(model.summary["rows"].values()) == 200
    assert f"are left out: {len(table) - 200} (--independent" in " ".join(str(model).split())


def test_evaluate_counts_neither_the_fits_derived_rows_nor_new_ones(rng, tmp_path):
    table = dependent.smote(rng, shuffled=False)[0]
    riskbound.fit(table, model="logistic").save(tmp_path / "model.riskbound")
    model = riskbound.load(tmp_path / "model.riskbound")
    with pytest.raises(ValueError, match="were in the training data"):
        model.evaluate(table.tail(10))
    with pytest.warns(UserWarning, match="made up from them, are left out"):
        assert model.evaluate(dependent.jittered(rng)[0]).rows == pytest.approx(100, abs=3)


@pytest.mark.parametrize("make", ORIGINALS)
def test_no_certificate_where_they_cannot_be_picked_out(make, rng, monkeypatch):
    table = make(rng)[0]
    streamed = riskbound.fit(table, model="logistic", stream=True)
    monkeypatch.setattr(derived, "_MOST_COMPARED", 250)
    for model in (streamed, riskbound.fit(table, model="logistic")):
        assert (model.certificate, model.summary["rows"]["train"]) == (None, len(table))
        assert "cannot be picked out" in " ".join(str(model).split())


def test_rows_at_the_end_of_a_large_table_are_found_from_a_sample(rng, monkeypatch):
    monkeypatch.setattr(derived, "_MOST_COMPARED", 600)
    mask = are_derived(dependent.smote(rng, 1000, shuffled=False)[0])
    assert mask[1000:].all()
    assert not mask[:990].any()


@pytest.mark.parametrize("dimensions", [1, 2])
def test_a_class_that_fills_only_a_line_or_a_plane_is_not_made_up(dimensions, rng):
    flat = rng.normal(size=(400, dimensions)) @ rng.normal(size=(dimensions, 5))
    table = pl.DataFrame(np.vstack([flat, rng.normal(size=(400, 5))]))
    assert not are_derived(table.with_columns(y=np.arange(800) < 400)).any()


@pytest.mark.parametrize("sort_first", [False, True])
def test_a_batch_that_is_sorted_by_class_is_not_made_up(sort_first, rng):
    first, second = (
        dependent.labelled(rng.normal(size=(n, 6)), np.arange(n) % 2) for n in (600, 200)
    )
    table = pl.concat([first.sort("y") if sort_first else first, second.sort("y")])
    assert not are_derived(table).any()


def test_rows_that_are_equal_by_nature_are_no_near_copies(rng):
    X = rng.integers(30, size=(1500, 2))
    assert not are_derived(pl.DataFrame(X).with_columns(y=(X // 10).sum(axis=1) % 2)).any()


def test_no_certificate_where_copies_overlap_other_rows(rng):
    table, true_error = dependent.copied(rng, 500)
    table = table.with_columns(
        pl.col(f"x{j}") + rng.normal(0, 0.25, len(table)) for j in range(dependent.WIDTH)
    )
    model = riskbound.fit(table, model="laplace")
    assert model.certificate is None
    assert "when their noise is large" in " ".join(str(model).split())
    naive = riskbound.fit(table, model="laplace", independent=True)
    assert naive.certificate.bound < true_error(naive)


@pytest.mark.parametrize("classes", [2, 12, 100])
def test_classes_that_lie_apart_are_not_overlapping_copies(classes):
    X, y = datasets.make_blobs(1000, 8, centers=classes, cluster_std=3, random_state=0)
    assert not are_derived(pl.DataFrame(X).with_columns(y=y.astype(str))).any()
    for rows in (200, 600):
        assert not are_derived(rings(rows, seed=classes)).any()
