import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from scipy import sparse

import riskbound
from benchmarks.panel_tables import PANEL, split
from riskbound._cli import export, main
from riskbound._functions.decision import Calibration, Decision
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.onnx.graph import Graph
from riskbound._functions.stumps import StumpSum
from riskbound._kernels.kernel import NAMES, Kernel
from riskbound._workflow.families.registry import FAMILIES

TEXT = "tensor(string)"


def exported(model):
    model.save("model")
    main(["export", "model", "--to", "onnx", "--out", "model.onnx"])
    onnx.checker.check_model("model.onnx", full_check=True)
    return onnxruntime.InferenceSession("model.onnx")


def feed(session, frame):
    return {
        one.name: frame[one.name].cast(pl.String).fill_null("").to_numpy()
        if one.type == TEXT
        else frame[one.name].cast(pl.Float64).to_numpy()
        for one in session.get_inputs()
    }


def assert_alike(model, data, outputs):
    if model.classes is None:
        np.testing.assert_allclose(outputs[0], model.predict(data), rtol=1e-6, atol=1e-6)
        return
    assert outputs[0].tolist() == model.predict(data).tolist()
    np.testing.assert_allclose(outputs[1], model.predict_proba(data), atol=1e-6)


def table(labels):
    """Numbers and categories with gaps. The rare categories are many enough to be pooled."""
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 240))
    city = random.choice(["Oslo", "Köln", "New York", "?"], 240)
    signal = x + np.sin(2 * z) + (city == "Oslo") + random.normal(0, 0.3, 240)
    cuts = np.quantile(signal, np.linspace(0, 1, len(labels or ()) + 1)[1:-1])
    return pl.DataFrame(
        {
            "x": np.where(random.random(240) < 0.1, np.nan, 1000 + 50 * x),
            "city": city,
            "prediction": z,
            "member": random.choice(["yes", "no"], 240),
            "code": random.zipf(1.5, 240),
            "constant": 1,
            "y": signal if labels is None else np.array(labels)[np.searchsorted(cuts, signal)],
        }
    )


@pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
@pytest.mark.parametrize(
    ("family", "labels", "options"),
    [
        ("logistic", ["no", "yes"], {"metric": "balanced-error"}),
        ("linear-svm", [3, 10, -1], {}),
        ("svm", [False, True], {}),
        ("svm", ["a", "b", "c", "d"], {"metric": "balanced-error"}),
        ("adaboost", ["a", "b", "c"], {}),
        ("ridge", None, {}),
        ("svm", None, {}),
        ("kernel-ridge", None, {}),
    ],
)
def test_the_graph_predicts_as_the_model_does(family, labels, options):
    frame = table(labels)
    model = riskbound.fit(frame, target="y", model=family, categorical="code", **options)
    odd = frame.head(6).with_columns(
        x=pl.Series([None, np.inf, -1e200, 0, 1e6, 1000.0]),
        city=pl.Series(["OSLO", " Köln", "new york", "Lima", None, "N/A"]),
        prediction=pl.Series([np.nan, 0, 0, 0, 0, 0]),
        member=pl.Series(["true", "N", "1", "maybe", None, "Yes"]),
        code=pl.Series([1, 2, 987_654, None, 1, 1]),
    )
    session = exported(model)
    assert [one.name for one in session.get_inputs()] == frame.columns[:5]
    assert session.get_outputs()[0].name == "prediction_"
    for rows in (frame, odd, odd.head(1)):
        assert_alike(model, rows, session.run(None, feed(session, rows)))
    stored = session.get_modelmeta().custom_metadata_map
    assert json.loads(stored.get("classes", "null")) == model.classes
    assert json.loads(stored["certificate"]) == model.summary["certificate"]


@pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
def test_numbered_features_are_one_input():
    X = sparse.random_array((200, 400), density=0.03, rng=0, format="csr")
    model = riskbound.fit(X, X @ np.sin(np.arange(400)) > 0, model="logistic")
    session = exported(model)
    (features,) = session.get_inputs()
    assert_alike(model, X, session.run(None, {"features": X.toarray()[:, : features.shape[1]]}))


def run_graph(X, build):
    graph = Graph(reserved=["X"])
    for value, dtype, shape in build(graph, graph.input("X", np.float64, X.shape[1])):
        graph.output("result", value, dtype, *shape)
    return onnxruntime.InferenceSession(graph.finish({}).SerializeToString()).run(None, {"X": X})


