"""The frozen path from a table's cells to predictions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.linear import LinearFunction
from riskbound._functions.stumps import StumpSum
from riskbound._runtime.errors import DriftWarning, warn
from riskbound._runtime.threads import use_threads
from riskbound._runtime.types import Array, Features
from riskbound._tables.encode.base import UNSEEN_CATEGORY, CellWarnings
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.target import ClassNames
from riskbound._tables.layout import Layout
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_batches
from riskbound._tables.table import Table
from riskbound._workflow.model.drift import DriftMonitor, Profile

Function: TypeAlias = LinearFunction | KernelExpansion | StumpSum


@dataclass(frozen=True)
class Scored:
    """A batch of rows, encoded and scored."""

    table: Table
    X: Features
    scores: Array


@dataclass(frozen=True)
class Predictor:
    """`classes` and `decision` are None for a regressor, which predicts nothing below `floor`.

    `group` is the column that names subjects. A format 1 file has no `profile`.
    """

    layout: Layout
    encoder: Encoder
    function: Function
    classes: ClassNames | None
    decision: Decision | None
    floor: float | None = None
    profile: Profile | None = None
    group: str | None = None

    def read(self, data: Any, reading: ReadOptions) -> Iterator[Table]:
        """Read new data in batches, by the training file's rules where it leaves doubt."""
        for table in read_batches(data, reading, like=self.layout):
            for note in table.notes:
                warn(note)
            yield table

    def score(self, tables: Iterable[Table], *, new: bool = True) -> Iterator[Scored]:
        """Score each batch, and warn once at the end about cells that the encoder did not know.

        Rows that are `new`, and not the fit's own, are also watched for drift.
        """
        surprises, monitor = CellWarnings(), None
        if new and self.profile is not None:
            monitor = DriftMonitor(self.profile, self.encoder, self.group)
        for table in tables:
            encoded = self.encoder.transform(table)
            surprises += encoded.warnings
            if monitor is not None:
                monitor.add(table, encoded.X)
            with use_threads(None):
                scores = self.function.scores(encoded.X)
            yield Scored(table, encoded.X, self.floored(scores))
        expected = None if new else UNSEEN_CATEGORY
        for message in CellWarnings(
            {k: n for k, n in surprises.counts.items() if k[1] != expected}
        ):
            warn(message)
        for message in [] if monitor is None else monitor.warnings(surprises):
            warn(message, DriftWarning)

    def floored(self, values: Array) -> Array:
        """Quantities, raised to the floor if there is one."""
        return values if self.floor is None else np.maximum(values, self.floor)

    def outcomes(self, scores: Array) -> Array:
        """Class indices, or the predicted quantity."""
        return scores[:, 0] if self.decision is None else self.decision.classes(scores)

    def predictions(self, scores: Array) -> Array:
        """The user's labels, or the predicted quantity."""
        outcomes = self.outcomes(scores)
        return outcomes if self.classes is None else np.array(self.classes.names)[outcomes]
