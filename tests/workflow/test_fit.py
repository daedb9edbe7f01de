import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit

import riskbound
from tests import synthetic

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


@pytest.mark.parametrize("name", ["svm", "linear-svm", "logistic", "adaboost", "trees", "laplace"])
def test_each_classifier_learns_and_its_probabilities_agree_with_its_labels(name):
    model, new = riskbound.fit(synthetic.clinic(400), model=name), synthetic.clinic(2000, seed=1)
    predicted, chances = model.predict(new), model.predict_proba(new)
    assert model.summary["model"] == name
    assert (model.summary["duality_gap"] is None) == (name in ("adaboost", "trees"))
    assert np.mean(predicted != new["outcome"].to_numpy()) < min(0.25, model.certificate.bound)
    assert np.array_equal(np.array(model.classes)[chances.argmax(axis=1)], predicted)
    assert chances.max(axis=1).mean() == pytest.approx(
        np.mean(predicted == new["outcome"].to_numpy()), abs=0.06
    )


@pytest.mark.parametrize("name", ["svm", "linear-svm", "ridge", "kernel-ridge"])
def test_each_regressor_predicts_in_the_targets_units(name):
    model, new = riskbound.fit(synthetic.houses(), model=name), synthetic.houses(seed=1)
    assert np.std(model.predict(new) - new["price"].to_numpy()) < 7000
    ends, price = model.predict_interval(new), new["price"].to_numpy()
    assert np.mean((ends[:, 0] <= price) & (ends[:, 1] >= price)) > 0.9
    assert [other["metric"] for other in model.summary["other_certificates"]] == [
        "interval",
        "clipped-mse",
        "clip-exceedance",
    ]


def test_auto_takes_a_kernel_where_no_line_will_do():
    model = riskbound.fit(synthetic.rings())
    assert model.summary["members"][0]["family"] == "laplace"
    assert model.certificate.observed < 0.05
    assert model.coefficients is None


def test_coefficients_are_in_the_users_units():
    model = riskbound.fit(synthetic.houses(1000), model="ridge")
    assert model.coefficients["area"] == pytest.approx(1000, rel=0.02)
    assert model.coefficients["year"] == pytest.approx(2000, rel=0.02)


def test_logistic_coefficients_give_the_positive_classes_probability():
    table = synthetic.clinic().drop("site").drop_nulls()
    model = riskbound.fit(table, model="logistic", positive="sick")
    odds = model.intercept + sum(table[name] * value for name, value in model.coefficients.items())
    assert model.coefficients["age"] > 0
    assert expit(odds.to_numpy()) == pytest.approx(model.predict_proba(table)[:, 0])


def test_frames_files_and_arrays_give_one_model(tmp_path):
    table = synthetic.rings()
    table.write_csv(tmp_path / "rings.csv")
    X, y = table.drop("ring").to_numpy(), table["ring"].to_list()
    frame = pd.DataFrame(table.to_dict(as_series=False))
    inputs = [
        (table,),
        (tmp_path / "rings.csv",),
        (frame,),
        (frame[["u", "v"]], frame["ring"]),
        (X, y),
    ]
    models = [riskbound.fit(*given, model="svm") for given in inputs]
    assert len({model.certificate for model in models}) == 1
    for model, given in zip(models, inputs, strict=True):
        assert np.array_equal(model.predict(given[0]), models[0].predict(table))
    assert models[-1].evaluate(X, y) == models[0].evaluate(table) == models[0].certificate
    assert list(tmp_path.iterdir()) == [tmp_path / "rings.csv"]


def test_wide_sparse_input(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    X = sparse.hstack([sparse.random_array((300, 2000), density=0.005, rng=rng), y[:, None]])
    for name in ("logistic", "svm", "adaboost"):
        riskbound.fit(X, y, model=name).save(tmp_path / name)
        assert np.mean(riskbound.load(tmp_path / name).predict(X) == y) > 0.97


def test_auto_fits_one_svm_a_class_on_wide_text():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=600)
    X = sparse.hstack(
        [sparse.random_array((600, 40_000), density=0.003, rng=rng), 5 * np.eye(3)[y]]
    )
    model = riskbound.fit(X, y)
    assert [each["model"] for each in model._contents.details["comparisons"]] == ["linear-svm"]
    assert model.certificate.bound < model.summary["baseline"] / 4


