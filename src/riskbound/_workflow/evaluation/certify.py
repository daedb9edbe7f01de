"""Drawing the certificates from labelled rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._runtime.errors import warn
from riskbound._workflow.evaluation.observe import observe
from riskbound._workflow.evaluation.outcomes import EvaluationSpec, Outcomes
from riskbound._workflow.evaluation.scores import (
    classification_scores,
    margins_of,
    regression_scores,
    weighted_scores,
)
from riskbound._workflow.guarantees.guarantee import Guarantee
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.options import CLASSIFICATION, REGRESSION, FitOptions
from riskbound._workflow.sources.prepare import PreparedData, without_rare_categories
from riskbound._workflow.sources.roles import require_enough
from riskbound._workflow.sources.source import Source
from riskbound.bounds._certificate import Certificate, contradicts

# Of 20,000 rows this many show all but an overlap of a few dozen, which cannot move a bound.
_CHOOSERS = 2048


@dataclass(frozen=True)
class Evaluation:
    """`baseline` is the certificate's metric for the constant guess.

    `disproved` has the saved certificates that these rows refute; None if none was saved.
    """

    certificate: Certificate
    others: list[Certificate]
    scores: dict[str, float]
    baseline: float
    disproved: list[Certificate] | None = None

    @property
    def refuted(self) -> bool | None:
        return None if self.disproved is None else bool(self.disproved)

    def to_json(self) -> dict[str, Any]:
        return {
            "certificate": self.certificate.to_dict(),
            "other_certificates": [other.to_dict() for other in self.others],
            "scores": self.scores,
            "baseline": self.baseline,
        }


def evaluation_spec(source: Source, options: FitOptions) -> EvaluationSpec:
    prepared = source.prepared
    return EvaluationSpec(
        prepared.roles.target,
        float(options.confidence),
        int(options.seed),
        _best_guess(prepared),
        prepared.positive,
        prepared.roles.weight,
        None if options.independent else prepared.dependence,
        *source.fingerprints(),
    )


def _best_guess(prepared: PreparedData) -> float:
    """The heaviest class or the weighted mean: with copies counted once, and of the latest rows."""
    training = prepared.training
    rows = training.once() if prepared.dependence.has_copies else np.arange(len(training))
    if (times := training.times) is not None:
        # A third of the training rows is as many as are held out.
        rows = rows[times[rows] >= np.quantile(times[rows], 2 / 3)]
    y, weights = training.y[rows], training.weights[rows]
    return float(
        np.bincount(y, weights).argmax() if training.n_classes else np.average(y, None, weights)
    )


def with_choosers(
    spec: EvaluationSpec, uncalibrated: Sequence[Guarantee], held_out: Outcomes | None
) -> EvaluationSpec:
    """Remember the rows that chose a threshold: to `evaluate`, they are not fresh."""
    choices = math.prod(each.choices for each in uncalibrated)
    if choices == 1 or held_out is None:
        return spec
    return replace(spec, choices=choices, choosers=np.unique(held_out.hashes)[:_CHOOSERS])


def certify_held_out(
    predictor: Predictor, spec: EvaluationSpec, source: Source, options: FitOptions
) -> tuple[Predictor, Outcomes | None, Evaluation | None]:
    """Score the held-out rows once, and settle and certify the guarantees on them."""
    # The trouble with a table's cells is told once, with its held-out rows' if it has any.
    own = source.untold if options.test is None and source.held_out is not None else None
    for message in without_rare_categories(source.untold) if own is None else ():
        warn(message)
    if source.held_out is None:
        return predictor, None, None
    held_out = observe(replace(predictor, profile=None), spec, source.held_out, own)
    counted = _counted(predictor, spec, held_out)
    guarantees, decision, certificates = calibrate(
        predictor.guarantees, predictor.decision, counted, spec.confidence
    )
    predictor = replace(predictor, guarantees=guarantees, decision=decision)
    held_out, counted = _decided(held_out, decision), _decided(counted, decision)
    for each in guarantees:
        held_out = each.revise(held_out)
    return predictor, held_out, _evaluation(predictor, spec, held_out, counted, certificates)


def calibrate(
    guarantees: Sequence[Guarantee], decision: Decision | None, rows: Outcomes, confidence: float
) -> tuple[tuple[Guarantee, ...], Decision | None, list[Certificate]]:
    """Settle the guarantees, first any that chooses the decision.

    The others' statements must then hold for every decision that it might have chosen.
    """
    settled: dict[int, tuple[Guarantee, list[Certificate]]] = {}
    choices = 1
    for place, each in sorted(enumerate(guarantees), key=lambda pair: not pair[1].decides):
        guarantee, own = each.calibrate(rows, _level(each, confidence, choices))
        settled[place] = guarantee, [replace(one, confidence=confidence) for one in own]
        if decision is not None and each.decides:
            decision, choices = guarantee.decide(decision), choices * each.choices
            rows = _decided(rows, decision)
    ordered = [settled[place] for place in range(len(guarantees))]
    return tuple(each for each, _ in ordered), decision, [c for _, own in ordered for c in own]


def _level(guarantee: Guarantee, confidence: float, choices: int) -> float:
    """The confidence at which its statements hold for all the thresholds at once."""
    shared = choices > 1 and guarantee.follows_threshold
    return 1 - (1 - confidence) / choices if shared else confidence


def _decided(rows: Outcomes, decision: Decision | None) -> Outcomes:
    """The outcomes under a decision that was settled after they were observed."""
    if decision is None or (output := rows.kept.get("output")) is None:
        return rows
    predicted = decision.classes(output).astype(rows.predicted.dtype)
    margins = margins_of(decision.log_odds(output), rows.truth)
    return replace(rows, predicted=predicted, margins=margins)


def evaluate(
    predictor: Predictor, spec: EvaluationSpec, outcomes: Outcomes, saved: Sequence[Certificate]
) -> Evaluation:
    """Certify the guarantees afresh, as they stand, and test the `saved` certificates."""
    counted, guarantees = _counted(predictor, spec, outcomes), predictor.guarantees
    reused = spec.choosers is not None and np.isin(outcomes.hashes, spec.choosers).any()
    choices = spec.choices if reused else 1
    certificates = [
        replace(found, confidence=spec.confidence)
        for each in guarantees
        for found in each.evaluate(counted, _level(each, spec.confidence, choices))
    ]
    evaluation = _evaluation(predictor, spec, outcomes, counted, certificates)
    if not saved:
        return evaluation
    return replace(evaluation, disproved=disproved(guarantees, counted, certificates, saved))


def disproved(
    guarantees: Sequence[Guarantee],
    rows: Outcomes,
    fresh: Sequence[Certificate],
    saved: Sequence[Certificate],
) -> list[Certificate]:
    """The saved certificates that the rows refute.

    If all are true, the chance of naming any is 1 - confidence at most. Half of that goes to the
    first and to any target that was asked for, and half to the rest.
    """

    def subject(each: Certificate) -> tuple[Any, ...]:
        return each.metric.removeprefix("block-"), each.label, each.column, each.segment

    by_subject, found = {subject(each): each for each in fresh}, []
    chief = [each is saved[0] or bool(each.wanted or each.costs) for each in saved]
    for each, rank in zip(saved, chief, strict=True):
        test = replace(each, confidence=1 - (1 - each.confidence) / (2 * chief.count(rank)))
        twin = by_subject.get(subject(each))
        if (twin and contradicts(twin, test)) or any(g.refutes(rows, test) for g in guarantees):
            found.append(each)
    return found


def _counted(predictor: Predictor, spec: EvaluationSpec, outcomes: Outcomes) -> Outcomes:
    """One random row of each subject, or of each row's copies."""
    if len(outcomes.units):
        order = np.random.default_rng(spec.seed).permutation(len(outcomes.truth))
        firsts = np.unique(outcomes.units[order], return_index=True)[1]
        outcomes = outcomes.take(order[np.sort(firsts)])
    task = REGRESSION if predictor.classes is None else CLASSIFICATION
    remedy = "Supply more labelled rows that the model has never seen."
    require_enough(len(outcomes.truth), _scope(outcomes)["unit"], task, spec.confidence, remedy)
    return outcomes


