"""What the commands that write a file refuse to replace."""

import os
from pathlib import Path

import polars as pl
import pytest

import riskbound
from riskbound._runtime.errors import DataWarning, DriftWarning, warn
from tests import synthetic


@pytest.fixture(scope="module")
def model():
    return riskbound.fit(synthetic.clinic(), model="logistic")


@pytest.fixture
def files(cli, model):
    """A user's folder. Returns a function that takes a snapshot of it."""
    table = synthetic.clinic(40)
    model.save("m")
    table.write_csv("data.csv")
    table.write_csv("other.csv")
    table.write_excel("other.xlsx")
    table.write_parquet("other.parquet")
    # These look like earlier outputs, so only their being read can protect them.
    scored = table.with_columns(prediction=0)
    scored.write_csv("scored.csv")
    scored.write_parquet("parts/year=1/a.parquet", mkdir=True)
    os.link("scored.csv", "hard.csv")
    os.symlink("scored.csv", "soft.csv")
    os.link("parts/year=1/a.parquet", "part.parquet")
    scored.write_csv("locked.csv")
    os.chmod("locked.csv", 0o444)
    os.symlink("loop", "loop")
    Path("rows.libsvm").write_text("1 1:1\n-1 1:-1\n1 1:2\n-1 1:-2\n")
    Path("rows.libsvm.model").write_text("1\nof my notes\n")
    for name in ("notes", "notes.png"):
        Path(name).write_text("Dear diary")
    return lambda: {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("predict m scored.csv --out hard.csv", "already reads"),
        ("predict m scored.csv --out soft.csv", "already reads"),
        ("predict m - --out hard.csv", "already reads"),
        ("predict m parts --out parts/year=1/a.parquet", "already reads"),
        ("predict m parts/*/*.parquet --out part.parquet", "already reads"),
        ("predict m parts --out parts/b.parquet", "become part of the table"),
        ("predict m parts/**/*.parquet --out parts/b.parquet", "become part of the table"),
        ("predict m data.csv --out locked.csv", "read-only"),
        ("predict m data.csv --out loop", "not an ordinary file"),
        ("predict m data.csv --out other.csv", "not a table of predictions"),
        ("predict m data.csv --out other.xlsx", "not a table of predictions"),
        ("predict m data.csv --out other.parquet", "not a table of predictions"),
        ("predict m data.csv --out new.json", "in the format of its name"),
        ("show m --report notes", "not an HTML page"),
        ("show m --report new.pdf", "End the name in .html"),
        ("export m --out notes", "not an ONNX model"),
        ("curve data.csv --out notes.png", "not a PNG picture"),
        ("libsvm train rows.libsvm", "not a LIBSVM model"),
        ("libsvm predict data.csv m rows.libsvm", "not a file of LIBSVM predictions"),
        ("libsvm scale -s notes rows.libsvm", "not a range file"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(cli, files, monkeypatch, words, message):
    before = files()
    with open("scored.csv") as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        result = cli(*words.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert files() == before


def test_predictions_are_not_appended_to_the_input(cli, files, monkeypatch):
    before = files()
    with open("data.csv", "a") as appended, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", appended)
        assert cli("predict", "m", "data.csv").status == 2
    assert files() == before


@pytest.mark.parametrize(
    "words",
    [
        "predict m data.csv --keep site --out new",
        "predict m parts --out parts/new.csv",
        "predict m data.csv --out new.parquet",
        "predict m data.csv --out new.xlsx",
        "export m --out new.onnx",
        "libsvm scale -y 0 1 -s new rows.libsvm",
        "libsvm train rows.libsvm svm; libsvm predict rows.libsvm svm new",
        "libsvm train -b 1 rows.libsvm svm; libsvm predict -b 1 rows.libsvm svm new",
    ],
)
def test_a_command_replaces_an_empty_file_and_its_own_output(cli, files, words):
    Path("new").touch()
    for command in 2 * words.split(";"):
        assert cli(*command.split()).status == 0


@pytest.mark.parametrize(
    ("category", "flags", "status"),
    [(DriftWarning, ["--strict"], 1), (DriftWarning, [], 0), (DataWarning, ["--strict"], 0)],
)
def test_strict_fails_on_drift_once_all_is_written_and_said(
    cli, files, monkeypatch, category, flags, status
):
    def frames(*arguments, **options):
        yield pl.DataFrame({"prediction": [1, 2]})
        warn("Something about dose.", category)

    monkeypatch.setattr("riskbound._workflow.model.prediction_table.prediction_frames", frames)
    result = cli("predict", "m", "data.csv", "--out", "new.csv", *flags)
    assert result.status == status
    assert "Warning: Something about dose." in result.err
    assert Path("new.csv").read_text() == "prediction\n1\n2\n"