def test_same_seed_gives_the_same_file_even_on_concurrent_threads(tmp_path):
    def saved(name):
        riskbound.fit(synthetic.clinic(), seed=3).save(tmp_path / name)
        return (tmp_path / name).read_bytes()

    with ThreadPoolExecutor(2) as pool:
        assert len({saved("alone"), *pool.map(saved, "ab")}) == 1


def test_refit_uses_every_row_and_has_no_certificate():
    model = riskbound.fit(synthetic.houses(40), model="ridge", refit=True)
    assert model.certificate is None
    assert model.summary["rows"] == {"train": 40, "holdout": 0}
    assert "no certificate: --refit" in str(model)
    assert "by repeated cross-validation; not certified" in str(model)
    with pytest.raises(ValueError, match="no intervals"):
        model.predict_interval(synthetic.houses())
    assert model.evaluate(synthetic.houses(seed=1)).rows == 240


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("table", "options", "score", "least"),
    [
        (synthetic.houses(90), {"model": "ridge"}, "r2", 0.95),
        (synthetic.clinic(12), {"model": "logistic"}, "error", 0),
        (synthetic.clinic(), {"model": "logistic", "group": "site"}, "auc", 0.75),
    ],
)
def test_a_table_too_small_to_certify_gets_an_estimate(table, options, score, least, stream):
    model = riskbound.fit(table, stream=stream, **options)
    assert model.certificate is None
    assert model.summary["rows"] == {"train": len(table), "holdout": 0}
    assert least < model.summary["cross_validation"][score] <= 1
    assert "There is no certificate: that takes" in str(model)


@pytest.mark.slow
def test_the_estimate_on_a_tiny_table_does_not_flatter_the_luckiest_settings():
    rng = np.random.default_rng(0)
    tables = [(rng.normal(size=(24, 4)), np.arange(24) % 2) for _ in range(6)]
    models = [riskbound.fit(*table, model="svm", refit=True) for table in tables]
    assert np.mean([model.summary["cross_validation"]["error"] for model in models]) > 0.44


def test_a_target_that_is_never_negative_is_never_predicted_so():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    table = pl.DataFrame({"x": x, "y": np.maximum(3 * x + rng.normal(size=400), 0)})
    model = riskbound.fit(table, model="ridge")
    assert model.predict(table).min() == model.predict_interval(table).min() == 0
    assert (
        riskbound.fit(table.with_columns(pl.col("y") - 0.1), model="ridge").predict(table).min()
        < -1
    )


def test_families_are_compared_on_their_probabilities_when_a_class_is_rare():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 5))
    y = X[:, 0] + X[:, 1] + 2 * rng.normal(size=2400) > 4.2
    model = riskbound.fit(
        X[:1000],
        y[:1000],
        test=pl.DataFrame(X[1000:], [f"column_{j}" for j in range(1, 6)]).with_columns(
            target=y[1000:]
        ),
    )
    assert model._contents.details["loss_name"] == "Brier score"
    assert model.summary["scores"]["auc"] > 0.75


def test_precision_and_recall_are_of_the_positive_class():
    new = synthetic.clinic(seed=1)
    model = riskbound.fit(synthetic.clinic(), test=new, model="logistic", positive="sick")
    flagged, sick = model.predict(new) == "sick", (new["outcome"] == "sick").to_numpy()
    assert model.summary["scores"]["precision"] == pytest.approx(sick[flagged].mean())
    assert model.summary["scores"]["recall"] == pytest.approx(flagged[sick].mean())
    assert f"precision {sick[flagged].mean():.1%}" in str(model)
    assert model.summary["cross_validation"].keys() == model.summary["scores"].keys()


def test_test_file_is_what_gets_certified():
    new = synthetic.clinic(500, seed=1)
    model = riskbound.fit(synthetic.clinic(), test=new, model="logistic")
    assert model.summary["rows"] == {"train": 240, "holdout": 500}
    assert model.certificate.observed == np.mean(model.predict(new) != new["outcome"].to_numpy())
    assert model.certificate == model.evaluate(new)


def test_balanced_error_finds_a_rare_class_and_saves_its_threshold():
    rng = np.random.default_rng(0)
    y = (rng.random(3000) < 0.04).astype(int)
    X = rng.normal(size=(3000, 2)) + y[:, None]
    plain, balanced = (
        riskbound.fit(X, y, model="logistic", metric=m) for m in ("error", "balanced-error")
    )
    assert balanced.certificate.metric == "balanced-error"
    assert balanced.summary["baseline"] == 0.5
    assert balanced.certificate.observed < 0.33 < plain.summary["scores"]["balanced_error"]
    chance = balanced.predict_proba(X)[:, 1]
    assert chance.mean() == pytest.approx(0.04, abs=0.015)
    assert np.array_equal(balanced.predict(X), chance > balanced.summary["threshold"])


