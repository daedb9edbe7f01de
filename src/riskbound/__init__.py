"""Regularised models that say whether they converged and how wrong they will be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskbound._runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from riskbound._estimators.boosting.adaboost import AdaBoostClassifier
    from riskbound._estimators.boosting.l1boost import L1BoostClassifier
    from riskbound._estimators.kernel.hard_margin import HardMarginSVC
    from riskbound._estimators.kernel.one_class import OneClassSVM
    from riskbound._estimators.kernel.svc import SVC, NuSVC
    from riskbound._estimators.kernel.svr import SVR, NuSVR
    from riskbound._estimators.linear.hinge_erm import HingeERMClassifier
    from riskbound._estimators.linear.logistic import LogisticRegression
    from riskbound._estimators.linear.svm import LinearSVC, LinearSVR
    from riskbound._estimators.online.perceptron import Perceptron
    from riskbound._estimators.online.sgd import SGDClassifier, SGDRegressor
    from riskbound._estimators.rectangle import RectangleClassifier
    from riskbound._estimators.ridge.kernel import KernelRidge
    from riskbound._estimators.ridge.linear import LinearRegression, Ridge
    from riskbound._estimators.trees.classifier import HistGradientBoostingClassifier
    from riskbound._estimators.trees.regressor import HistGradientBoostingRegressor
    from riskbound._selection.search import PathSearchCV
    from riskbound._workflow.api import fit
    from riskbound._workflow.estimators import AutoClassifier, AutoRegressor
    from riskbound._workflow.model.model import Model, load
    from riskbound.bounds._certificate import Certificate
    from riskbound.bounds._certify import certify

__all__ = [
    "SVC",
    "SVR",
    "AdaBoostClassifier",
    "AutoClassifier",
    "AutoRegressor",
    "Certificate",
    "HardMarginSVC",
    "HingeERMClassifier",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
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
    "AdaBoostClassifier": "_estimators.boosting.adaboost",
    "HardMarginSVC": "_estimators.kernel.hard_margin",
    "HingeERMClassifier": "_estimators.linear.hinge_erm",
    "HistGradientBoostingClassifier": "_estimators.trees.classifier",
    "HistGradientBoostingRegressor": "_estimators.trees.regressor",
    "KernelRidge": "_estimators.ridge.kernel",
    "L1BoostClassifier": "_estimators.boosting.l1boost",
    "LinearSVC": "_estimators.linear.svm",
    "LinearSVR": "_estimators.linear.svm",
    "LogisticRegression": "_estimators.linear.logistic",
    "OneClassSVM": "_estimators.kernel.one_class",
    "Perceptron": "_estimators.online.perceptron",
    "RectangleClassifier": "_estimators.rectangle",
    "LinearRegression": "_estimators.ridge.linear",
    "Ridge": "_estimators.ridge.linear",
    "SGDClassifier": "_estimators.online.sgd",
    "SGDRegressor": "_estimators.online.sgd",
    "SVC": "_estimators.kernel.svc",
    "NuSVC": "_estimators.kernel.svc",
    "SVR": "_estimators.kernel.svr",
    "NuSVR": "_estimators.kernel.svr",
    "PathSearchCV": "_selection.search",
    "fit": "_workflow.api",
    "AutoClassifier": "_workflow.estimators",
    "AutoRegressor": "_workflow.estimators",
    "Model": "_workflow.model.model",
    "load": "_workflow.model.model",
    "Certificate": "bounds._certificate",
    "certify": "bounds._certify",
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
