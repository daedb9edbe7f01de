"""Predicting labelled rows once, and keeping the few numbers that certificates need."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import chain

import numpy as np

from riskbound._functions.decision import class_scores
from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.types import Array
from riskbound._tables.encode.target import target_numbers
from riskbound._tables.read.numbers import numbers
from riskbound._tables.table import Table
from riskbound._tables.wording import plural, quoted
from riskbound._workflow.evaluation.fingerprint import Fingerprint, row_hashes
from riskbound._workflow.evaluation.scores import margins_of
from riskbound._workflow.model.predictor import Predictor, Scored
from riskbound._workflow.sources.dependence.find import Dependence, find_dependence
from riskbound._workflow.sources.roles import Roles, labelled_rows, warn_unlabelled


@dataclass(frozen=True)
class EvaluationSpec:
    """Everything about scoring that was fixed before a held-out row was read.

    `guess` is the best constant prediction on the training rows: a class index, or the mean.
    `dependence` is None under --independent. `rows` and `groups` recognise those trained on.
    """

    target: str
    metric: str
    confidence: float
    seed: int
    guess: float
    clip: float | None
    positive: int | None
    weight: str | None
    dependence: Dependence | None
    rows: Fingerprint
    groups: Fingerprint | None


@dataclass(frozen=True)
class Outcomes:
    """A few numbers for each labelled row, so that the rows themselves can be let go.

    `truth` and `predicted` are class indices or quantities; an unseen label is one past the last
    class. `margins` is the true class's lead over its best rival. `units` is shared by the rows of
    one subject, or by copies. An array that does not apply is empty.
    """

    truth: Array
    predicted: Array
    margins: Array
    hashes: Array
    units: Array
    weights: Array
    dependence: Dependence

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)[:-1]}

    def take(self, rows: Array) -> "Outcomes":
        taken = {name: array[rows] for name, array in self.arrays().items() if len(array)}
        return replace(self, **taken)  # type: ignore[arg-type]


def observe(
    predictor: Predictor, spec: EvaluationSpec, tables: Iterable[Table], *, new: bool = False
) -> Outcomes:
    """Predict the labelled rows by the very code that `Model.predict` runs.

    Rows that are `new`, and not held out by the fit, may depend on each other in new ways, and
    may have been trained on. Those that were are left out.
    """
    batches = _labelled(predictor, spec.target, tables)
    first = next(batches)
    dependence = spec.dependence or Dependence()
    if new and spec.dependence is not None:
        dependence = _dependence_of_new_rows(dependence, predictor, spec.target, first)
    notes: dict[str, None] = {}
    parts = [
        _observe(predictor, spec, dependence, batch, notes).arrays()
        for batch in predictor.score(chain([first], batches), new=new)
    ]
    for note in notes:
        warn(note)
    joined = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    outcomes = Outcomes(**joined, dependence=dependence)
    return _untrained(outcomes, spec, first.places) if new else outcomes


def _labelled(predictor: Predictor, target: str, tables: Iterable[Table]) -> Iterator[Table]:
    unlabelled, found = [], False
    for table in tables:
        if target not in table.names:
            raise InputError(
                f"The data has no column {target!r}, which holds the true values. "
                f"Its columns are {listing(map(repr, table.names))}."
            )
        kept, left_out = labelled_rows(table, target, predictor.classes)
        unlabelled += [left_out] if len(left_out) else []
        if len(kept):
            found = True
            yield kept
    if not found:
        raise InputError(f"No row has a value in the target column {target!r}.")
    warn_unlabelled(unlabelled, target)


def _dependence_of_new_rows(
    known: Dependence, predictor: Predictor, target: str, table: Table
) -> Dependence:
    """What the fit found, and whatever else the first batch shows."""
    if known.group in table.names:
        return known
    table.require(features := list(predictor.encoder.inputs))
    others = [name for name in table.names if name != target and name not in features]
    found = find_dependence(table, Roles(target, None, None, None, others, features, features))
    return Dependence(
        found.group or known.group, known.time or found.time, known.copies or found.copies, True
    )


def _observe(
    predictor: Predictor,
    spec: EvaluationSpec,
    dependence: Dependence,
    batch: Scored,
    notes: dict[str, None],
) -> Outcomes:
    table, nothing = batch.table, np.empty(0)
    predicted = predictor.outcomes(batch.scores)
    if predictor.classes is None or predictor.decision is None:
        truth, margins = target_numbers(table, spec.target), nothing
    else:
        n_classes = len(predictor.classes.names)
        labels = predictor.classes.encode(table.column(spec.target))
        notes.update(dict.fromkeys(labels.notes))
        truth = np.where(labels.codes < 0, n_classes, labels.codes)
        each = class_scores(batch.scores, n_classes, predictor.decision.pairwise)
        margins = margins_of(each, truth)
        truth, predicted = (
            each.astype(np.min_scalar_type(n_classes)) for each in (truth, predicted)
        )
    units, weights = dependence.unit_keys(table), nothing
    if spec.weight is not None and spec.weight in table.names:
        weights = np.nan_to_num(numbers(table.text(spec.weight), table.decimal)).clip(0)
    hashes = row_hashes(batch.X, truth)
    units = nothing if units is None else units
    return Outcomes(truth, predicted, margins, hashes, units, weights, dependence)


def _untrained(outcomes: Outcomes, spec: EvaluationSpec, places: Array) -> Outcomes:
    fresh = spec.rows.fresh(outcomes.hashes, places)
    what = "were in the training data"
    group = outcomes.dependence.group
    if spec.groups is not None and group is not None and len(outcomes.units):
        if not (new_groups := spec.groups.fresh(outcomes.units, places)).all():
            what += f", or share their {quoted(group)} with rows that were"
        fresh &= new_groups
    if fresh.all():
        return outcomes
    if (outcomes.hashes > spec.rows.limit).any():
        what += ", or cannot be told from rows that were"
    count = f"{np.sum(~fresh):,} of these {plural(len(fresh), 'row')}"
    if not fresh.any():
        raise InputError(f"{count} {what}. A certificate needs rows that the model has never seen.")
    warn(f"{count} {what}, and are left out.")
    return outcomes.take(fresh)
