"""What the tables layer finds reaches the user of `fit` and `export`."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import riskbound
from riskbound._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, ward = rng.normal(size=200), rng.choice(["a", "b", "c"], 200)
    return pd.DataFrame({"x": x, "ward": ward, "y": x + (ward == "a") + rng.normal(size=200) > 0})


@pytest.mark.parametrize("refit", [False, True])
def test_unreadable_cells_of_all_rows_are_counted_together(frame, refit):
    frame.loc[:16, "x"] = np.inf
    with pytest.warns(UserWarning, match="17 rows have no finite number"):
        riskbound.fit(frame, model="logistic", refit=refit)


def test_onnx_treats_declared_codes_as_missing(frame, tmp_path):
    frame.loc[::7, "x"], frame.loc[::9, "ward"] = -99, "gap"
    model = riskbound.fit(frame, model="logistic", missing=("-99", "gap"))
    model.save(tmp_path / "model")
    main(["export", str(tmp_path / "model"), "--out", str(tmp_path / "model.onnx")])
    inputs = {"x": frame.x.to_numpy(), "ward": frame.ward.to_numpy(object)}
    _, probabilities = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)
    np.testing.assert_allclose(probabilities, model.predict_proba(frame), atol=1e-9)


def test_a_refusal_names_the_sheets_that_were_not_read(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        frame.assign(y=1).to_excel(book, sheet_name="Draft", index=False)
        frame.to_excel(book, sheet_name="Final", index=False)
    with pytest.raises(ValueError, match="not 'Final'"):
        riskbound.fit(tmp_path / "book.xlsx")
