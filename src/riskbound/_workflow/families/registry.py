"""The model families that `fit` chooses among, and the shapes of data that each suits."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from scipy import sparse

import riskbound
from riskbound._runtime.types import Features
from riskbound._workflow.sources.training import Dataset

# A kernel entry costs about as much as this many more features would, for the exponential.
_KERNEL_OVERHEAD = 16
# Rows squared times cost per entry that a kernel search may take: 20,000 rows of 16 features.
_KERNEL_SEARCH_WORK = 1.3e10
# Kernel ridge decomposes a matrix for every fold and gamma, so its search grows as the rows cubed.
_DECOMPOSED_ROWS = 1_500
# On text this wide, kernels and stumps are far slower than linear models and no more accurate.
_WIDEST_NONLINEAR = 20_000
# Stored values times classes that a search on such text may take; its best C barely moves beyond.
_TEXT_SEARCH_WORK = 1e7


def _any_rows(X: Features) -> float:
    return math.inf


def entry_cost(X: Features) -> float:
    """The work of one kernel entry, in dense multiplications."""
    # A sparse product gathers, which is several times slower than streaming.
    width = min(X.shape[1], 8 * X.nnz / X.shape[0]) if sparse.issparse(X) else X.shape[1]
    return float(width + _KERNEL_OVERHEAD)


def _kernel_rows(X: Features) -> float:
    return math.sqrt(_KERNEL_SEARCH_WORK / entry_cost(X))


@dataclass(frozen=True, eq=False)
class Family:
    """`name` is the value of --model, and `shown` lists the settings worth reporting.

    `tuning_rows` is the largest sample that its search can afford, given the features. `note` goes
    in the summary if it wins.
    """

    name: str
    title: str
    estimator: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    shown: tuple[str, ...] = ()
    linear: bool = False
    tuning_rows: Callable[[Features], float] = _any_rows
    note: str = ""

    def build(self, params: Mapping[str, Any]) -> Any:
        return getattr(riskbound, self.estimator)(**{**self.settings, **params})

    def reported(self, params: Mapping[str, Any]) -> dict[str, Any]:
        return {**params, **{name: self.settings[name] for name in self.shown}}

    def pairwise(self, n_classes: int) -> bool:
        """Whether its scores are one-against-one."""
        return self.estimator == "SVC" and n_classes > 2


LOGISTIC = Family("logistic", "logistic regression", "LogisticRegression", linear=True)
_LINEAR_SVM = Family("linear-svm", "linear SVM", "LinearSVC", {"loss": "hinge"}, linear=True)
KERNEL_RIDGE = Family(
    "kernel-ridge",
    "kernel ridge regression (RBF)",
    "KernelRidge",
    {"kernel": "rbf"},
    tuning_rows=lambda X: _DECOMPOSED_ROWS,
)

# Simplest first, which is how ties are broken.
_CLASSIFIERS = (
    LOGISTIC,
    _LINEAR_SVM,
    Family(
        "svm",
        "kernel SVM (RBF)",
        "SVC",
        {"decision_function_shape": "ovo"},
        tuning_rows=_kernel_rows,
    ),
    Family(
        "adaboost",
        "AdaBoost (Gini stumps)",
        "AdaBoostClassifier",
        {"criterion": "gini"},
        ("criterion",),
    ),
    Family(
        "adaboost",
        "AdaBoost (least-error stumps)",
        "AdaBoostClassifier",
        {"criterion": "error"},
        ("criterion",),
    ),
)
# Targets are standardised, so epsilon is in standard deviations.
_REGRESSORS = (
    Family("ridge", "ridge regression", "Ridge", linear=True),
    Family("linear-svm", "linear SVR", "LinearSVR", {"epsilon": 0.1}, ("epsilon",), linear=True),
    Family(
        "svm", "kernel SVR (RBF)", "SVR", {"epsilon": 0.1}, ("epsilon",), tuning_rows=_kernel_rows
    ),
    KERNEL_RIDGE,
)


def families_for(model: str, training: Dataset) -> list[Family]:
    """The families that --model stands for on these rows."""
    families = _CLASSIFIERS if training.n_classes else _REGRESSORS
    if model != "auto":
        return [family for family in families if family.name == model]
    X = training.X
    wide = sparse.issparse(X) and X.shape[1] > _WIDEST_NONLINEAR
    if wide and training.n_classes > 2:
        # The softmax is several times slower here than one SVM a class, and no more accurate.
        rows = max(_TEXT_SEARCH_WORK * len(training) / (X.nnz * training.n_classes), 1_000)
        return [replace(_LINEAR_SVM, tuning_rows=lambda X: rows)]
    return [
        family
        for family in families
        if (family.linear or not wide)
        and (family is not KERNEL_RIDGE or len(training) <= _DECOMPOSED_ROWS)
    ]