def assert_same_scores(function, X):
    expected = function.scores(X)
    (scores,) = run_graph(
        X, lambda graph, X: [(function.to_onnx(graph, X), np.float64, expected.shape[1:])]
    )
    np.testing.assert_allclose(scores, expected, atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_kernels_are_summed_over_blocks_and_classes(name, storage):
    random = np.random.default_rng(0)
    vectors, coef = storage(random.normal(size=(700, 4))), random.normal(size=(3, 700))
    sizes = np.array([600, 0, 99, 1])
    function = KernelExpansion(Kernel(name, 0.2, -0.5, 3), vectors, coef, np.arange(6.0), sizes)
    assert_same_scores(function, random.normal(size=(20, 4)))


@pytest.mark.parametrize("count", [0, 600])
def test_stumps_are_summed_over_blocks_and_split_ties_alike(count):
    random = np.random.default_rng(0)
    thresholds = random.integers(-3, 3, count) / 3
    votes = random.normal(size=(2, count, 3))
    stumps = StumpSum(random.integers(0, 4, count), thresholds, *votes)
    assert_same_scores(stumps, random.integers(-4, 4, (30, 4)) / 3)


@pytest.mark.parametrize(
    ("n_classes", "pairwise", "width"), [(2, False, 1), (4, False, 4), (4, True, 6)]
)
def test_ties_go_to_the_same_class(n_classes, pairwise, width):
    scores = np.random.default_rng(0).integers(-1, 3, (200, width)) / 2
    calibration = Calibration(pairwise, 1.0 + np.arange(n_classes), np.zeros(n_classes))
    rule = Decision(2.0 ** np.arange(n_classes), threshold=0.3)
    expected = rule.unweighted(calibration.probabilities(scores))

    def build(graph, scores):
        return zip(
            rule.to_onnx(graph, calibration.to_onnx(graph, scores)),
            (np.int64, np.float64),
            ([], [n_classes]),
            strict=True,
        )

    classes, probabilities = run_graph(scores, build)
    np.testing.assert_array_equal(classes, rule.classes(expected))
    np.testing.assert_allclose(probabilities, expected, atol=1e-12)


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        main(["export", "model", "--out", "out", *arguments])
    assert not Path("out").exists()
    return capsys.readouterr().err


@pytest.mark.parametrize("family", [one.name for one in FAMILIES if "regression" in one.tasks])
def test_dates_are_fed_as_unix_time(family):
    random = np.random.default_rng(0)
    seconds = random.integers(-500 * 86_400, 500 * 86_400, 240)
    sent = pl.Series(1000 * seconds).cast(pl.Datetime("ms")).scatter([3, 50, 90, 130], None)
    waves = np.sin(seconds / 86_400 * 2 * np.pi) + np.cos(seconds / 604_800 * 2 * np.pi)
    waves += random.normal(0, 0.2, 240)
    frame = pl.DataFrame({"sent": sent, "day": sent.dt.date(), "y": waves + seconds / 4e7})
    model = riskbound.fit(frame, model=family)
    inputs = {name: frame[name].dt.epoch("s").cast(float).to_numpy() for name in ("sent", "day")}
    assert_alike(model, frame, exported(model).run(None, inputs))


def test_a_spreadsheets_day_counts_are_fed_as_they_were_in_training():
    days = np.random.default_rng(0).uniform(45_000, 45_100, 240)
    frame = pl.DataFrame({"date": days, "y": np.sin(days / 7 * 2 * np.pi)})
    model = riskbound.fit(frame, model="ridge")
    np.testing.assert_allclose(model.predict(frame), frame["y"], atol=0.1)
    assert_alike(model, frame, exported(model).run(None, {"date": days}))


def test_text_is_refused_by_name(capsys):
    random = np.random.default_rng(0)
    words = ["late", "parcel", "broken", "thanks", "great", "refund", "never", "again", "quick"]
    frame = table(None).with_columns(
        remark=pl.Series([" ".join(random.choice(words, 8)) for _ in range(240)]),
    )
    riskbound.fit(frame, target="y", model="ridge").save("model")
    assert "'remark' (text)" in refusal(capsys)


def test_another_format_and_a_missing_extra_are_refused(capsys, monkeypatch):
    assert "'pmml'" in refusal(capsys, "--to", "pmml")
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    assert "riskbound[onnx]" in refusal(capsys)


@pytest.mark.parametrize(
    ("path", "header", "options"),
    [
        ("tables/titanic.csv", True, {"target": "Survived", "drop": ["Name", "Ticket", "Cabin"]}),
        ("dense/abalone.data", False, {"model": "svm"}),
        ("dense/letter-recognition.data.gz", False, {"target": 1, "model": "logistic"}),
    ],
)
@pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
def test_public_tables(data_dir, path, header, options):
    frame = pl.read_csv(data_dir / path, has_header=header)
    model = riskbound.fit(frame.head(800), **options)
    session = exported(model)
    assert_alike(model, frame, session.run(None, feed(session, frame)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adult", "telco", "diamonds"])
@pytest.mark.parametrize("family", ["trees", "auto"])
@pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
def test_trees_and_blends_on_public_tables(data_dir, name, family):
    rows = split(PANEL[name], 0)
    model, frame = riskbound.fit(rows.train, model=family), pl.from_pandas(rows.test)
    session = exported(model)
    assert_alike(model, frame, session.run(None, feed(session, frame)))
