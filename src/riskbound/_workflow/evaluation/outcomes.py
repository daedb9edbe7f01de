"""What is fixed before labelled rows are scored, and what is kept of them."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from riskbound._runtime.types import Array, Features
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import Fingerprint
from riskbound._workflow.sources.dependence.find import Dependence


@dataclass(frozen=True)
class EvaluationSpec:
    """Everything about scoring that was fixed before a held-out row was read.

    `guess` is the best constant prediction on the training rows: a class index, or the mean.
    `dependence` is None under --independent. `rows` and `groups` recognise those trained on.
    If held-out rows chose among several `choices` of threshold, `choosers` is added afterwards
    with the least of their hashes.
    """

    target: str
    confidence: float
    seed: int
    guess: float
    positive: int | None
    weight: str | None
    dependence: Dependence | None
    rows: Fingerprint
    groups: Fingerprint | None
    choices: int = 1
    choosers: Array | None = None


@dataclass(frozen=True)
class PredictedBatch:
    """Rows, their features, `Predictor.output`, and the class indices or quantities from it."""

    table: Table
    X: Features
    output: Array
    predicted: Array


@dataclass(frozen=True)
class Outcomes:
    """A few numbers for each labelled row, so that the rows themselves can be let go.

    `truth` and `predicted` are class indices or quantities; an unseen label is one past the last
    class. `margins` is the true class's lead over its best rival, in log odds, and `chances` its
    probability. `units` is shared by the rows of one subject, or by copies. An array that does not
    apply is empty. `kept` has what the guarantees asked for, by name.
    """

    truth: Array
    predicted: Array
    margins: Array
    chances: Array
    hashes: Array
    units: Array
    weights: Array
    kept: dict[str, Array]
    dependence: Dependence

    @classmethod
    def join(cls, parts: list["Outcomes"]) -> "Outcomes":
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS
        }
        kept = {name: np.concatenate([part.kept[name] for part in parts]) for name in parts[0].kept}
        return replace(parts[0], kept=kept, **joined)

    def take(self, rows: Array) -> "Outcomes":
        taken = {name: array[rows] for name in _ARRAYS if len(array := getattr(self, name))}
        return replace(self, kept={name: each[rows] for name, each in self.kept.items()}, **taken)


_ARRAYS = [field.name for field in fields(Outcomes) if field.type == Array]
