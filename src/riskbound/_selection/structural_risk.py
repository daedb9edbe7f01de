"""Structural risk minimisation: judge a classifier by its training margins, with no folds."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from riskbound._estimators.path import Fold
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.linear import LinearFunction
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.types import Array
from riskbound._selection.refits import last_step
from riskbound._selection.sample import Sample, is_pairwise
from riskbound.bounds._margins import normalised_margins, ramp_risk

# The value of `scoring` that asks for it.
MARGIN_BOUND = "margin_bound"
_FAILURE_PROBABILITY = 0.05
# A gain in training accuracy over the constant guess that counts as none.
_NO_BETTER = 0.01


def whole_sample(estimator: Any, sample: Sample) -> list[Fold]:
    """The one "fold", which trains and tests on every row that has weight."""
    if not hasattr(last_step(estimator), "distance"):
        raise InputError(
            f"scoring={MARGIN_BOUND!r} needs one of riskbound's linear or kernel classifiers; "
            f"got {estimator!r}."
        )
    if (n_classes := len(np.unique(sample.y))) != 2:
        raise InputError(f"scoring={MARGIN_BOUND!r} needs two classes; y has {n_classes}.")
    rows = np.arange(len(sample)) if sample.weights is None else np.flatnonzero(sample.weights)
    return [Fold(rows, rows)]


def negative_margin_bound(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Minus the margin bound on the model's own training rows, each of which counts once.

    The bound is not capped at 1, so that it still ranks models where it is vacuous.
    """
    while isinstance(model, Pipeline):
        X, model = (model[:-1].transform(X) if len(model) > 1 else X), model[-1]
    X = sparse.csr_array(X, dtype=np.float64) if sparse.issparse(X) else X
    scores, distances = model.decision_function(X), model.distance(X)
    farthest = np.abs(distances).argmax()
    margins = normalised_margins(
        scores=np.where(np.ravel(y) == model.classes_[1], scores, -scores),
        row_norms=np.sqrt(_kernel_diagonal(model, X)),
        coef_norm=scores[farthest] / distances[farthest] if distances[farthest] else 0.0,
        intercept=float(np.ravel(model.intercept_)[0]),
    )
    return -ramp_risk(margins, len(margins) ** -0.5, _FAILURE_PROBABILITY)


def warn_if_guessing(model: Any, sample: Sample) -> None:
    """On few rows a constant has the least bound, since it needs no capacity at all."""
    accuracy = np.mean(model.predict(sample.X) == np.ravel(sample.y))
    commonest = np.unique(sample.y, return_counts=True)[1].max() / len(sample)
    if accuracy <= commonest + _NO_BETTER:
        warn(
            "The model with the least margin bound is no better than always guessing the "
            "commonest class: there are too few rows for the bound to justify more. "
            "Choose by cross-validation instead."
        )


def _kernel_diagonal(model: Any, X: Any) -> Array:
    """Each row's squared norm in the model's feature space."""
    X = X if sparse.issparse(X) else np.asarray(X, dtype=np.float64)
    if is_pairwise(model):
        return np.asarray(X.diagonal())
    function, squares = model._function, np.asarray((X * X).sum(axis=1))
    if isinstance(function, LinearFunction):
        return squares
    if not isinstance(function, KernelExpansion) or not function.kernel.definite:
        raise InputError("The margin bound needs a linear, RBF, polynomial or precomputed kernel.")
    kernel = function.kernel
    if kernel.name == "poly":
        return np.asarray((kernel.gamma * squares + kernel.coef0) ** kernel.degree)
    return np.ones_like(squares) if kernel.name == "rbf" else squares
