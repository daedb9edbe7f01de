"""Scoring labelled rows once, and drawing the certificates from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from riskbound._functions.decision import class_scores
from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array
from riskbound._tables.table import Table
from riskbound._tables.target import group_keys, target_numbers
from riskbound._workflow.fingerprint import ANY_HASH, row_hashes
from riskbound._workflow.options import CLASSIFICATION, REGRESSION
from riskbound._workflow.predictor import Predictor, Scored
from riskbound._workflow.roles import labelled_rows, require_enough, warn_unlabelled
from riskbound.bounds._certificate import (
    COVERAGE,
    Certificate,
    Unit,
    balanced_certificate,
    block_certificate,
    class_certificates,
    clipped_certificates,
    error_certificate,
    interval_certificate,
)

# Stands for every label that the training rows lacked.
UNSEEN = "(not in the training rows)"


@dataclass(frozen=True)
class Protocol:
    """Everything about scoring that was fixed before a held-out row was read.

    `guess` is the best constant prediction on the training rows: a class index, or the mean.
    """

    target: str
    metric: str
    confidence: float
    seed: int
    guess: float
    clip: float | None
    group: str | None


@dataclass(frozen=True)
class Outcomes:
    """A few numbers for each labelled row, so that the rows themselves can be let go.

    `truth` and `predicted` are class indices or quantities; an unseen label is one past the last
    class. `margins` is the true class's lead over its best rival, and `groups` is empty if the
    rows have none. `hashes` has only those up to the limit that was asked for.
    """

    truth: Array
    predicted: Array
    margins: Array
    hashes: Array
    groups: Array


@dataclass(frozen=True)
class Evaluation:
    """`baseline` is the certificate's metric for the constant guess."""

    certificate: Certificate
    others: list[Certificate]
    scores: dict[str, float]
    baseline: float

    def to_json(self) -> dict[str, Any]:
        return {
            "certificate": self.certificate.to_dict(),
            "other_certificates": [other.to_dict() for other in self.others],
            "scores": self.scores,
            "baseline": self.baseline,
        }


def observe(
    predictor: Predictor, protocol: Protocol, tables: Iterable[Table], hash_limit: int = ANY_HASH
) -> Outcomes:
    """Predict the labelled rows by the very code that `Model.predict` runs."""
    unlabelled: list[Table] = []
    notes: dict[str, None] = {}

    def labelled() -> Iterator[Table]:
        for table in tables:
            if protocol.target not in table.names:
                raise InputError(
                    f"The data has no column {protocol.target!r}, which holds the true values. "
                    f"Its columns are {listing(map(repr, table.names))}."
                )
            kept, left_out = labelled_rows(table, protocol.target, predictor.classes)
            unlabelled.extend([left_out] if len(left_out) else [])
            if len(kept):
                yield kept

    parts = [
        _observe(predictor, protocol, batch, notes, hash_limit)
        for batch in predictor.score(labelled())
    ]
    if not parts:
        raise InputError(f"No row has a value in the target column {protocol.target!r}.")
    warn_unlabelled(unlabelled, protocol.target)
    for note in notes:
        warn(note)
    return Outcomes(
        *(
            np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(Outcomes)
        )
    )


def _observe(
    predictor: Predictor, protocol: Protocol, batch: Scored, notes: dict[str, None], hash_limit: int
) -> Outcomes:
    table = batch.table
    groups = np.empty(0, np.uint64)
    if protocol.group is not None and protocol.group in table.names:
        groups = group_keys(table, protocol.group)
    predicted = predictor.outcomes(batch.scores)
    if predictor.classes is None or predictor.decision is None:
        truth, margins = target_numbers(table, protocol.target), np.empty(0)
    else:
        n_classes = len(predictor.classes.names)
        labels = predictor.classes.encode(table.column(protocol.target))
        notes.update(dict.fromkeys(labels.notes))
        truth = np.where(labels.codes < 0, n_classes, labels.codes)
        margins = _margins(
            class_scores(batch.scores, n_classes, predictor.decision.pairwise), truth
        )
        truth, predicted = (
            each.astype(np.min_scalar_type(n_classes)) for each in (truth, predicted)
        )
    hashes = row_hashes(batch.X, truth)
    return Outcomes(truth, predicted, margins, hashes[hashes <= hash_limit], groups)


def _margins(scores: Array, truth: Array) -> Array:
    own, rival = np.full((2, len(truth)), -np.inf)
    for code, each in enumerate(scores.T):
        own = np.where(truth == code, each, own)
        np.maximum(rival, np.where(truth == code, -np.inf, each), out=rival)
    return np.asarray(own - rival)


