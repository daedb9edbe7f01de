"""The table that `riskbound predict` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.read.options import ReadOptions
from riskbound._workflow.model.model_file import SavedModel


def prediction_frames(
    contents: SavedModel, data: Any, reading: ReadOptions, keep: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """For each batch: the kept columns, `prediction`, and probabilities or an interval."""
    predictor = contents.predictor
    for batch in predictor.score(predictor.read(data, reading)):
        made = _columns(contents, batch.scores)
        kept = dict.fromkeys(batch.table.resolve(column, "--keep") for column in keep)
        if clash := kept.keys() & made.keys():
            raise InputError(f"--keep: the output has a column {clash.pop()!r} of its own.")
        yield pl.DataFrame({name: batch.table.text(name) for name in kept} | made)


def _columns(contents: SavedModel, scores: Array) -> dict[str, Any]:
    predictor, certificate = contents.predictor, contents.summary["certificate"]
    columns: dict[str, Any] = {"prediction": predictor.outcomes(scores)}
    if predictor.classes is not None and predictor.decision is not None:
        columns["prediction"] = pl.Series(np.array(predictor.classes.names))[columns["prediction"]]
        names = [f"probability_{name}" for name in predictor.classes.names]
        columns |= zip(names, predictor.decision.probabilities(scores).T, strict=True)
    elif certificate is not None:
        columns["lower"] = predictor.floored(columns["prediction"] - certificate["bound"])
        columns["upper"] = columns["prediction"] + certificate["bound"]
    return columns
