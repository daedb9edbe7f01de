"""A family, a function and a guarantee that are defined here work everywhere, once registered."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._cli import main
from riskbound._functions.function import Function, require_shapes
from riskbound._functions.registry import FUNCTIONS
from riskbound._runtime.types import Array
from riskbound._workflow.families import registry
from riskbound._workflow.families.family import Family, Fitted
from riskbound._workflow.guarantees.guarantee import Guarantee
from riskbound._workflow.guarantees.registry import GUARANTEES
from riskbound._workflow.options import QUANTITIES
from riskbound._workflow.sources.stream import sampler
from riskbound.bounds._certificate import error_certificate
from tests import synthetic


@dataclass(frozen=True)
class Projection(Function):
    kind: ClassVar[str] = "projection"
    direction: Array

    def scores(self, X):
        return X @ self.direction[:-1] + self.direction[-1]

    def validate(self, n_features, n_outputs):
        require_shapes((self.direction, (n_features + 1, n_outputs)))

    def to_onnx(self, graph, X):
        return graph.apply("Add", graph.apply("MatMul", X, self.direction[:-1]), self.direction[-1])


class LeastSquares(Family):
    def fit(self, data, params):
        design = np.column_stack([data.X, np.ones(len(data))])
        return Fitted(Projection(np.linalg.lstsq(design, data.y[:, None])[0]), len(data))


@dataclass(frozen=True)
class Ceiling(Guarantee):
    """How often the truth is more than the largest out-of-fold error above the prediction."""

    kind: ClassVar[str] = "ceiling"
    room: float

    @classmethod
    def fit(cls, prepared, options, out_of_fold):
        return cls(float(np.max(prepared.training.y[out_of_fold.rows] - out_of_fold.output[:, 0])))

    def evaluate(self, rows, confidence):
        above = rows.truth > rows.predicted + self.room
        return [replace(error_certificate(above, confidence), metric="overshoot")]

    def predict(self, batch):
        return {"ceiling": batch.predicted + self.room}


@pytest.mark.parametrize("stream", [False, True])
def test_they_work_through_fit_save_load_predict_and_the_report(stream, monkeypatch, tmp_path):
    family = LeastSquares("least-squares", "plain least squares", QUANTITIES)
    monkeypatch.setattr(registry, "FAMILIES", [*registry.FAMILIES, family])
    monkeypatch.setitem(FUNCTIONS, Projection.kind, Projection)
    monkeypatch.setitem(GUARANTEES, Ceiling.kind, Ceiling)
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(sampler, "_FEWEST_SAMPLE_ROWS", 200)
    monkeypatch.chdir(tmp_path)
    synthetic.houses(1200).write_csv("old.csv")
    (new := synthetic.houses(seed=1)).write_csv("new.csv")

    main(["fit", "old.csv", "--model", "least-squares", "--out", "model", *["--stream"] * stream])
    main(["predict", "model", "new.csv", "--out", "out.csv"])
    main(["show", "model", "--report", "report.html"])

    summary, out = riskbound.load("model").summary, pl.read_csv("out.csv")
    assert sum(summary["rows"].values()) == 1200
    assert summary["other_certificates"][-1]["metric"] == "overshoot"
    assert (out["prediction"] - new["price"]).abs().mean() < 5000
    assert (out["ceiling"] > new["price"]).mean() > 0.97
    page = (tmp_path / "report.html").read_text()
    assert "plain least squares" in page
    assert "the true overshoot" in page
