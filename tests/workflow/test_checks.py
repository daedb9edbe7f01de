import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._runtime.errors import DataWarning
from tests import synthetic


def warnings_of(table, **options):
    with pytest.warns(DataWarning) as caught:
        model = riskbound.fit(table, **{"model": "logistic"} | options)
    assert [str(warning.message) for warning in caught] == model.summary["warnings"]
    return " ".join(model.summary["warnings"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_ordinary_tables_raise_no_alarm(seed):
    ages = synthetic.clinic(600, seed).with_columns(
        pl.col("age").round(), height=pl.col("age") + pl.col("dose")
    )
    model = riskbound.fit(ages, target="outcome", model="logistic")
    assert model.summary["warnings"] == []
    assert model.evaluate(synthetic.clinic(seed=9).with_columns(height=61.0)).rows == 240
    assert riskbound.fit(synthetic.houses(seed=seed), model="ridge").summary["warnings"] == []


def test_copied_rows():
    assert "duplicate a training row" in warnings_of(pl.concat([synthetic.clinic(100)] * 3))


@pytest.mark.parametrize("column", ["patient_id", "ward"])
@pytest.mark.parametrize("kind", [pl.Int64, pl.String])
def test_repeated_subjects_by_name_or_by_likeness(column, kind):
    table = synthetic.visits(column=column).with_columns(pl.col(column).cast(kind))
    assert f"--group {column}" in warnings_of(table)


@pytest.mark.parametrize(
    "leak",
    [
        pl.col("outcome").str.to_uppercase(),
        (pl.col("outcome") == "sick") * 100 + pl.col("dose"),
        pl.when(pl.col("outcome") == "sick").then(pl.col("dose")),
    ],
)
def test_a_column_that_gives_the_class_away(leak):
    assert "--drop bill" in warnings_of(
        synthetic.clinic().with_columns(bill=leak), target="outcome"
    )


def test_a_column_that_gives_the_quantity_away():
    table = synthetic.houses().with_columns(tax=pl.col("price").log())
    assert "--drop tax" in warnings_of(table, target="price", model="ridge")


def test_a_rare_class():
    table = synthetic.clinic()
    table[list(range(8)), "outcome"] = "gone"
    assert "too rare in the held-out rows to certify: 'gone'" in warnings_of(table)


def test_no_better_than_the_baseline():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.normal(size=600), "y": rng.random(600) < 0.1})
    assert "no better than the baseline" in warnings_of(table)


def test_rows_without_a_target_are_counted():
    table = synthetic.clinic()
    table[[3, 9], "outcome"] = None
    assert "2 rows have no value for 'outcome'" in warnings_of(table)


@pytest.mark.parametrize("rows", [240, 6000])
def test_the_training_file_is_recognised(rows):
    table = synthetic.clinic(rows)
    model = riskbound.fit(table, model="logistic")
    for seen in (table, table.reverse().head(100)):
        with pytest.warns(DataWarning, match="were in the training data"):
            model.evaluate(seen)
    assert "were in the training data" in warnings_of(table, test=table)


def test_an_unseen_label_is_an_error_and_an_unseen_category_is_counted():
    model = riskbound.fit(synthetic.clinic(), model="logistic")
    new = synthetic.clinic(50, seed=1)
    with pytest.warns(DataWarning, match="count as errors"):
        assert model.evaluate(new.with_columns(outcome=pl.lit("gone"))).observed == 1
    with pytest.warns(DataWarning, match="50 .*'site'|'site'.* 50"):
        assert len(model.predict(new.with_columns(site=pl.lit("Mars")))) == 50
