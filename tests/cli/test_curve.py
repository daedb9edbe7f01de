import numpy as np
import polars as pl
import pytest

from riskbound._studies.own_table import _split, compare
from riskbound._studies.own_table_views import as_text
from riskbound._tables.read.reader import read_table
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import prepare


def noisy_table(rows, features, classes=0):
    """A target that follows the first column, among many that do not matter."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    y = X[:, 0] + random.normal(size=rows)
    if classes:
        y = np.array(list("abc"))[np.argsort(np.argsort(y)) * classes // rows]
    return pl.DataFrame(X).with_columns(pl.Series("$y$", y))


@pytest.fixture
def run(cli):
    def run(frame, *arguments):
        frame.write_csv("table.csv")
        return cli("curve", "table.csv", "--splits", 2, "--rows", 21, *arguments)

    return run


def test_least_squares_overfits_where_ridge_does_not():
    comparison = compare(read_table(noisy_table(600, 30)), FitOptions(), most_rows=36, splits=6)
    raw, tuned = comparison.curves["raw"], comparison.curves["tuned"]
    assert raw["rows"][0, [0, -1]].tolist() == [20, 36]
    assert raw["train_error"][:, 0].max() < 1e-12
    assert np.all(raw["train_error"] <= tuned["train_error"])
    assert np.all(raw["squared_norm"] > tuned["squared_norm"])
    assert raw["test_error"][:, -1].mean() > 2 * tuned["test_error"][:, -1].mean()
    assert "regularisation lowers the test mean squared error" in as_text(comparison)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_table_and_a_picture(run, tmp_path, classes):
    said = run(noisy_table(40, 3, classes), "--out", "picture.SVG").out
    rows = [line.split() for line in said.splitlines() if line.strip()[:1].isdigit()]
    assert (rows[0][0], rows[-1][0], len(rows[0])) == ("20", "21", 7)
    assert rows[0][1].endswith("%") == (classes > 0)
    assert "<svg" in (tmp_path / "picture.SVG").read_text()


def test_rounding_error_is_no_difference(run):
    x = np.sqrt(np.arange(40))
    said = run(pl.DataFrame({"x": x, "y": 2 * x + 1})).out
    assert "regularisation leaves the test mean squared error at 0." in said


def test_the_default_name_replaces_nothing_and_the_seed_fixes_the_result(run, tmp_path):
    (tmp_path / "curve.png").write_text("mine")
    first, second = (run(noisy_table(40, 3), "--jobs", jobs).out.splitlines() for jobs in "12")
    assert first[:-1] == second[:-1]
    assert (tmp_path / "curve.png").read_text() == "mine"
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_a_class_of_one_row_is_in_every_sample_and_no_test_row_is():
    frame = pl.DataFrame({"x": np.sqrt(np.arange(80)), "y": ["rare"] + ["common"] * 79})
    prepared = prepare(read_table(frame), FitOptions(refit=True))
    split = _split(prepared, 60, 20, seed=1)
    assert len(set(split.head(20).y)) == 2
    assert len({*split.X[:, 0], *split.X_test[:, 0]}) == 80
    assert compare(read_table(frame), FitOptions(), 21, 2).curves["tuned"]["test_error"].max() < 0.2


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (24, [], "Too few rows for a curve"),
        (40, ["--rows", "5"], "--rows must be an integer of at least 21"),
        (40, ["--splits", "0"], "--splits must be"),
        (40, ["--target", "absent"], "absent"),
        (40, ["--out", "table.csv"], "must be a .png, .svg or .pdf file"),
        (40, ["--out", "no/folder.png"], "does not exist"),
    ],
)
def test_a_refusal_writes_nothing(run, tmp_path, rows, arguments, message):
    outcome = run(noisy_table(rows, 3), *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
