"""RBF kernel machines, and their approximations for many rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from scipy import sparse

from riskbound._estimators.kernel.nystrom import NystromModel
from riskbound._estimators.kernel.svc import SVC
from riskbound._estimators.kernel.svr import SVR
from riskbound._estimators.ridge.kernel import KernelRidge
from riskbound._runtime.types import Features
from riskbound._workflow.families.estimator import EstimatorFamily
from riskbound._workflow.families.family import Candidate, Family, Fitted
from riskbound._workflow.families.landmarks import on_landmarks
from riskbound._workflow.families.linear import LINEAR_SVC, LINEAR_SVR, LinearFamily
from riskbound._workflow.options import CLASSES, QUANTITIES
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

# A kernel entry costs about as much as this many more features would, for the exponential.
_KERNEL_OVERHEAD = 16
# Rows squared times cost per entry that a kernel search may take: 20,000 rows of 16 features.
_SEARCH_WORK = 1.3e10
# The same that an exact SVM may take: 177,000 rows of 16 features.
_EXACT_WORK = 1e12
# With many features the approximation is slow too, so this many rows are always fitted exactly.
_ALWAYS_EXACT = 60_000
# Kernel ridge decomposes a matrix for every fold and gamma, so its search grows as the rows cubed.
_DECOMPOSED_ROWS = 1_500
# It then factorises a matrix of all the rows, 1.2 GB for this many, or else spends these seconds
# of counted work on landmarks.
_EXACT_RIDGE_ROWS, _LANDMARK_WORK = 12_000, 50.0
# The features of all the rows should take about 2 GB, within these limits on their number.
_FEATURE_VALUES = 2**29
_LANDMARKS = (256, 1024)


def _entry_cost(X: Features) -> float:
    """The work of one kernel entry, in dense multiplications."""
    # A sparse product gathers, which is several times slower than streaming.
    width = min(X.shape[1], 8 * X.nnz / X.shape[0]) if sparse.issparse(X) else X.shape[1]
    return float(width + _KERNEL_OVERHEAD)


@dataclass(frozen=True, eq=False)
class _Kernel(EstimatorFamily):
    def sits_out(self, source: Source, automatic: bool) -> str | None:
        return "the Laplace kernel does as well in less time" if automatic else None

    def cost(self, data: Dataset) -> float:
        return 0.3 + 5e-9 * min(len(data), self.max_tuning_rows(data)) ** 2 * _entry_cost(data.X)


@dataclass(frozen=True, eq=False)
class _SVM(_Kernel):
    """`linear` is the family to fit on Nyström features."""

    linear: LinearFamily = LINEAR_SVC

    def max_tuning_rows(self, data: Dataset) -> float:
        return math.sqrt(_SEARCH_WORK / _entry_cost(data.X))

    def stand_in(self, candidate: Candidate, source: Source) -> Family | None:
        data = source.prepared.training
        exact = max(_ALWAYS_EXACT, math.sqrt(_EXACT_WORK / _entry_cost(data.X)))
        if len(source) <= min(len(data), exact):
            return None
        landmarks = min(max(_FEATURE_VALUES // len(source), _LANDMARKS[0]), _LANDMARKS[1])
        settings = {**self.linear.settings, **{name: self.settings[name] for name in self.shown}}
        settings |= {"gamma": candidate.params["gamma"], "landmarks": landmarks}
        title, shown = self.title.replace("RBF", "RBF, Nyström"), (*self.shown, "landmarks")
        return _Nystrom(self.name, title, self.tasks, self.linear.estimator, settings, shown)


@dataclass(frozen=True, eq=False)
class _KernelRidge(_Kernel):
    def max_tuning_rows(self, data: Dataset) -> float:
        return _DECOMPOSED_ROWS

    def fit_all(self, source: Source, candidate: Candidate) -> Fitted:
        if len(source) <= min(len(source.prepared.training), _EXACT_RIDGE_ROWS):
            return super().fit_all(source, candidate)
        like = self.fit(candidate.sample.head(_DECOMPOSED_ROWS), candidate.params)
        return on_landmarks(source, candidate, like, _LANDMARK_WORK)


@dataclass(frozen=True, eq=False)
class _Nystrom(LinearFamily):
    """`estimator` is the linear one, and the settings include gamma and the landmarks."""

    def build(self, params: Mapping[str, Any]) -> NystromModel:
        given = {**self.settings, **params}
        gamma, landmarks = given.pop("gamma"), given.pop("landmarks")
        return NystromModel(self.estimator(**given), gamma, landmarks)

    def fit_all(self, source: Source, candidate: Candidate) -> Fitted:
        note = (
            f"The exact kernel would be too slow or too large on {len(source):,} rows, so Nyström "
            f"features on at most {self.settings['landmarks']:,} landmarks stand in for it. The "
            "duality gap refers to this approximation. The certificate is for the model as saved."
        )
        return replace(super().fit_all(source, candidate), notes=[note])


KERNEL_SVC = _SVM(
    "svm", "kernel SVM (RBF)", CLASSES, SVC, {"decision_function_shape": "ovo"}, (), LINEAR_SVC
)
KERNEL_SVR = _SVM(
    "svm", "kernel SVR (RBF)", QUANTITIES, SVR, {"epsilon": 0.1}, ("epsilon",), LINEAR_SVR
)
KERNEL_RIDGE = _KernelRidge(
    "kernel-ridge", "kernel ridge regression (RBF)", QUANTITIES, KernelRidge, {"kernel": "rbf"}
)