def evaluate(
    predictor: Predictor, protocol: Protocol, outcomes: Outcomes, *, in_time_order: bool = False
) -> Evaluation:
    """Certify the outcomes. With groups, one random row of each is counted."""
    rows: Array | slice = slice(None)
    unit: Unit = "row"
    if len(outcomes.groups) or predictor.classes is None:
        rows = order = np.random.default_rng(protocol.seed).permutation(len(outcomes.truth))
    if len(outcomes.groups):
        firsts = np.unique(outcomes.groups[order], return_index=True)[1]
        rows, unit = order[np.sort(firsts)], "group"
    elif protocol.group is not None:
        warn(
            f"The model was fitted with --group {protocol.group}, which this data lacks. The bound "
            "treats every row as independent; add the column if rows share a subject."
        )
    task = REGRESSION if predictor.classes is None else CLASSIFICATION
    counted = len(outcomes.truth if isinstance(rows, slice) else rows)
    require_enough(counted, unit, task, protocol.confidence, "Supply more labelled rows.")
    if predictor.classes is None:
        return _of_quantities(protocol, outcomes, rows, unit)
    return _of_classes(protocol, outcomes, rows, unit, list(predictor.classes.names), in_time_order)


def _of_classes(
    protocol: Protocol,
    outcomes: Outcomes,
    rows: Array | slice,
    unit: Unit,
    labels: list[Any],
    in_time_order: bool,
) -> Evaluation:
    n_classes = len(labels)
    if unseen := int(np.sum(outcomes.truth == n_classes)):
        warn(
            f"{unseen:,} of the {len(outcomes.truth):,} scored rows have a label that no training "
            f"row had, and count as errors. The model knows {listing(map(repr, labels))}."
        )
        labels = [*labels, UNSEEN]
    truth, predicted = outcomes.truth[rows], outcomes.predicted[rows]
    per_class = class_certificates(truth, predicted, labels, protocol.confidence, unit)
    balanced = balanced_certificate(per_class)
    if in_time_order:
        plain = block_certificate(truth != predicted, protocol.confidence)
    else:
        plain = error_certificate(truth != predicted, protocol.confidence, unit)

    wrong, counts = outcomes.truth != outcomes.predicted, np.bincount(outcomes.truth)
    class_errors = (
        np.bincount(outcomes.truth[wrong], minlength=len(counts))[counts > 0] / counts[counts > 0]
    )
    scores = {"error": float(wrong.mean()), "balanced_error": float(class_errors.mean())}
    if n_classes == 2 and len(counts) > 1 and counts[:2].all():
        scores["auc"] = _area_under_curve(outcomes)
    if protocol.metric == "balanced-error":
        return Evaluation(balanced, [plain, *per_class], scores, 1 - 1 / len(labels))
    return Evaluation(
        plain, [balanced, *per_class], scores, float(np.mean(truth != protocol.guess))
    )


def _area_under_curve(outcomes: Outcomes) -> float:
    """The share of pairs that are ranked rightly, with ties as half, in little extra memory."""
    first, second = (outcomes.margins[outcomes.truth == code] for code in (0, 1))
    np.negative(first, out=first).sort()
    second.sort()
    twice_right = sum(
        int(np.searchsorted(first, second[some], side).sum())
        for some in blocks(len(second), 2**16)
        for side in ("left", "right")
    )
    return twice_right / (2 * len(first) * len(second))


def roc_curve(outcomes: Outcomes, positive: int) -> Array | None:
    """False and true positive rates of a binary classifier, as two rows; None with one class."""
    known = outcomes.truth < 2
    is_positive = outcomes.truth[known] == positive
    if is_positive.all() or not is_positive.any():
        return None
    against = np.where(is_positive, -1, 1) * outcomes.margins[known]
    level = np.unique(against, return_inverse=True)[1]
    counts = [np.bincount(level, side) for side in (~is_positive, is_positive)]
    return np.array([np.concatenate([[0], np.cumsum(count) / count.sum()]) for count in counts])


def _of_quantities(
    protocol: Protocol, outcomes: Outcomes, rows: Array | slice, unit: Unit
) -> Evaluation:
    residuals = outcomes.truth - outcomes.predicted
    squared, variance = float(np.mean(residuals**2)), float(outcomes.truth.var())
    scores = {"rmse": squared**0.5, "mae": float(np.abs(residuals).mean())}
    if variance > 0:
        scores["r2"] = 1 - squared / variance
    misses = np.abs(outcomes.truth[rows] - protocol.guess)
    return Evaluation(
        interval_certificate(residuals[rows], protocol.confidence, unit),
        clipped_certificates(residuals[rows], protocol.clip or 0.0, protocol.confidence, unit),
        scores,
        float(np.quantile(misses, COVERAGE, method="inverted_cdf")),
    )
