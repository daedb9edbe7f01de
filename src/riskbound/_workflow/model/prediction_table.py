"""The table that `riskbound predict` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._tables.read.options import ReadOptions
from riskbound._workflow.evaluation.outcomes import PredictedBatch
from riskbound._workflow.model.model_file import SavedModel
from riskbound._workflow.model.predictor import Predictor


def prediction_frames(
    contents: SavedModel, data: Any, reading: ReadOptions, keep: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """For each batch: the kept columns, `prediction`, probabilities and guarantees."""
    predictor = contents.predictor
    for batch in predictor.predict(predictor.read(data, reading)):
        made = _columns(predictor, batch) | predictor.columns(batch)
        kept = dict.fromkeys(batch.table.resolve(column, "--keep") for column in keep)
        if clash := kept.keys() & made.keys():
            raise InputError(f"--keep: the output has a column {clash.pop()!r} of its own.")
        yield pl.DataFrame({name: batch.table.text(name) for name in kept} | made)


def _columns(predictor: Predictor, batch: PredictedBatch) -> dict[str, Any]:
    if predictor.classes is None:
        return {"prediction": batch.predicted}
    labels = predictor.classes.names
    chances = {f"probability_{label}": batch.output[:, k] for k, label in enumerate(labels)}
    return {"prediction": pl.Series(np.array(labels))[batch.predicted], **chances}
