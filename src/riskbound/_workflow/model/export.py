"""A whole model as one ONNX graph: the encoder, the members, the decision and the guarantees."""

import json
from collections.abc import Sequence
from functools import reduce

import numpy as np

from riskbound._functions.onnx.graph import Graph
from riskbound._interchange.onnx.encoding import FEATURES, add_features
from riskbound._runtime.types import Array
from riskbound._workflow.model.model_file import SavedModel


def to_onnx(saved: SavedModel) -> bytes:
    """The serialised graph."""
    predictor, summary = saved.predictor, saved.summary
    graph = Graph(reserved=[*predictor.encoder.inputs, FEATURES])
    X = add_features(graph, predictor.encoder, predictor.layout.missing)
    terms = [graph.apply("Mul", each.to_onnx(graph, X), each.weight) for each in predictor.members]
    output = reduce(lambda total, term: graph.apply("Add", total, term), terms)
    metadata: dict[str, object] = {
        "target": summary["target"],
        "certificate": summary["certificate"],
        "other_certificates": summary["other_certificates"],
    }
    if predictor.classes is None or predictor.decision is None:
        output = output if predictor.floor is None else graph.apply("Max", output, predictor.floor)
        graph.output("prediction", chosen := graph.columns(output, 0), np.float64)
    else:
        chosen, output = predictor.decision.to_onnx(graph, output)
        labels = _labels(predictor.classes.names)
        graph.output("prediction", graph.apply("Gather", labels, chosen), labels.dtype)
        graph.output("probabilities", output, np.float64, len(labels))
        metadata["classes"] = predictor.classes.names
    for guarantee in predictor.guarantees:
        guarantee.to_onnx(graph, X, output, chosen)
    properties = {name: json.dumps(value) for name, value in metadata.items()}
    return bytes(graph.finish(properties).SerializeToString())


def _labels(names: Sequence[object]) -> Array:
    """Numbers and truth values keep their type; anything else is text."""
    labels = np.array(names)
    return labels if labels.dtype.kind in "biuf" else np.array(list(map(str, names)), dtype=object)
