"""A classifier's error: overall, for each class, and averaged over the classes."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from riskbound._runtime.errors import listing, warn
from riskbound._workflow.evaluation.outcomes import Outcomes
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds._certificate import (
    Certificate,
    balanced_certificate,
    block_certificate,
    class_certificates,
    error_certificate,
)
from riskbound.bounds._holdout import least_share

# Stands for every label that the training rows lacked.
UNSEEN = "(not in the training rows)"


@dataclass(frozen=True)
class ErrorRate(Guarantee):
    """If `balanced`, the mean of the classes' errors is the chief statement."""

    kind: ClassVar[str] = "error"
    labels: tuple[str | int | float | bool, ...]
    balanced: bool

    @classmethod
    def fit(
        cls, prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
    ) -> Self | None:
        if prepared.classes is None:
            return None
        return cls(prepared.classes.names, prepared.metric == "balanced-error")

    def evaluate(self, rows: Outcomes, confidence: float) -> list[Certificate]:
        labels = self.labels
        if unseen := int(np.sum(rows.truth == len(labels))):
            warn(
                f"{unseen:,} of the {len(rows.truth):,} scored rows have a label that no training "
                f"row had, and count as errors. The model knows {listing(map(repr, labels))}."
            )
            labels = (*labels, UNSEEN)
        per_class = class_certificates(rows.truth, rows.predicted, labels, confidence)
        bound = block_certificate if rows.dependence.in_time else error_certificate
        both = [bound(rows.truth != rows.predicted, confidence), balanced_certificate(per_class)]
        return [*both[:: -1 if self.balanced else 1], *per_class]

    def refutes(self, rows: Outcomes, saved: Certificate) -> bool:
        if saved.metric != "balanced-error":
            return False
        wrong, delta = rows.truth != rows.predicted, 1 - saved.confidence
        codes = np.flatnonzero(np.bincount(rows.truth))
        limits = [least_share(wrong[rows.truth == code], delta / len(codes)) for code in codes]
        return bool(np.mean(limits) > saved.bound)
