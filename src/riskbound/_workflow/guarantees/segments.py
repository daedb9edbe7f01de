"""The certificate for each value of a column, all holding together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.types import Array
from riskbound._tables.distinct import distinct
from riskbound._tables.read.numbers import as_text, missing_cells, numbers
from riskbound._tables.read.spellings import is_missing, key
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted
from riskbound._workflow.evaluation.outcomes import Outcomes, PredictedBatch
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.guarantees.interval import Interval, exceeds_quantile
from riskbound._workflow.options import Column, FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import COVERAGE, Certificate
from riskbound.bounds._segments import segment_certificates

_MISSING, _OTHER = range(2)
_MOST_VALUES = 60
# More distinct numbers than this are cut into `_BANDS` ranges of about equal size.
_MOST_NUMBERS, _BANDS = 12, 5
# Rarer values may be people's names, which the model file must not keep.
_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Grouping:
    """A column's `values`, or else the ranges between its `edges`, after two catch-all segments."""

    column: str
    values: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()

    @classmethod
    def of(cls, table: Table, column: Column, target: str) -> Self:
        name = table.resolve(column, "--by")
        if name == target:
            raise InputError(f"--by: {quoted(name)} is the target. Name another column.")
        cells = table.text(name)
        values = numbers(cells.filter(~missing_cells(cells)), table.decimal)
        if np.isnan(values).sum() > 0.1 * len(values) or name in table.categorical:
            return cls(name).extended(table)
        if len(np.unique(values := values[np.isfinite(values)])) <= _MOST_NUMBERS:
            return cls(name).extended(table)
        edges = np.quantile(values, np.arange(1, _BANDS) / _BANDS, method="lower")
        # Edges are rounded to a hundredth of the range's magnitude, so that they read well.
        digits = 2 - int(np.floor(np.log10(np.ptp(edges) or np.ptp(values))))
        return cls(name, edges=tuple(np.unique(edges.round(digits)).tolist()))

    def extended(self, table: Table) -> Self:
        """With the commonest of this table's other values too. Codes keep their meanings."""
        if self.edges or len(self.values) >= _MOST_VALUES:
            return self
        spellings, keys, positions = self._cells(table)
        rows: Counter[str] = Counter()
        names: dict[str, str] = {}
        counts = np.bincount(positions).tolist()
        for count, spelling, each in sorted(zip(counts, spellings, keys, strict=True)):
            rows[each] += count
            names[each] = spelling
        known = {"", *map(key, self.values)}
        new = [
            names[k] for k, count in rows.most_common() if count >= _FEWEST_ROWS and k not in known
        ]
        return replace(self, values=(*self.values, *sorted(new[: _MOST_VALUES - len(self.values)])))

    @property
    def names(self) -> list[str]:
        """By code."""
        ends, own = [f"{edge:,.12g}" for edge in self.edges], list(self.values)
        if ends:
            inner = [f"over {low} and up to {high}" for low, high in pairwise(ends)]
            own = [f"up to {ends[0]}", *inner, f"over {ends[-1]}"]
        return ["(missing)", "(other)", *own]

    def codes(self, table: Table) -> Array:
        """Each row's segment."""
        if self.edges:
            values = numbers(cells := table.text(self.column), table.decimal)
            codes = np.where(np.isnan(values), _OTHER, 2 + np.searchsorted(self.edges, values))
            return np.where(missing_cells(cells), _MISSING, codes).astype(np.int8)
        _, keys, positions = self._cells(table)
        known = {"": _MISSING} | {key(value): code for code, value in enumerate(self.values, 2)}
        return np.array([known.get(each, _OTHER) for each in keys], np.int8)[positions]

    def _cells(self, table: Table) -> tuple[list[str], list[str], Array]:
        """The distinct spellings, their keys, which are empty if missing, and each row's place."""
        examples, positions = distinct(cells := table.column(self.column))
        spellings = [(text or "").strip() for text in as_text(cells[examples])]
        keys = ["" if is_missing(text) else key(text) for text in spellings]
        return spellings, keys, positions


@dataclass(frozen=True)
class Segments(Guarantee):
    """`coverage` is the level of a regressor's quantile, and None for a classifier."""

    kind: ClassVar[str] = "segments"
    grouping: Grouping
    coverage: float | None

    @classmethod
    def check(cls, prepared: PreparedData, options: FitOptions) -> None:
        if options.by is not None:
            Grouping.of(prepared.train, options.by, prepared.roles.target)

    @classmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        if options.by is None:
            return None
        grouping = Grouping.of(prepared.train, options.by, prepared.roles.target)
        return cls(grouping, None if prepared.classes else options.coverage or COVERAGE)

    def observe(self, batch: PredictedBatch, truth: Array) -> dict[str, Array]:
        if self.grouping.column not in batch.table.names:
            return {}
        return {self._name: self.grouping.codes(batch.table)}

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        column, names = self.grouping.column, self.grouping.names
        if (codes := rows.kept.get(self._name)) is None:
            warn(f"These rows have no column {quoted(column)}, so its segments are not checked.")
            return []
        classes = self.coverage is None
        losses = rows.truth != rows.predicted if classes else rows.truth - rows.predicted
        present = np.flatnonzero(np.bincount(codes))
        order = sorted(present, key=lambda code: code <= _OTHER)
        parts = {names[code]: losses[codes == code] for code in order}
        return segment_certificates("error", parts, column, confidence, self.coverage)

    def refutes(self, rows: Outcomes, saved: Certificate) -> bool:
        codes, names = rows.kept.get(self._name), self.grouping.names
        if codes is None or self.coverage is None or saved.column != self.grouping.column:
            return False
        own = np.flatnonzero(codes == names.index(str(saved.segment)))
        return bool(len(own)) and exceeds_quantile(rows.take(own), saved)

    @property
    def _name(self) -> str:
        return f"segment of {self.grouping.column}"


class NewSegments(Guarantee):
    """For `evaluate --by`: the values are found as the batches come. It is never saved.

    The bounds hold given the column, so taking its values from the same rows costs nothing.
    """

    def __init__(self, segments: Segments) -> None:
        self._segments = segments

    @classmethod
    def fit(cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold) -> None:
        return None

    def observe(self, batch: PredictedBatch, truth: Array) -> dict[str, Array]:
        grouping = self._segments.grouping.extended(batch.table)
        self._segments = replace(self._segments, grouping=grouping)
        return self._segments.observe(batch, truth)

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        return self._segments.evaluate(rows, confidence)


def with_segments(
    guarantees: Sequence[Guarantee], first: Table, column: Column, target: str
) -> tuple[Guarantee, ...]:
    """A model's guarantees with the segments of this column, from the `first` batch of new rows."""
    grouping = Grouping.of(first, column, target)
    if any(isinstance(g, Segments) and g.grouping.column == grouping.column for g in guarantees):
        return tuple(guarantees)
    coverage = next((each.coverage for each in guarantees if isinstance(each, Interval)), None)
    return (*guarantees, NewSegments(Segments(grouping, coverage)))
