"""The default model: its members, their inputs and scales, and its budget."""

import json
from types import SimpleNamespace

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy.optimize import minimize

import riskbound
from riskbound._cli import main
from riskbound._runtime.progress import hearing_forecasts
from riskbound._workflow.families import kernel, trees
from riskbound._workflow.model import model_file
from riskbound._workflow.model.export import to_onnx
from riskbound._workflow.search import candidates
from riskbound._workflow.search.blend import Comparison
from riskbound._workflow.sources.stream import sampler
from riskbound._workflow.sources.training import Dataset
from tests import synthetic
from tests.synthetic import mixed

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


def squared_error(model, rows):
    return np.mean((model.predict(rows) - rows["y"].to_numpy()) ** 2)


def feed(session, frame):
    return {one.name: frame[one.name].to_numpy() for one in session.get_inputs()}


@pytest.fixture(scope="module")
def blend():
    return riskbound.fit(mixed())


def test_the_blend_beats_each_family_and_names_its_members(blend):
    summary, new = blend.summary, mixed(2000, seed=1)
    weights = [member["weight"] for member in summary["members"]]
    assert summary["model"] == "blend"
    assert {member["family"] for member in summary["members"]} == {"trees", "laplace"}
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(1)
    assert f"({weights[0]:.0%})" in str(blend)
    assert summary["duality_gap"] <= 1e-4
    assert blend.coefficients is None
    for name in ("ridge", "trees", "laplace"):
        assert squared_error(blend, new) < squared_error(riskbound.fit(mixed(), model=name), new)


@pytest.mark.parametrize("metric", ["mse", "mae"])
def test_the_weights_minimise_the_out_of_fold_loss(metric, monkeypatch):
    seen, best = [], Comparison.best_weights
    monkeypatch.setattr(Comparison, "best_weights", lambda self: seen.append(self) or best(self))
    riskbound.fit(mixed(), model=["trees", "laplace"], metric=metric)
    errors = seen[-1].outputs[:, :, 0] - seen[-1].data.y[seen[-1].rows]

    def loss(share):
        return np.mean(
            np.abs(share * errors[0] + (1 - share) * errors[1]) ** (1 + (metric == "mse"))
        )

    assert best(seen[-1])[0] == pytest.approx(
        minimize(loss, 0.5, method="Nelder-Mead").x[0], abs=0.01
    )


@pytest.mark.parametrize(
    ("second", "averaged", "expected"),
    [([3, -1, -1, -1], True, 0.75), ([-1, -1, -1, -1], True, 0.5), ([3, -1, -1, -1], False, 0.5)],
)
def test_an_averaged_member_gains_weight_only_where_the_blend_shows_no_gain(
    second, averaged, expected
):
    members = [SimpleNamespace(family=SimpleNamespace(averaged=flag)) for flag in (averaged, False)]
    comparison = Comparison(members, Dataset(None, np.zeros(4), 0, np.ones(4)), "mse")
    # Half and half, the errors are (2, 0, 0, 0) or none, where the first member's are all 1.
    vars(comparison).update(rows=np.arange(4), outputs=np.array([np.ones(4), second])[:, :, None])
    assert comparison.shrunk(np.array([0.5, 0.5])) == pytest.approx([expected, 1 - expected])


