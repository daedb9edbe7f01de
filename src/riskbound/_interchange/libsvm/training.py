"""svm-train's options, posed to riskbound's estimators."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from riskbound._estimators.kernel.one_class import OneClassSVM
from riskbound._estimators.kernel.svc import SVC, NuSVC
from riskbound._estimators.kernel.svr import SVR, NuSVR
from riskbound._interchange.libsvm.features import (
    kernel_columns,
    serial_numbers,
    without_unused_columns,
)
from riskbound._interchange.libsvm.model import (
    CLASSIFIERS,
    DENSITY_MARKS,
    REGRESSORS,
    LibsvmModel,
    take,
)
from riskbound._interchange.libsvm.text import LARGEST_INTEGER
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.types import Array, Features
from riskbound._tables.limits import MAX_CLASSES
from riskbound._tables.read.libsvm import LibsvmData

# -e bounds LIBSVM's gradients, and tol the relative gap. A tenth maps default to default.
_TOL_PER_EPSILON = 0.1
# A regression's Laplace scale comes from this many folds, without residuals this far out.
_RESIDUAL_FOLDS = 5
_OUTLIER_DEVIATIONS = 5
_USED_BY = {
    "degree": ("polynomial",),
    "gamma": ("polynomial", "rbf", "sigmoid"),
    "coef0": ("polynomial", "sigmoid"),
    "C": ("c_svc", "epsilon_svr", "nu_svr"),
    "nu": ("nu_svc", "one_class", "nu_svr"),
    "p": ("epsilon_svr",),
}


@dataclass(frozen=True)
class Options:
    """The flags of svm-train, by LIBSVM's names for them. A gamma of 0 is 1 / the last index."""

    svm_type: str = "c_svc"
    kernel_type: str = "rbf"
    degree: int = 3
    gamma: float = 0.0
    coef0: float = 0.0
    C: float = 1.0
    nu: float = 0.5
    p: float = 0.1
    cache_size: float = 100.0
    eps: float = 1e-3
    probability: bool = False
    weights: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Scripts pass every flag, so as in LIBSVM one that the model does not use may be anything.
        for name, users in _USED_BY.items():
            if self.svm_type not in users and self.kernel_type not in users:
                object.__setattr__(self, name, getattr(Options, name))
        limits = [
            (
                "-d",
                self.degree,
                0 <= self.degree <= LARGEST_INTEGER,
                f"from 0 to {LARGEST_INTEGER}",
            ),
            ("-g", self.gamma, self.gamma >= 0, "0 or more"),
            ("-r", self.coef0, True, "finite"),
            ("-c", self.C, self.C > 0, "above 0"),
            ("-n", self.nu, 0 < self.nu <= 1, "above 0 and at most 1"),
            ("-p", self.p, self.p >= 0, "0 or more"),
            ("-m", self.cache_size, self.cache_size > 0, "above 0"),
            ("-e", self.eps, self.eps > 0, "above 0"),
            *[(f"-w{label}", value, value > 0, "above 0") for label, value in self.weights.items()],
        ]
        for flag, value, allowed, rule in limits:
            if not math.isfinite(value) or not allowed:
                raise InputError(
                    f"{flag} must be {rule if not allowed else 'finite'}, not {value:g}."
                )


class Trained(NamedTuple):
    """A model, the features that the solver saw, and the rows that became support vectors."""

    model: LibsvmModel
    X: Features
    support: Array
    iterations: Array


def train(data: LibsvmData, source: str, options: Options) -> Trained:
    """Fit the model that svm-train would."""
    _warn_of_unused_weights(data, options)
    return _train(data, source, options)


def cross_validate(data: LibsvmData, source: str, options: Options, n_folds: int) -> Array:
    """Predict each row from the folds that it is not in. Folds are stratified by class."""
    _warn_of_unused_weights(data, options)
    if (count := len(data.labels)) < 2:
        raise InputError(f"{source} has one row, which is too few to cross-validate.")
    if n_folds > count:
        warn(f"There are more folds than rows, so each of the {count} rows is left out in turn.")
    return _held_out_predictions(data, source, options, n_folds)


def _held_out_predictions(data: LibsvmData, source: str, options: Options, n_folds: int) -> Array:
    order = np.random.default_rng(0).permutation(len(data.labels))
    if classifying := options.svm_type in CLASSIFIERS:
        order = order[np.argsort(data.labels[order], kind="stable")]
    options = replace(options, probability=options.probability and classifying)
    predicted = np.empty(len(order))
    for fold in range(min(n_folds, len(order))):
        test = np.sort(order[fold::n_folds])
        model = _train(take(data, np.setdiff1d(order, test)), source, options).model
        predicted[test] = model.predict(take(data, test), source, options.probability).values
    return predicted


def _warn_of_unused_weights(data: LibsvmData, options: Options) -> None:
    if options.weights and options.svm_type != "c_svc":
        warn("Class weights apply only to -s 0, so they have no effect.")
    for label in options.weights:
        if label not in data.labels:
            warn(f"The class {label}, named by -w{label}, is not in the data.")


