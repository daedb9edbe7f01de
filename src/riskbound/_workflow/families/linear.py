"""Logistic and ridge regression, and linear SVMs."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from riskbound._estimators.linear.logistic import LogisticRegression
from riskbound._estimators.linear.svm import LinearSVC, LinearSVR
from riskbound._estimators.ridge.linear import Ridge
from riskbound._functions.decision import Calibration, class_scores
from riskbound._runtime.cluster import current_client
from riskbound._runtime.types import Array
from riskbound._workflow.families.estimator import EstimatorFamily
from riskbound._workflow.families.family import Candidate, Fitted
from riskbound._workflow.families.partitioned import fit_partitions
from riskbound._workflow.options import CLASSES, QUANTITIES
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

# Stored values times classes that a search on wide text may take; its best C barely moves beyond.
_TEXT_SEARCH_WORK = 1e7


@dataclass(frozen=True, eq=False)
class LinearFamily(EstimatorFamily):
    def max_tuning_rows(self, data: Dataset) -> float:
        if data.is_wide_text and data.n_classes > 2:
            return max(_TEXT_SEARCH_WORK * len(data) / (data.X.nnz * data.n_classes), 1_000)
        return math.inf

    def fit_all(self, source: Source, candidate: Candidate) -> Fitted:
        if len(source) == len(source.prepared.training) and current_client() is None:
            return super().fit_all(source, candidate)
        return fit_partitions(
            self.build(candidate.params), candidate.sample, source.rows, candidate.transform
        )


@dataclass(frozen=True, eq=False)
class _Logistic(LinearFamily):
    """It supplies its own probabilities."""

    def sits_out(self, source: Source, automatic: bool) -> str | None:
        data = source.prepared.training
        slow = automatic and data.is_wide_text and data.n_classes > 2
        return "one SVM a class is several times faster on such text" if slow else None

    def fold_loss(self, scores: Array, y: Array, weights: Array, n_classes: int) -> float:
        logs = log_softmax(class_scores(scores, n_classes, False), axis=1)
        return -float(np.average(logs[np.arange(len(y)), y], weights=weights))

    def loss_name(self, data: Dataset) -> str:
        return "log loss"

    def calibrate(self, scores: Array, tested: Dataset) -> Calibration:
        return Calibration(False, np.ones(tested.n_classes), np.zeros(tested.n_classes))


@dataclass(frozen=True, eq=False)
class _LinearSVM(LinearFamily):
    def sits_out(self, source: Source, automatic: bool) -> str | None:
        text = source.prepared.training.is_wide_text
        return "it adds little beside the other linear model" if automatic and not text else None


LOGISTIC = _Logistic("logistic", "logistic regression", CLASSES, LogisticRegression)
RIDGE = LinearFamily("ridge", "ridge regression", QUANTITIES, Ridge)
LINEAR_SVC = _LinearSVM("linear-svm", "linear SVM", CLASSES, LinearSVC, {"loss": "hinge"})
# Targets are standardised, so epsilon is in standard deviations.
LINEAR_SVR = _LinearSVM(
    "linear-svm", "linear SVR", QUANTITIES, LinearSVR, {"epsilon": 0.1}, ("epsilon",)
)
