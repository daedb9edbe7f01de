import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
EXPECTED = {
    "certified_recall.py": "of class malignant will be flagged",
    "cross_validate_the_whole_job.py": "Cross-validated AUC: 0.9",
    "certify_any_model.py": "of new rows will be misclassified",
    "prediction_intervals.py": "A new patient: between",
    "raw_against_regularised.py": "no penalty: training error 0.0%",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert EXPECTED[script.name] in capsys.readouterr().out
