import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._runtime.errors import DataWarning
from riskbound._workflow.diagnostics.learning_curve import _verdict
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
    new = synthetic.clinic(seed=9).with_columns(height=pl.col("age") + pl.col("dose"))
    assert model.evaluate(new).rows == 240
    assert riskbound.fit(synthetic.houses(seed=seed), model="ridge").summary["warnings"] == []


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
    assert "same. The columns may say little" in warnings_of(table)


def test_a_model_that_ranks_is_not_told_that_its_columns_say_little():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    said = warnings_of(pl.DataFrame({"x": x, "y": x + 1.2 * rng.normal(size=4000) > 3.3}))
    assert "It does rank the rows" in said
    assert "say little" not in said


@pytest.mark.filterwarnings("error")
def test_a_weighted_model_is_judged_against_a_weighted_baseline():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = x + 0.6 * rng.normal(size=2000) > 1.8
    table = pl.DataFrame({"x": x, "w": np.where(y, 30, 1), "y": y})
    model = riskbound.fit(table, weight="w", model="logistic")
    scores = model.summary["scores"]
    assert model.summary["baseline"] > 0.9
    assert scores["weighted_error"] < scores["weighted_baseline"] / 2
    assert "the heaviest class" in str(model)


@pytest.mark.parametrize(("training", "helps"), [(0.05, True), (0.195, False)])
def test_more_data_is_advised_only_while_the_curves_are_apart(training, helps):
    verdict = _verdict(np.array([0.0, training]), np.array([0.25, 0.2]))
    assert verdict.startswith("More data would probably help") == helps


def test_rows_without_a_target_are_counted():
    table = synthetic.clinic()
    table[[3, 9], "outcome"] = None
    assert "2 rows have no value for 'outcome'" in warnings_of(table)


def test_an_unseen_label_is_an_error_and_an_unseen_category_is_counted():
    model = riskbound.fit(synthetic.clinic(), model="logistic")
    new = synthetic.clinic(50, seed=1)
    with pytest.warns(DataWarning, match="count as errors"):
        assert model.evaluate(new.with_columns(outcome=pl.lit("gone"))).observed == 1
    with pytest.warns(DataWarning, match="50 .*'site'|'site'.* 50"):
        assert len(model.predict(new.with_columns(site=pl.lit("Mars")))) == 50
