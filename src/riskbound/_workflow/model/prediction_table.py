"""The table that `riskbound predict` writes."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.types import Array
from riskbound._tables.read.options import ReadOptions
from riskbound._workflow.evaluation.outcomes import PredictedBatch
from riskbound._workflow.guarantees.sets import PredictionSets
from riskbound._workflow.model.explain import Explainer
from riskbound._workflow.model.model_file import SavedModel
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.wording import no_certificate


def prediction_frames(
    contents: SavedModel,
    data: Any,
    reading: ReadOptions,
    keep: Sequence[str],
    explain: int = 0,
    sets: bool = False,
) -> Iterator[pl.DataFrame]:
    """For each batch: the kept columns, `prediction`, probabilities, guarantees and reasons."""
    predictor = contents.predictor
    explainer = Explainer(predictor, contents.spec.positive) if explain else None
    chosen = prediction_sets(contents) if sets else None
    for batch in predictor.predict(predictor.read(data, reading)):
        made = _columns(predictor, batch) | predictor.columns(batch)
        made |= {} if chosen is None else {"set": _listed(chosen.members(batch), chosen.labels)}
        made |= {} if explainer is None else explainer.reasons(batch, explain)
        kept = dict.fromkeys(batch.table.resolve(column, "--keep") for column in keep)
        if clash := kept.keys() & made.keys():
            raise InputError(f"--keep: the output has a column {clash.pop()!r} of its own.")
        yield pl.DataFrame({name: batch.table.text(name) for name in kept} | made)


def prediction_sets(contents: SavedModel) -> PredictionSets:
    """The model's prediction sets, or an error that says why it has none."""
    for each in contents.predictor.guarantees:
        if isinstance(each, PredictionSets):
            if caveat := each.caveat(contents.spec.confidence):
                warn(caveat)
            return each
    if contents.predictor.classes is None:
        raise InputError("A regression model has no prediction sets; it has intervals.")
    reason = contents.details["uncertified"]
    cause = no_certificate(reason) if reason else "An earlier riskbound saved it; fit it again."
    raise InputError(f"This model has no prediction sets. {cause}")


def _listed(members: Array, labels: Sequence[object]) -> pl.Series:
    """Each row's labels, with | between them. A label that holds | or " is quoted as in JSON."""
    names = [
        json.dumps(name, ensure_ascii=False) if {"|", '"'} & set(name) else name
        for name in map(str, labels)
    ]
    named = [
        pl.when(pl.Series(flags)).then(pl.lit(name))
        for flags, name in zip(members.T, names, strict=True)
    ]
    return pl.select(pl.concat_str(named, separator="|", ignore_nulls=True)).to_series()


def _columns(predictor: Predictor, batch: PredictedBatch) -> dict[str, Any]:
    if predictor.classes is None:
        return {"prediction": batch.predicted}
    labels = predictor.classes.names
    chances = {f"probability_{label}": batch.output[:, k] for k, label in enumerate(labels)}
    return {"prediction": pl.Series(np.array(labels))[batch.predicted], **chances}
