"""The frozen path from a table's cells to predictions."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._functions.function import require_shapes
from riskbound._runtime.errors import DriftWarning, warn
from riskbound._runtime.threads import use_threads
from riskbound._runtime.types import Array, Features
from riskbound._tables.encode.base import CellWarnings
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.target import ClassNames
from riskbound._tables.layout import Layout
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_batches
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.outcomes import PredictedBatch
from riskbound._workflow.guarantees.guarantee import Guarantee
from riskbound._workflow.model.drift import DriftMonitor, Profile
from riskbound._workflow.model.member import Member
from riskbound._workflow.sources.prepare import without_rare_categories


@dataclass(frozen=True)
class Predictor:
    """Its output is the weighted sum of its members'.

    `classes` and `decision` are None for a regressor, which predicts nothing below `floor`.
    A format 1 file has no `profile`, and no `typical` rows to explain predictions against.
    """

    layout: Layout
    encoder: Encoder
    classes: ClassNames | None
    members: tuple[Member, ...]
    decision: Decision | None
    floor: float | None
    guarantees: tuple[Guarantee, ...]
    profile: Profile | None
    typical: Features = None

    def __post_init__(self) -> None:
        n_classes = 0 if self.classes is None else len(self.classes)
        if not self.members or (self.decision is None) != (self.classes is None):
            raise ValueError("the model lacks a part")
        if self.decision is not None:
            require_shapes((self.decision.factors, (n_classes,)))
        if self.typical is not None:
            require_shapes((self.typical, (max(1, self.typical.shape[0]), self.encoder.width)))
        for member in self.members:
            member.validate(self.encoder.width, n_classes)

    def read(self, data: Any, reading: ReadOptions) -> Iterator[Table]:
        """Read new data in batches, by the training file's rules where it leaves doubt."""
        for table in read_batches(data, reading, like=self.layout):
            for note in table.notes:
                warn(note)
            yield table

    def output(self, X: Features) -> Array:
        """(rows, classes) probabilities, or (rows, 1) quantities, for encoded rows."""
        # One row is too little work for BLAS to share out, and limiting it would take as long.
        with use_threads(None) if X.shape[0] > 1 else nullcontext():
            total = sum(member.weight * member.output(X) for member in self.members)
        if self.decision is not None:
            return self.decision.unweighted(np.asarray(total))
        return np.asarray(total if self.floor is None else np.maximum(total, self.floor))

    def predict(
        self, tables: Iterable[Table], own: CellWarnings | None = None
    ) -> Iterator[PredictedBatch]:
        """Predict each batch, and warn once at the end of unknown cells, and of drift.

        The fit's `own` rows come with the tally of those that it trained on, and cannot drift.
        """
        surprises, monitor = own or CellWarnings(), None
        if own is None and self.profile is not None:
            monitor = DriftMonitor(self.profile, self.encoder)
        for table in tables:
            X, tally = self.encoder.transform(table)
            surprises += tally
            if monitor is not None:
                monitor.add(table, X)
            output = self.output(X)
            predicted = output[:, 0] if self.decision is None else self.decision.classes(output)
            yield PredictedBatch(table, X, output, predicted)
        for message in surprises if own is None else without_rare_categories(surprises):
            warn(message)
        for message in [] if monitor is None else monitor.warnings(surprises):
            warn(message, DriftWarning)

    def columns(self, batch: PredictedBatch) -> dict[str, Array]:
        """What the guarantees add to a prediction, by name."""
        return {
            name: values for each in self.guarantees for name, values in each.predict(batch).items()
        }
