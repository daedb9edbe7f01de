"""Joining the encoder, the function and the decision rule into one file."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.linear import LinearFunction
from riskbound._functions.stumps import StumpSum
from riskbound._interchange.onnx.encoding import FEATURES, add_features
from riskbound._interchange.onnx.functions import add_decision, add_scores
from riskbound._interchange.onnx.graph import Graph
from riskbound._runtime.types import Array
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.target import ClassNames


def to_onnx(
    encoder: Encoder,
    function: LinearFunction | KernelExpansion | StumpSum,
    classes: ClassNames | None,
    decision: Decision | None,
    floor: float | None,
    metadata: Mapping[str, object],
) -> bytes:
    """The serialised graph. `classes` and `decision` are None for a regressor."""
    graph = Graph(reserved=[*encoder.inputs, FEATURES])
    scores = add_scores(graph, add_features(graph, encoder), function)
    if classes is None or decision is None:
        scores = scores if floor is None else graph.apply("Max", scores, floor)
        graph.output("prediction", graph.columns(scores, 0), np.float64)
    else:
        chosen, probabilities = add_decision(graph, scores, decision)
        labels = _labels(classes.names)
        graph.output("prediction", graph.apply("Gather", labels, chosen), labels.dtype)
        graph.output("probabilities", probabilities, np.float64, len(labels))
        metadata = {**metadata, "classes": classes.names}
    properties = {name: json.dumps(value) for name, value in metadata.items()}
    return bytes(graph.finish(properties).SerializeToString())


def _labels(names: Sequence[object]) -> Array:
    """Numbers and truth values keep their type; anything else is text."""
    labels = np.array(names)
    return labels if labels.dtype.kind in "biuf" else np.array(list(map(str, names)), dtype=object)