def test_weights_steer_training_but_not_the_certificate():
    table = synthetic.clinic(400).with_columns(
        w=pl.when(pl.col("outcome") == "sick").then(30).otherwise(1)
    )
    model = riskbound.fit(table, target="outcome", weight="w", model="logistic")
    assert np.mean(model.predict(table) == "sick") > 0.8
    assert model.certificate.rows == 100
    assert "w" not in model.coefficients
    assert "counts each row once" in str(model)


def test_time_holds_out_the_last_rows_and_promises_nothing_beyond():
    table = synthetic.clinic(400).with_row_index("day")
    model = riskbound.fit(
        table.sample(fraction=1, shuffle=True, seed=0), time="day", model="logistic"
    )
    last = table.tail(100)
    assert model.certificate.observed == np.mean(model.predict(last) != last["outcome"].to_numpy())
    assert model.certificate.method == "azuma-hoeffding"
    assert "Later periods are not certified" in str(model)


def test_an_exhausted_time_limit_still_gives_a_converged_certified_model():
    model = riskbound.fit(synthetic.clinic(8000), time_limit=1e-9)
    assert model.summary["converged"]
    assert model.certificate.bound < 0.25
    assert model.summary["rows"]["train"] == 2000
    assert any("time limit" in warning for warning in model.summary["warnings"])


def test_a_family_that_the_limit_cuts_off_is_judged_on_a_finished_fit():
    model = riskbound.fit(synthetic.rings(), model="svm", time_limit=1e-9)
    assert model._contents.details["comparisons"][0]["loss"] < 0.1


def test_auc_matches_an_independent_count():
    model, new = (
        riskbound.fit(synthetic.clinic(), test=synthetic.clinic(seed=1), model="adaboost"),
        synthetic.clinic(seed=1),
    )
    chance, well = model.predict_proba(new)[:, 1], (new["outcome"] == "well").to_numpy()
    wins = np.sign(chance[well][:, None] - chance[~well])
    assert model.summary["scores"]["auc"] == pytest.approx((wins.mean() + 1) / 2)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (synthetic.clinic(), {"target": "outcom"}, "Did you mean 'outcome'"),
        (synthetic.clinic(), {"drop": "nope"}, "--drop"),
        (synthetic.clinic(), {"group": "outcome"}, "cannot be both"),
        (synthetic.clinic().with_columns(outcome=pl.lit("well")), {}, "only one class, 'well'"),
        (synthetic.houses().with_columns(price=1.5), {}, "1.5 in every row"),
        (synthetic.houses().with_columns(pl.col("price") * 1e-200), {}, "varies by less than"),
        (synthetic.clinic(4), {}, "Too few rows to train on"),
        (synthetic.houses(), {"holdout": 0.05}, "Too few rows to certify"),
        (synthetic.houses(), {"task": "classification"}, "too many to be classes"),
        (synthetic.clinic(), {"task": "regression"}, "expected a finite number"),
        (synthetic.clinic(), {"model": "ridge"}, "--model ridge is for regression"),
        (synthetic.clinic(), {"model": "forest"}, "--model must be one of"),
        (synthetic.houses(), {"metric": "error"}, "--metric error is for classification"),
        (synthetic.clinic(), {"positive": "ill"}, "no class 'ill'"),
        (synthetic.rings(), {"positive": "inner"}, "needs two classes"),
        (synthetic.clinic(), {"holdout": 25}, "--holdout must be a fraction"),
        (synthetic.clinic(), {"holdout": 0.999}, "No rows are left"),
        (synthetic.clinic(), {"confidence": 95}, "--confidence must be a fraction"),
        (synthetic.clinic(), {"refit": True, "holdout": 0.3}, "cannot be combined"),
        (synthetic.clinic(), {"seed": -1}, "--seed"),
        (synthetic.clinic(), {"test": synthetic.clinic().drop("dose")}, "no column 'dose'"),
        (synthetic.rings(), {"weight": "u"}, "is negative"),
        (synthetic.clinic(), {"y": "outcome"}, "pass target='outcome'"),
        (
            synthetic.clinic(),
            {"y": synthetic.clinic()["outcome"]},
            "already has a column 'outcome'",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        riskbound.fit(table, **options)
