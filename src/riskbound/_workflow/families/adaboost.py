"""AdaBoost on decision stumps, with either rule for choosing a stump."""

from dataclasses import dataclass

from riskbound._estimators.boosting.adaboost import AdaBoostClassifier
from riskbound._workflow.families.estimator import EstimatorFamily
from riskbound._workflow.options import CLASSES
from riskbound._workflow.sources.source import Source


@dataclass(frozen=True, eq=False)
class _AdaBoost(EstimatorFamily):
    def sits_out(self, source: Source, automatic: bool) -> str | None:
        if len(source.prepared.training) < len(source):
            return "it needs every column sorted in memory, so it cannot be combined with --stream"
        return "boosted trees do the same and more" if automatic else None


GINI_STUMPS, LEAST_ERROR_STUMPS = (
    _AdaBoost("adaboost", title, CLASSES, AdaBoostClassifier, {"criterion": rule}, ("criterion",))
    for title, rule in (
        ("AdaBoost (Gini stumps)", "gini"),
        ("AdaBoost (least-error stumps)", "error"),
    )
)