def _train(data: LibsvmData, source: str, options: Options) -> Trained:
    vectors = data.features
    if options.kernel_type == "precomputed":
        serials = serial_numbers(data, source)
        X, vectors = kernel_columns(data, serials, source), sparse.csr_array(serials[:, None] * 1.0)
    else:
        (X,) = without_unused_columns(vectors)
    model = LibsvmModel(
        options.svm_type,
        options.kernel_type,
        vectors[:0],
        coef=np.empty((0, 0)),
        rho=np.empty(0),
        degree=options.degree,
        gamma=options.gamma or 1 / max(1, data.features.shape[1] - 1),
        coef0=options.coef0,
    )
    y = data.labels
    if options.svm_type in CLASSIFIERS:
        labels, y = _classes(data, source)
        model = replace(model, label=labels, nr_sv=np.zeros(len(labels), dtype=np.int64))
        if len(labels) == 1:
            warn(f"{source} has only one class, which the model will always predict.")
            nothing = np.empty(0) if options.probability else None
            return Trained(replace(model, probA=nothing, probB=nothing), X, y[:0], y[:0])
    estimator = _estimator(options, model).fit(X, y)
    model = _with_solution(model, estimator, vectors)
    if options.probability:
        model = replace(model, **_calibration(model, estimator, data, source, options))
    return Trained(model, X, estimator.support_, np.ravel(estimator.n_iter_))


def _classes(data: LibsvmData, source: str) -> tuple[Array, Array]:
    """Labels in order of appearance, except that +1 precedes -1, and each row's place there."""
    bad = (data.labels != np.floor(data.labels)) | (np.abs(data.labels) > LARGEST_INTEGER)
    if bad.any():
        row = bad.argmax()
        raise InputError(
            f"{source}, line {data.lines[row]}: the label {data.labels[row]} "
            "is not a class, which must be a 32-bit whole number. For regression, use -s 3 or -s 4."
        )
    labels, first, codes = np.unique(data.labels, return_index=True, return_inverse=True)
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"{source} has {len(labels):,} classes; the limit is {MAX_CLASSES:,}. "
            "For regression, use -s 3 or -s 4."
        )
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(first)
    return labels[order].astype(np.int64), np.argsort(order)[codes]


def _estimator(options: Options, model: LibsvmModel) -> Any:
    shared: dict[str, Any] = {
        "kernel": model.kernel.name,
        "degree": model.degree,
        "gamma": model.gamma,
        "coef0": model.coef0,
        "tol": _TOL_PER_EPSILON * options.eps,
        "cache_size": options.cache_size,
    }
    if model.label is not None:
        shared |= {"probability": options.probability, "random_state": 0}
        if options.svm_type == "nu_svc":
            return NuSVC(nu=options.nu, **shared)
        weights = {i: options.weights.get(label, 1.0) for i, label in enumerate(model.label)}
        return SVC(C=options.C, class_weight=weights if options.weights else None, **shared)
    if options.svm_type == "one_class":
        return OneClassSVM(nu=options.nu, **shared)
    if options.svm_type == "nu_svr":
        return NuSVR(C=options.C, nu=options.nu, **shared)
    return SVR(C=options.C, epsilon=options.p, **shared)


def _with_solution(model: LibsvmModel, estimator: Any, vectors: Features) -> LibsvmModel:
    # With two classes the estimator's score favours the second, and LIBSVM's the first.
    sign = -1 if model.label is not None and len(model.label) == 2 else 1
    coef = estimator.dual_coef_
    return replace(
        model,
        vectors=vectors[estimator.support_],
        coef=sign * (coef.toarray() if sparse.issparse(coef) else coef),
        rho=-sign * np.ravel(estimator.intercept_),
        nr_sv=None if model.label is None else estimator.n_support_,
    )


def _calibration(
    model: LibsvmModel, estimator: Any, data: LibsvmData, source: str, options: Options
) -> dict[str, Any]:
    """The fields that -b 1 adds to a model."""
    if options.svm_type in CLASSIFIERS:
        return {"probA": estimator.probA_, "probB": estimator.probB_}
    if options.svm_type in REGRESSORS:
        if len(data.labels) < 2:
            raise InputError(f"{source} has one row, which is too few for -b 1.")
        held_out = _held_out_predictions(data, source, options, _RESIDUAL_FOLDS)
        sizes = np.abs(data.labels - held_out)
        deviation = math.sqrt(2) * sizes.mean()  # Of a Laplace distribution with that mean size.
        return {"probA": sizes[sizes <= _OUTLIER_DEVIATIONS * deviation].mean(keepdims=True)}
    return {"prob_density_marks": _density_marks(np.sort(model.scores(data, source)[:, 0]))}


def _density_marks(scores: Array) -> Array | None:
    """Half of the marks lie among the negative scores and half among the rest, at equal counts."""
    half = DENSITY_MARKS // 2
    outside, inside = np.split(scores, [np.searchsorted(scores, 0)])
    if min(len(outside), len(inside)) < half:
        warn(f"Fewer than {half} rows lie on one side, so the model has no probabilities.")
        return None
    below = outside[np.arange(half) * len(outside) // half]
    above = inside[np.arange(1, half + 1) * len(inside) // half - 1]
    edges = np.concatenate([below, [0], above])
    return np.asarray((edges[:-1] + edges[1:]) / 2)
