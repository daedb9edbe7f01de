"""Predicting labelled rows once, and keeping the few numbers that certificates need."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import CellWarnings
from riskbound._tables.encode.target import target_numbers
from riskbound._tables.read.numbers import numbers
from riskbound._tables.table import Table
from riskbound._tables.wording import plural
from riskbound._workflow.evaluation.fingerprint import row_hashes
from riskbound._workflow.evaluation.outcomes import EvaluationSpec, Outcomes, PredictedBatch
from riskbound._workflow.evaluation.scores import chances_of, margins_of
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.sources.dependence.derived import CANNOT_PICK_OUT, are_derived
from riskbound._workflow.sources.dependence.find import (
    Dependence,
    find_dependence,
    find_originals,
)
from riskbound._workflow.sources.roles import Roles, labelled_rows, warn_unlabelled


def observe(
    predictor: Predictor,
    spec: EvaluationSpec,
    tables: Iterable[Table],
    own: CellWarnings | None = None,
) -> Outcomes:
    """Predict the labelled rows by the very code that `Model.predict` runs.

    Rows other than the fit's `own` may depend on each other in new ways, and may have been
    trained on. Those that were are left out.
    """
    batches = _labelled(predictor, spec.target, tables)
    first = next(batches)
    dependence, tables = spec.dependence or Dependence(), chain([first], batches)
    if own is None and spec.dependence is not None:
        roles = _roles(predictor, spec.target, first)
        dependence = _dependence_of_new_rows(dependence, roles, first)
        tables = _originals(tables, roles, dependence)
    notes: dict[str, None] = {}
    predicted = predictor.predict(tables, own)
    outcomes = Outcomes.join(
        [_observe(predictor, spec, dependence, each, notes) for each in predicted]
    )
    for note in notes:
        warn(note)
    return _untrained(outcomes, spec, first.places) if own is None else outcomes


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


def _roles(predictor: Predictor, target: str, table: Table) -> Roles:
    table.require(features := list(predictor.encoder.inputs))
    others = [name for name in table.names if name != target and name not in features]
    return Roles(target, None, None, None, others, features, features)


def _originals(tables: Iterable[Table], roles: Roles, dependence: Dependence) -> Iterator[Table]:
    """Each batch without its derived rows, if the first has any."""
    count = 0
    for position, table in enumerate(tables):
        if count or not position:
            if (originals := find_originals(table, roles, dependence)) is None:
                raise InputError(f"These rows cannot test the model: {CANNOT_PICK_OUT}.")
            derived = are_derived(originals)
            count += int(derived.sum())
            yield table.take(np.flatnonzero(~derived))
        else:
            yield table
    if count:
        warn(f"Near copies of other rows, or rows made up from them, are left out: {count:,}.")


def _dependence_of_new_rows(known: Dependence, roles: Roles, table: Table) -> Dependence:
    """What the fit found, and whatever else the first batch shows."""
    if known.subject_columns and {*known.subject_columns} <= {*table.names}:
        return known
    found = find_dependence(table, roles)
    subjects = found if found.subject_columns and not known.group else known
    return replace(
        subjects,
        group=found.group or known.group,
        time=known.time or found.time,
        series=known.series or found.series,
        copies=known.copies or found.copies,
        found=True,
    )


def _observe(
    predictor: Predictor,
    spec: EvaluationSpec,
    dependence: Dependence,
    batch: PredictedBatch,
    notes: dict[str, None],
) -> Outcomes:
    table, predicted, nothing = batch.table, batch.predicted, np.empty(0)
    if predictor.classes is None or predictor.decision is None:
        truth, margins, chances = target_numbers(table, spec.target), nothing, nothing
    else:
        n_classes = len(predictor.classes.names)
        labels = predictor.classes.encode(table.column(spec.target))
        notes.update(dict.fromkeys(labels.notes))
        truth = np.where(labels.codes < 0, n_classes, labels.codes)
        margins = margins_of(predictor.decision.log_odds(batch.output), truth)
        chances = chances_of(batch.output, truth)
        truth, predicted = (
            each.astype(np.min_scalar_type(n_classes)) for each in (truth, predicted)
        )
    units, weights = dependence.unit_keys(table), nothing
    if spec.weight is not None and spec.weight in table.names:
        weights = np.nan_to_num(numbers(table.text(spec.weight), table.decimal)).clip(0)
    hashes = row_hashes(batch.X, truth)
    units = nothing if units is None else units
    kept = {
        name: array
        for each in predictor.guarantees
        for name, array in each.observe(batch, truth).items()
    }
    return Outcomes(truth, predicted, margins, chances, hashes, units, weights, kept, dependence)


def _untrained(outcomes: Outcomes, spec: EvaluationSpec, places: Array) -> Outcomes:
    fresh = spec.rows.fresh(outcomes.hashes, places)
    what = "were in the training data"
    dependence = outcomes.dependence
    if spec.groups is not None and dependence.subject_columns and len(outcomes.units):
        if not (new_groups := spec.groups.fresh(outcomes.units, places)).all():
            what += f", or share their {dependence.shared()} with rows that were"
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
