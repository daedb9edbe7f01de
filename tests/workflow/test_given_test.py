"""A table that was augmented, and only then split into a training file and a --test file."""

import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._runtime.errors import DataWarning, InputError
from tests import dependent

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(train, test, **options):
    return riskbound.fit(train, test=test, model="logistic", **options)


def noisy(table, rng):
    columns = [f"x{j}" for j in range(dependent.WIDTH)]
    return table.with_columns(pl.col(x) + rng.normal(0, 0.03, len(table)) for x in columns)


@pytest.mark.parametrize("form", ["frame", "csv", "decimal commas"])
def test_near_copies_of_training_rows_are_not_tested_on(form, rng, tmp_path):
    train, new = dependent.independent(rng, 400), dependent.independent(rng, 100)
    test = pl.concat([noisy(train.head(150), rng), new]).sort("y")
    if form != "frame":
        commas = {"separator": ";", "decimal_comma": True} if form != "csv" else {}
        test.write_csv(tmp_path / "test.csv", **commas)
        test = tmp_path / "test.csv"
    with pytest.warns(DataWarning, match="15. of the 250 rows of .* are near copies of other"):
        # A new row may lie as close by chance.
        assert 97 <= fit(train, test).certificate.rows <= 100
    assert fit(train, test, independent=True).certificate.rows == 250


def test_a_few_near_copies_within_the_test_file_count_once(rng):
    new = dependent.independent(rng, 18)
    assert fit(dependent.jittered(rng)[0], pl.concat([new, noisy(new, rng)])).certificate.rows <= 18


def test_a_test_file_of_nothing_but_near_copies_is_refused(rng):
    train = dependent.independent(rng, 300)
    with pytest.raises(InputError, match="rows that the model has never seen"):
        fit(train, noisy(train.head(100), rng))


def test_rows_made_up_from_test_rows_are_not_trained_on(rng):
    table = dependent.smote(rng, 600, shuffled=False)[0]
    real, order = np.arange(len(table)) < 600, rng.permutation(len(table))
    first, second = order[:500], order[500:]
    model = fit(table[first], table[second])
    assert model.certificate.rows == pytest.approx(real[second].sum(), abs=6)
    assert model.summary["rows"]["train"] == pytest.approx(real[first].sum(), abs=6)


@pytest.mark.parametrize("make", [dependent.jittered, dependent.smote])
def test_augmenting_only_the_training_rows_costs_hardly_a_test_row(make, rng):
    test = dependent.independent(rng, 300).sort("y")
    assert fit(make(rng, 400)[0], test).certificate.rows >= 297
