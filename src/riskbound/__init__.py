"""Regularised models that say whether they converged and how wrong they will be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskbound._estimators.adaboost import AdaBoostClassifier
    from riskbound._estimators.hard_margin import HardMarginSVC
    from riskbound._estimators.hinge_erm import HingeERMClassifier
    from riskbound._estimators.kernel_ridge import KernelRidge
    from riskbound._estimators.l1boost import L1BoostClassifier
    from riskbound._estimators.linear_svm import LinearSVC, LinearSVR
    from riskbound._estimators.logistic import LogisticRegression
    from riskbound._estimators.one_class import OneClassSVM
    from riskbound._estimators.perceptron import Perceptron
    from riskbound._estimators.rectangle import RectangleClassifier
    from riskbound._estimators.ridge import LinearRegression, Ridge
    from riskbound._estimators.sgd import SGDClassifier, SGDRegressor
    from riskbound._estimators.svc import SVC, NuSVC
    from riskbound._estimators.svr import SVR, NuSVR
    from riskbound._selection.search import PathSearchCV
    from riskbound._workflow.fit import fit
    from riskbound._workflow.model import Model, load
    from riskbound.bounds._certificate import Certificate, certify

__version__ = "0.1.0"

__all__ = [
    "SVC",
    "SVR",
    "AdaBoostClassifier",
    "Certificate",
    "HardMarginSVC",
    "HingeERMClassifier",
    "KernelRidge",
    "L1BoostClassifier",
    "LinearRegression",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "Model",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "PathSearchCV",
    "Perceptron",
    "RectangleClassifier",
    "Ridge",
    "SGDClassifier",
    "SGDRegressor",
    "certify",
    "fit",
    "load",
]

# Names load on first use, so that `riskbound --help` imports neither Numba nor scikit-learn.
_HOMES = {
    "AdaBoostClassifier": "_estimators.adaboost",
    "HardMarginSVC": "_estimators.hard_margin",
    "HingeERMClassifier": "_estimators.hinge_erm",
    "KernelRidge": "_estimators.kernel_ridge",
    "L1BoostClassifier": "_estimators.l1boost",
    "LinearSVC": "_estimators.linear_svm",
    "LinearSVR": "_estimators.linear_svm",
    "LogisticRegression": "_estimators.logistic",
    "OneClassSVM": "_estimators.one_class",
    "Perceptron": "_estimators.perceptron",
    "RectangleClassifier": "_estimators.rectangle",
    "LinearRegression": "_estimators.ridge",
    "Ridge": "_estimators.ridge",
    "SGDClassifier": "_estimators.sgd",
    "SGDRegressor": "_estimators.sgd",
    "SVC": "_estimators.svc",
    "NuSVC": "_estimators.svc",
    "SVR": "_estimators.svr",
    "NuSVR": "_estimators.svr",
    "PathSearchCV": "_selection.search",
    "fit": "_workflow.fit",
    "Model": "_workflow.model",
    "load": "_workflow.model",
    "Certificate": "bounds._certificate",
    "certify": "bounds._certificate",
}
_SUBPACKAGES = ("bounds", "datasets", "plots")


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"riskbound.{name}")
    if name in _HOMES:
        return getattr(import_module(f"riskbound.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'riskbound' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
