"""Which way a column moves the prediction: its partial dependence over the typical rows."""

from collections.abc import Collection, Iterator
from datetime import date, timedelta
from typing import NamedTuple, TypedDict

import numpy as np
from scipy import sparse

from riskbound._runtime.types import Array
from riskbound._tables.encode.categories import CategoryEncoder
from riskbound._tables.encode.dates import DateEncoder
from riskbound._tables.encode.text import TextEncoder
from riskbound._workflow.model.model_file import SavedModel
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.typical import one_hot, spans, typical_rows
from riskbound.bounds._wording import plain

_MOST_LEVELS = 200


class Effect(TypedDict):
    """The mean output at each of a column's `values`, which are categories unless `ordered`.

    `label` is the class whose probability that is: the positive one, or the one that moves most.
    """

    values: list[str]
    outputs: list[float]
    ordered: bool
    label: str | None


class _Grid(NamedTuple):
    """`settings` is (values, features), for the positions `features`."""

    column: str
    features: Array
    settings: Array
    values: list[str]
    ordered: bool


def column_effects(contents: SavedModel) -> dict[str, Effect]:
    """For the influential columns, except text, and numbers whose range the file does not hold."""
    predictor, positive = contents.predictor, contents.spec.positive
    typical, effects = typical_rows(predictor), {}
    for grid in _grids(predictor, typical, contents.details["influence"]):
        if len(grid.values) < 2:
            continue
        X = np.tile(typical, (len(grid.values), 1))
        X[:, grid.features] = np.repeat(grid.settings, len(typical), axis=0)
        outputs = predictor.output(sparse.csr_array(X) if predictor.encoder.sparse else X)
        curves = outputs.reshape(len(grid.values), len(typical), -1).mean(axis=1)
        shown = int(np.ptp(curves, axis=0).argmax()) if positive is None else positive
        label = None if predictor.classes is None else str(predictor.classes.names[shown])
        effects[grid.column] = Effect(
            values=grid.values, outputs=curves[:, shown].tolist(), ordered=grid.ordered, label=label
        )
    return effects


def _grids(predictor: Predictor, typical: Array, wanted: Collection[str]) -> Iterator[_Grid]:
    for part, own in spans(predictor.encoder):
        if isinstance(part, TextEncoder):
            continue
        sources, (centres, scales) = np.array(part.feature_columns()), part.centres_and_scales()
        for column in wanted:
            if not len(features := np.flatnonzero(sources == column)):
                continue
            if isinstance(part, CategoryEncoder):
                settings = one_hot(np.array(part.slots[:_MOST_LEVELS]), part.width)
                levels = list(part.spellings[:_MOST_LEVELS])
                yield _Grid(column, own.start + features, settings, levels, False)
                continue
            centre, scale = centres[features[0]], scales[features[0]]
            steps = np.unique(typical[:, own.start + features[0]])
            if centre == 0 and (scale == 1 or not steps.any()):  # A 0/1 column, or a sparse one.
                steps = np.array([0.0, 1.0])
            # The column's flag and cycles stay at zero.
            settings = np.pad(steps[:, None], ((0, 0), (0, len(features) - 1)))
            show = _day if isinstance(part, DateEncoder) else _number
            values = [show(centre + scale * step, scale) for step in steps]
            yield _Grid(column, own.start + features, settings, values, True)


def _number(value: float, scale: float) -> str:
    return plain(round(value, 1 - int(np.floor(np.log10(scale)))) + 0.0)


def _day(days: float, _: float) -> str:
    return str(date(1970, 1, 1) + timedelta(days=round(days)))
