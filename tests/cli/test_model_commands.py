import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import riskbound
from tests import synthetic

QUICK = ("--model", "logistic")


@pytest.fixture
def fitted(cli):
    synthetic.clinic().write_csv("clinic.csv")
    synthetic.clinic(60, seed=1).with_row_index("id").write_csv("new.csv")
    return json.loads(cli("fit", "clinic.csv", *QUICK, "--json").out)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_the_demo_says_what_a_newcomer_needs(cli):
    result = cli("fit", "--example", "breast-cancer")
    assert result.status == 0
    for phrase in (
        "diagnosis",
        "the last column",
        "commonest class",
        "95% confidence",
        "Duality gap",
        "model.riskbound",
    ):
        assert phrase in result.out
    assert riskbound.load("model.riskbound").certificate.bound < 0.08


def test_json_is_one_object_that_show_repeats(cli, fitted):
    assert fitted["rows"] == {"train": 180, "holdout": 60}
    assert list(fitted["certificate"]) == [
        "metric",
        "observed",
        "bound",
        "confidence",
        "rows",
        "method",
    ]
    assert {"task", "target", "model", "params", "duality_gap", "baseline", "warnings"} < set(
        fitted
    )
    assert json.loads(cli("show", "model.riskbound", "--json").out) == fitted


def test_only_a_named_file_is_replaced(cli, fitted):
    before = Path("model.riskbound").read_bytes()
    assert "model-2.riskbound" in cli("fit", "clinic.csv", *QUICK, "--seed", 1).out
    assert Path("model.riskbound").read_bytes() == before
    cli("fit", "clinic.csv", *QUICK, "--seed", 1, "--out", "model.riskbound")
    assert Path("model.riskbound").read_bytes() == Path("model-2.riskbound").read_bytes()


def test_the_recorded_command_repeats_the_run(cli, fitted):
    cli("fit", "clinic.csv", *QUICK, "--drop", "site", "--header", "--holdout", 0.3, "--out", "a")
    cli(*shlex.split(riskbound.load("a")._contents.details["command"])[1:], "--out", "b")
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_predict_matches_columns_by_name_and_keeps_an_id(cli, fitted):
    pl.read_csv("new.csv").select("site", "dose", "id", "age").write_csv("other.csv", separator=";")
    rows = rows_of(cli("predict", "model.riskbound", "other.csv", "--keep", "id").out)
    assert list(rows[0]) == ["id", "prediction", "probability_sick", "probability_well"]
    assert [row["id"] for row in rows] == [str(number) for number in range(60)]
    assert [row["prediction"] for row in rows] == list(
        riskbound.load("model.riskbound").predict("new.csv")
    )


def test_regression_predictions_come_with_intervals(cli):
    synthetic.houses().write_csv("houses.csv")
    bound = json.loads(cli("fit", "houses.csv", "--model", "ridge", "--json").out)["certificate"][
        "bound"
    ]
    cli("predict", "model.riskbound", "houses.csv", "--out", "out.csv")
    table = pl.read_csv("out.csv")
    assert table.columns == ["prediction", "lower", "upper"]
    assert (table["upper"] - table["lower"]).median() == pytest.approx(2 * bound, rel=0.25)


def test_evaluate_certifies_afresh_and_leaves_the_model_alone(cli, fitted):
    before = Path("model.riskbound").read_bytes()
    result = json.loads(cli("evaluate", "model.riskbound", "new.csv", "--json").out)
    assert {"certificate", "other_certificates", "scores"} <= set(result)
    assert result["certificate"] == riskbound.load("model.riskbound").evaluate("new.csv").to_dict()
    assert "were in the training data" in cli("evaluate", "model.riskbound", "clinic.csv").err
    assert Path("model.riskbound").read_bytes() == before


def test_strict_fails_on_a_refuted_bound_or_on_drift(cli, fitted):
    new = synthetic.clinic(400, seed=1)
    new.with_columns(pl.col("outcome").shuffle(0)).write_csv("changed.csv")
    new.with_columns(pl.col("age") * 12).write_csv("months.csv")
    for command, bad, said in (
        ("evaluate", "changed.csv", "refuted"),
        ("predict", "months.csv", "'age'"),
    ):
        assert cli(command, "model.riskbound", "new.csv", "--strict").status == 0
        assert cli(command, "model.riskbound", bad).status == 0
        result = cli(command, "model.riskbound", bad, "--strict")
        assert result.status == 1
        assert said in result.out + result.err
    assert json.loads(cli("evaluate", "model.riskbound", "changed.csv", "--json").out)["refuted"]


def test_awkward_text_stays_text(cli):
    labels = pl.col("outcome").replace({"sick": "=1+1", "well": "[red]\x1b[2J"})
    synthetic.clinic().with_columns(labels).rename({"outcome": "[bold]<script>"}).write_csv(
        "odd.csv"
    )
    out = cli("fit", "odd.csv", *QUICK).out
    assert "[bold]<script>" in out
    assert "\x1b" not in out
    assert "'=1+1" in {
        row["prediction"] for row in rows_of(cli("predict", "model.riskbound", "odd.csv").out)
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv --out kept", "absent.csv"),
        ("fit --out kept", "either a table or --example"),
        ("fit --example moon --out kept", "--example must be one of"),
        ("fit clinic.csv --target nope --out kept", "no column 'nope'"),
        ("fit one.csv --out kept", "only one class"),
        ("fit few.csv --out kept", "Too few rows to train on"),
        ("fit clinic.csv --out one.csv", "not a riskbound model"),
        ("fit clinic.csv --out clinic.csv", "already reads or writes"),
        ("fit clinic.csv --out nowhere/model", "does not exist"),
        ("fit clinic.csv --out kept --report .", "it is a folder"),
        ("predict absent clinic.csv --out kept", "No such file"),
        ("predict clinic.csv model.riskbound --out kept", "not a riskbound model"),
        ("predict model.riskbound narrow.csv --out kept", "no column 'dose'"),
        ("predict model.riskbound new.csv --keep nope --out kept", "--keep"),
        ("evaluate model.riskbound unlabelled.csv", "no column 'outcome'"),
        ("show model.riskbound --report model.riskbound", "already reads or writes"),
    ],
)
def test_bad_input_gets_one_message_and_damages_nothing(cli, fitted, words, message):
    table = synthetic.clinic()
    table.filter(outcome="well").write_csv("one.csv")
    table.head(4).write_csv("few.csv")
    table.drop("dose").write_csv("narrow.csv")
    table.drop("outcome").write_csv("unlabelled.csv")
    Path("kept").touch()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*words.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "riskbound", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "predict" in result.stdout
    assert not loaded & {"numba", "sklearn", "polars", "matplotlib"}
