"""Carrying a kernel ridge fit from a sample to all the rows, by a Nyström solve."""

from dataclasses import replace
from functools import partial

import numpy as np

from riskbound._estimators.ridge.landmarks import TOL, fit_on_landmarks
from riskbound._functions.expansion import KernelExpansion
from riskbound._matrices.partitions import Partition, Partitions
from riskbound._runtime.cluster import current_client
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.triangular import OutOfTime
from riskbound._workflow.families.family import Candidate, Fitted
from riskbound._workflow.families.partitioned import placed
from riskbound._workflow.families.transform import TargetTransform
from riskbound._workflow.sources.source import Source

# The solve takes its steps in float32, which cannot resolve a smaller penalty.
_LEAST_ALPHA = 1e-3
# A solve that is cut off at a larger gap may be worse than the fit on the sample.
_USEFUL_GAP = 0.5


def on_landmarks(source: Source, candidate: Candidate, like: Fitted, work: float) -> Fitted:
    """`like` is the fit on a sample, kept if the solve is cut off. `work` is in core seconds."""
    assert isinstance(like.function, KernelExpansion)
    data = source.prepared.training
    rows: Partition | Partitions = Partition(data.X, data.y, data.weights)
    if len(data) < len(source) or current_client() is not None:
        rows = placed(source.rows.partitions, source.rows.stats)
    targets = partial(_targets, candidate.transform, data.n_classes)
    alpha = max(candidate.params["alpha"], _LEAST_ALPHA)
    kept = replace(like, notes=[f"The {candidate.title} was fitted on {like.rows:,} of the rows."])
    try:
        fit = fit_on_landmarks(
            rows, len(source), like.function, data.X, alpha, work, targets=targets
        )
    except OutOfTime:
        return kept
    if not fit.gap < _USEFUL_GAP:
        return kept
    note = (
        f"The exact kernel would be too slow or too large on {len(source):,} rows, so it is "
        f"confined to {len(fit.function.coef[0]):,} landmarks. The duality gap refers to this "
        "approximation. The certificate is for the model as saved."
    )
    return replace(
        like,
        function=fit.function,
        rows=len(source),
        gap=fit.gap,
        converged=fit.gap <= TOL,
        notes=[note],
        params=candidate.params | {"alpha": alpha},
    )


def indicators(y: Array, n_classes: int) -> Array:
    """A column of 0 and 1 for each class, or just for the second of two; a quantity as it is."""
    if not n_classes:
        return y[:, None]
    return (y[:, None] == np.arange(n_classes == 2, n_classes)).astype(np.float64)


def _targets(transform: TargetTransform, n_classes: int, y: Array) -> Array:
    return indicators(y if n_classes else transform.targets(y), n_classes)
