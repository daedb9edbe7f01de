"""The training-set bounds of the theory, for the report to show beside the certificate."""

import numpy as np

from riskbound import bounds
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.function import Function
from riskbound._functions.linear import LinearFunction
from riskbound._functions.stumps import StumpSum
from riskbound._runtime.types import Array
from riskbound._workflow.model.record import TheoreticalBound
from riskbound._workflow.sources.training import Dataset

# The bounds need every training row scored, which for a kernel is a fit's worth of work.
_MOST_KERNEL_ENTRIES = 3e8
_ON_TRUST = "It takes the encoding as fixed in advance, so it explains rather than certifies."


def theoretical_bounds(
    function: Function, training: Dataset, confidence: float
) -> list[TheoreticalBound]:
    """Bounds on a binary classifier's error from its training margins; none for other models."""
    n_rows, width = training.X.shape
    if training.n_classes != 2 or not isinstance(
        function, LinearFunction | KernelExpansion | StumpSum
    ):
        return []
    # A projection was learnt from the very rows, which the bounds do not allow for.
    if isinstance(function, KernelExpansion) and (
        function.projection is not None or n_rows * function.coef.size > _MOST_KERNEL_ENTRIES
    ):
        return []
    signed = (2 * training.y - 1) * function.scores(training.X)[:, 0]
    found: list[TheoreticalBound] = []

    def add(name: str, value: float, note: str) -> None:
        found.append({"name": name, "value": value, "note": f"{note} {_ON_TRUST}"})

    if isinstance(function, StumpSum):
        votes = np.maximum(np.abs(function.below), np.abs(function.above)).sum()
        complexity = bounds.finite_class_complexity(hypotheses=2 * n_rows * width, rows=n_rows)
        value = bounds.boosting_margin_bound(
            margins=np.clip(signed / (votes or 1), -1, 1),
            complexity=complexity,
            confidence=confidence,
        )
        add("Boosting margin bound", value, "It does not grow with the number of rounds.")
        return found

    margins = _normalised(function, training, signed)
    value = bounds.margin_bound(margins=margins, confidence=confidence)
    add(
        "Margin bound (Rademacher)", value, "A small norm of w tightens it, whatever the dimension."
    )
    value = bounds.pac_bayes_bound(margins=margins, confidence=confidence)
    add("PAC-Bayes bound", value, "It rewards a boundary that noise in w would barely change.")
    if isinstance(function, LinearFunction) and width < n_rows:
        error = float(np.mean(signed <= 0))
        value = bounds.vc_bound(
            error=error, rows=n_rows, dimension=width + 1, confidence=confidence
        )
        add("VC bound", value, "It counts features and ignores the margin.")
    return found


def _normalised(
    function: LinearFunction | KernelExpansion, training: Dataset, signed: Array
) -> Array:
    intercept = float(function.intercept[0])
    if isinstance(function, LinearFunction):
        X = training.X
        squares = np.einsum("ij,ij->i", X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=1)
        squared_norm = float(function.coef[0] @ function.coef[0])
    else:
        squares = np.ones(len(training))  # The RBF kernel maps every row to the unit sphere.
        squared_norm = float(
            function.coef[0] @ (function.scores(function.vectors)[:, 0] - intercept)
        )
    return bounds.normalised_margins(
        scores=signed,
        row_norms=np.sqrt(squares),
        coef_norm=max(squared_norm, 0) ** 0.5,
        intercept=intercept,
    )