@pytest.mark.parametrize(
    ("make", "name"), [(synthetic.houses, "ridge"), (synthetic.clinic, "logistic")]
)
def test_a_linear_model_stands_alone_where_nothing_clearly_adds_to_it(make, name):
    model = riskbound.fit(make())
    assert [(each["family"], each["weight"]) for each in model.summary["members"]] == [(name, 1)]
    assert model.coefficients is not None


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_blend_is_saved_and_exported_and_does_not_depend_on_the_threads(classes, tmp_path):
    for jobs in (1, 2):
        model = riskbound.fit(mixed(classes=classes), jobs=jobs)
        model._contents.details["command"] = ""
        model.save(tmp_path / str(jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    assert model.summary["model"] == "blend"
    new, loaded = (
        mixed(200, seed=1).with_columns(pl.col("shop").replace("shop 3", "new")),
        riskbound.load(tmp_path / "1"),
    )
    assert np.array_equal(loaded.predict(new), model.predict(new))
    session = onnxruntime.InferenceSession(to_onnx(loaded._contents))
    outputs = session.run(None, feed(session, new))
    np.testing.assert_allclose(outputs[0], model.predict(new), atol=1e-6)
    if classes:
        np.testing.assert_allclose(outputs[1], model.predict_proba(new), atol=1e-6)


def test_a_damaged_tree_is_refused_at_load(blend, tmp_path):
    blend.save(tmp_path / "good")
    for name, value in (("feature", 99), ("split_leaf", 500)):
        saved = model_file.read(tmp_path / "good")
        (function,) = [
            each.function for each in saved.predictor.members if each.function.kind == "trees"
        ]
        object.__setattr__(function, name, np.full_like(getattr(function, name), value))
        model_file.write(saved, tmp_path / "bad")
        with pytest.raises(ValueError, match="damaged"):
            riskbound.load(tmp_path / "bad")


@pytest.mark.parametrize(("make", "stays"), [(synthetic.rings, False), (synthetic.clinic, True)])
def test_a_linear_model_goes_on_to_all_the_rows_unless_it_is_hopeless(make, stays, monkeypatch):
    monkeypatch.setattr(candidates, "_TRIAL_ROWS", 100)
    families = riskbound.fit(make(400))._contents.details["comparisons"]
    assert [each["rows"] for each in families if each["model"] == "logistic"] == [300] * stays


def test_a_skewed_target_is_modelled_on_a_log_scale_without_bias():
    def prices(rows, seed):
        X = np.random.default_rng(seed).normal(size=(rows, 4))
        return pl.DataFrame(X[:, :3]).with_columns(y=np.exp(8 + X @ [0.5, 0.3, 0.2, 0.4]))

    model, new = riskbound.fit(prices(600, 0)), prices(5000, 1)
    assert model.summary["members"][0]["settings"]["target"] == "log"
    assert model.predict(new).mean() == pytest.approx(new["y"].mean(), rel=0.04)
    assert model.predict(new.with_columns(column_0=1e6)).max() < 3 * prices(600, 0)["y"].max()
    session = onnxruntime.InferenceSession(to_onnx(model._contents))
    np.testing.assert_allclose(
        session.run(None, feed(session, new))[0], model.predict(new), rtol=1e-6
    )
    assert "target" not in riskbound.fit(prices(600, 0), model="ridge").summary["params"]


def test_mae_predicts_the_median():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1200)
    table = pl.DataFrame(
        {"x": x, "y": x + 10 * (rng.random(1200) < 0.2) + 0.1 * rng.normal(size=1200)}
    )
    model = riskbound.fit(table, metric="mae")
    assert np.abs(model.predict(table) - x).mean() < 0.3


def test_words_reach_the_trees_as_a_score_that_interacts_with_other_columns():
    def reviews(rows, seed):
        rng = np.random.default_rng(seed)
        kind, expert = rng.integers(2, size=(2, rows))
        words = rng.integers(40, size=(rows, 8)) + 25 * kind[:, None]
        text = [" ".join(f"w{word}" for word in row) for row in words]
        # The words alone predict a little, and with the other column everything.
        return pl.DataFrame(
            {"text": text, "level": expert + 0.1 * rng.random(rows), "y": kind * (4 * expert - 1.0)}
        )

    new = reviews(500, 1)
    linear, *others = (
        riskbound.fit(reviews(600, 0), task="regression", model=name)
        for name in ("ridge", "trees", "laplace")
    )
    assert all(squared_error(model, new) < squared_error(linear, new) / 4 for model in others)
    with pytest.raises(
        ValueError, match="--model trees does not suit this table: the features are all words"
    ):
        riskbound.fit(reviews(600, 0).drop("level"), task="regression", model="trees")


def test_trees_in_time_order_learn_from_the_latest_training_rows():
    day = np.arange(800)
    table = pl.DataFrame({"day": day, "x": np.sin(day), "y": np.sin(day) + 5.0 * (day > 540)})
    assert riskbound.fit(table, time="day", model="trees").summary["scores"]["rmse"] < 0.5


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(sampler, "_FEWEST_SAMPLE_ROWS", 200)


@pytest.mark.parametrize("name", ["auto", "trees", "laplace", "kernel-ridge"])
def test_streamed_fits_gain_from_the_rows_beyond_the_sample(name, small_sample):
    model, new = riskbound.fit(mixed(2500), model=name, stream=True), mixed(1000, seed=1)
    assert sum(model.summary["rows"].values()) == 2500
    assert squared_error(model, new) < 0.8 * squared_error(
        riskbound.fit(mixed(267), model=name), new
    )


def test_streamed_trees_say_when_memory_held_only_some_rows(small_sample, monkeypatch):
    monkeypatch.setattr(trees, "_MEMORY_SHARE", 1e5 / trees.psutil.virtual_memory().total)
    model = riskbound.fit(mixed(2500, classes=2), model="trees", stream=True)
    assert 200 < model.summary["rows"]["train"] < 1000
    assert "Memory held the bins of" in str(model)


def test_kernel_ridge_on_many_rows_is_solved_on_landmarks(monkeypatch):
    monkeypatch.setattr(kernel, "_EXACT_RIDGE_ROWS", 100)
    monkeypatch.setattr(kernel, "_LANDMARK_WORK", 0)
    points = synthetic.rings(500).drop("ring").to_numpy()
    model = riskbound.fit(points, 1000 + 50 * np.hypot(*points.T), model="kernel-ridge")
    assert "confined to 200 landmarks" in str(model)
    assert model.summary["scores"]["r2"] > 0.95


def test_the_search_forecasts_its_score_and_its_time():
    heard = []
    with hearing_forecasts(lambda *forecast: heard.append(forecast)):
        riskbound.fit(synthetic.clinic(), time_limit=500)
    assert heard[-1][0].startswith("best Brier score 0.1")
    assert all(0 < seconds < 500 for _, seconds in heard)


def test_model_may_be_repeated_on_the_command_line(tmp_path, capsys):
    mixed(classes=2).write_csv(data := tmp_path / "table.csv")
    words = ["--model", "laplace", "--model", "trees", "--metric", "log-loss", "--json"]
    main(["fit", str(data), *words, "--out", str(tmp_path / "model")])
    summary = json.loads(capsys.readouterr().out)
    assert {member["family"] for member in summary["members"]} == {"laplace", "trees"}
    assert summary["scores"]["log_loss"] < 0.6
