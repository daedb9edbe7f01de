import re

import polars as pl
import pytest


def test_the_report_its_pictures_and_its_results_agree(cli, data_dir, tmp_path):
    out = tmp_path / "new" / "folder"
    said = cli("reproduce", "--data", data_dir, "--out", out, "--splits", 2).out
    page = (out / "report.html").read_text("utf-8")

    names = {path.name for path in out.glob("*.png")}
    for start in ("1-", "2-", "3-", "4-", "5-", "1a", "1b", "2a", "2b", "rival", "shrinking"):
        assert any(name.partition("-")[2].startswith(start) for name in names)
    assert page.count('src="data:image/png') == page.count("src=") == len(names)

    held, claims = map(int, re.search(r"(\d+) of (\d+) claims held", said).groups())
    assert (page.count(">Held<"), page.count(">Did not hold<")) == (held, claims - held)

    results = pl.read_csv(out / "results.csv", infer_schema_length=None)
    assert set(results["split"]) == {0, 1}
    ridge = results.filter(experiment="communities", model="fixed", rows=400)
    assert set(ridge["penalty"]) == {6}
    assert f"{ridge['test_error'].mean():.4f} &plusmn;" in page
    tuned = results.filter(experiment="arrhythmia", model="tuned", split=0)
    assert (len(tuned), tuned["penalty"].n_unique()) == (6, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "There is no arrhythmia.data in"),
        (["--splits", "1"], "--splits must be"),
        (["--out", __file__], "it is a file"),
    ],
)
def test_a_refusal_writes_nothing(cli, tmp_path, arguments, message):
    outcome = cli("reproduce", "--data", tmp_path, *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not any(tmp_path.iterdir())
