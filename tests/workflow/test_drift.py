"""`predict` names the columns that have drifted, and no others."""

import warnings

import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._runtime.errors import DriftWarning
from riskbound._tables.read.reader import read_table
from tests import dependent

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    weight, income = rng.normal(75, 12, rows), rng.lognormal(10, 1.5, rows)
    return pl.DataFrame(
        {
            "weight": weight.round(1),
            "income": income.round(),
            "claims": rng.pareto(1.5, rows).round(2) * (rng.random(rows) < 0.05),
            "town": rng.choice(["Ayr", "Bath", "Cork"], rows, p=[0.5, 0.3, 0.2]),
            "y": weight + rng.normal(0, 8, rows) > 80,
        }
    )


@pytest.fixture(scope="module")
def model():
    return riskbound.fit(people(800), model="logistic")


def drifted(model, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(rows)
    return [str(each.message) for each in caught if each.category is DriftWarning]


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("weight", pl.lit(None, float), "100% of its cells are empty"),
        ("weight", pl.lit("n/a"), "100% of its cells are empty"),
        ("weight", pl.col("weight") * 2.2, "weight"),
        ("weight", pl.col("weight") * 1000, "far outside the training range"),
        ("income", pl.col("income") / 1000, "0% of the rows are above"),
        ("town", pl.lit("Cork"), "% of the rows have 'town="),
        ("town", pl.col("town") + " upon Sea", "empty or unknown"),
    ],
)
@pytest.mark.parametrize("rows", [20, 3000])
def test_a_broken_column_is_named_alone(model, column, change, said, rows):
    (message,) = drifted(model, people(rows, seed=1).with_columns(change.alias(column)))
    assert f"Column '{column}'" in message
    assert said in message


@pytest.mark.parametrize("rows", [1, 200])
def test_one_row_far_outside_is_named(model, rows):
    new = people(rows, seed=1)
    new[rows - 1, "weight"] = 750
    (message,) = drifted(model, new)
    assert "1 row is far outside" in message
    assert "(750 in " in message


@pytest.mark.parametrize("rows", [1, 3, 10, 100, 20_000])
def test_rows_from_the_same_source_are_quiet(model, rows):
    assert not [said for seed in range(1, 16) for said in drifted(model, people(rows, seed))]


def test_a_column_of_mostly_rare_values_is_no_drift():
    def named(seed):
        names = np.random.default_rng(seed).zipf(1.1, 600)
        return people(600, seed).with_columns(name=pl.Series([f"n{name}" for name in names]))

    assert not drifted(riskbound.fit(named(0), target="y", model="logistic"), named(1))


def test_later_dates_and_one_subjects_visits_are_no_drift():
    rng = np.random.default_rng(0)
    table = dependent.drifting(rng, 900)[0].with_columns(dependent.independent(rng, 900))
    table = table.with_columns(month=pl.col("day").dt.month())
    assert not drifted(riskbound.fit(table.head(870), target="y", model="logistic"), table.tail(30))
    visits = dependent.subjects(rng)[0]
    assert not drifted(riskbound.fit(visits, model="logistic"), visits[[0, 1] * 40])


@pytest.mark.slow
def test_held_back_rows_of_public_tables_are_quiet(data_dir):
    targets = {"titanic.csv": "Survived"}
    for path in sorted((data_dir / "tables").iterdir()):
        if path.suffix == ".names":
            continue
        frame = read_table(path).frame
        back = np.random.default_rng(0).random(len(frame)) < 0.2
        options = {"target": targets.get(path.name), "model": "linear-svm"}
        model = riskbound.fit(frame.filter(~back), **options)
        for rows in (1, 30, 500, len(frame)):
            assert not drifted(
                model, frame.filter(back).sample(fraction=1, shuffle=True, seed=0).head(rows)
            ), path
