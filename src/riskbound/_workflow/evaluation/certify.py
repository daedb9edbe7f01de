"""Drawing the certificates from labelled rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound._runtime.errors import listing, warn
from riskbound._runtime.types import Array
from riskbound._tables.wording import quoted
from riskbound._workflow.evaluation.outcomes import EvaluationSpec, Outcomes
from riskbound._workflow.evaluation.scores import (
    classification_scores,
    regression_scores,
    weighted_scores,
)
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.options import CLASSIFICATION, REGRESSION
from riskbound._workflow.sources.roles import require_enough
from riskbound.bounds._certificate import (
    COVERAGE,
    Certificate,
    balanced_certificate,
    block_certificate,
    class_certificates,
    clipped_certificates,
    error_certificate,
    interval_certificate,
)
from riskbound.bounds._holdout import clopper_pearson_lower

# Stands for every label that the training rows lacked.
UNSEEN = "(not in the training rows)"


@dataclass(frozen=True)
class Evaluation:
    """`baseline` is the certificate's metric for the constant guess.

    `refuted` says whether these rows disprove the saved certificate, if one was given.
    """

    certificate: Certificate
    others: list[Certificate]
    scores: dict[str, float]
    baseline: float
    refuted: bool | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "certificate": self.certificate.to_dict(),
            "other_certificates": [other.to_dict() for other in self.others],
            "scores": self.scores,
            "baseline": self.baseline,
        }


def evaluate(
    predictor: Predictor, spec: EvaluationSpec, outcomes: Outcomes, saved: Certificate | None = None
) -> Evaluation:
    """Certify the outcomes, counting one random row of each subject, and copies once."""
    counted, scope = _counted(outcomes, spec.seed), _scope(outcomes)
    task = REGRESSION if predictor.classes is None else CLASSIFICATION
    remedy = "Supply more labelled rows that the model has never seen."
    require_enough(len(counted.truth), scope["unit"], task, spec.confidence, remedy)
    scored = counted if scope["unit"] == "distinct row" else outcomes
    if predictor.classes is None:
        found = _of_quantities(spec, counted, scored)
    else:
        found = _of_classes(spec, counted, scored, list(predictor.classes.names))
    scores = found.scores
    if scored.weights.any() and spec.metric != "balanced-error":
        scores = scores | weighted_scores(
            scored.truth, scored.predicted, spec.guess, scored.weights, task == CLASSIFICATION
        )
    return Evaluation(
        replace(found.certificate, **scope),
        [replace(other, **scope) for other in found.others],
        scores,
        found.baseline,
        None if saved is None else _refutes(counted, saved),
    )


def _counted(outcomes: Outcomes, seed: int) -> Outcomes:
    if not len(outcomes.units):
        return outcomes
    order = np.random.default_rng(seed).permutation(len(outcomes.truth))
    return outcomes.take(order[np.sort(np.unique(outcomes.units[order], return_index=True)[1])])


def _scope(outcomes: Outcomes) -> dict[str, Any]:
    """The fields of a Certificate that say which rows it covers."""
    dependence = outcomes.dependence
    scope: dict[str, Any] = {"unit": "row", "period": dependence.time is not None}
    if dependence.group is None:
        return scope | ({"unit": "distinct row"} if len(outcomes.units) else {})
    if len(outcomes.units):
        return scope | {"unit": "group", "group": dependence.group}
    name = quoted(dependence.group)
    return scope | {"condition": f"each of these rows, which lack {name}, has a new one of its own"}


def _of_classes(
    spec: EvaluationSpec, counted: Outcomes, scored: Outcomes, labels: list[Any]
) -> Evaluation:
    if unseen := int(np.sum(scored.truth == len(labels))):
        warn(
            f"{unseen:,} of the {len(scored.truth):,} scored rows have a label that no training "
            f"row had, and count as errors. The model knows {listing(map(repr, labels))}."
        )
        labels = [*labels, UNSEEN]
    truth, predicted = counted.truth, counted.predicted
    per_class = class_certificates(truth, predicted, labels, spec.confidence)
    balanced = balanced_certificate(per_class)
    bound = error_certificate if counted.dependence.time is None else block_certificate
    plain = bound(truth != predicted, spec.confidence)
    scores = classification_scores(scored.truth, scored.predicted, scored.margins, spec.positive)
    if spec.metric == "balanced-error":
        return Evaluation(balanced, [plain, *per_class], scores, 1 - 1 / len(labels))
    return Evaluation(plain, [balanced, *per_class], scores, float(np.mean(truth != spec.guess)))


def _of_quantities(spec: EvaluationSpec, counted: Outcomes, scored: Outcomes) -> Evaluation:
    residuals, misses = counted.truth - counted.predicted, np.abs(counted.truth - spec.guess)
    return Evaluation(
        interval_certificate(residuals, spec.confidence),
        clipped_certificates(residuals, spec.clip or 0.0, spec.confidence),
        regression_scores(scored.truth, scored.predicted),
        float(np.quantile(misses, COVERAGE, method="inverted_cdf")),
    )


def _refutes(counted: Outcomes, saved: Certificate) -> bool:
    """Whether even the lower confidence limit of the saved metric is above its bound."""
    delta = 1 - saved.confidence
    if saved.coverage is not None:
        outside = np.abs(counted.truth - counted.predicted) > saved.bound
        return _lower(outside, delta) > 1 - saved.coverage
    wrong = counted.truth != counted.predicted
    if saved.metric != "balanced-error":
        return _lower(wrong, delta) > saved.bound
    codes = np.unique(counted.truth)
    limits = [_lower(wrong[counted.truth == code], delta / len(codes)) for code in codes]
    return bool(np.mean(limits) > saved.bound)


def _lower(wrong: Array, delta: float) -> float:
    return clopper_pearson_lower(int(wrong.sum()), len(wrong), delta)