def _evaluation(
    predictor: Predictor,
    spec: EvaluationSpec,
    outcomes: Outcomes,
    counted: Outcomes,
    certificates: list[Certificate],
) -> Evaluation:
    chief, *others = (replace(each, **_scope(outcomes)) for each in certificates)
    rows = counted if chief.unit == "distinct row" else outcomes
    if predictor.classes is None:
        scores = regression_scores(rows.truth, rows.predicted)
        misses = np.abs(counted.truth - spec.guess)
        baseline = float(np.quantile(misses, chief.coverage or 1, method="inverted_cdf"))
    else:
        scores = classification_scores(
            rows.truth, rows.predicted, rows.margins, rows.chances, spec.positive
        )
        baseline = float(np.mean(counted.truth != spec.guess))
    if chief.metric == "balanced-error":
        baseline = 1 - 1 / sum(other.metric == "class-error" for other in others)
    elif rows.weights.any():
        classes = predictor.classes is not None
        scores |= weighted_scores(rows.truth, rows.predicted, spec.guess, rows.weights, classes)
    return Evaluation(chief, others, scores, baseline)


def _scope(outcomes: Outcomes) -> dict[str, Any]:
    """The fields of a Certificate that say which rows it covers."""
    dependence = outcomes.dependence
    scope: dict[str, Any] = {"unit": "row", "period": dependence.in_time}
    if not dependence.subject_columns:
        distinct = len(outcomes.units) or dependence.near_copies
        return scope | ({"unit": "distinct row"} if distinct else {})
    if len(outcomes.units):
        return scope | {"unit": "group", "group": dependence.group}
    name = dependence.shared()
    return scope | {"condition": f"each of these rows, which lack {name}, has a new one of its own"}
