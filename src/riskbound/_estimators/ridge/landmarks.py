"""Carrying a kernel ridge fit from a sample to all the rows, in memory or in partitions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riskbound._estimators.ridge.costs import Costs
from riskbound._functions.expansion import KernelExpansion
from riskbound._matrices.partitions import Partition, Partitions
from riskbound._runtime.memory import keep_freed_memory
from riskbound._runtime.threads import use_threads
from riskbound._runtime.types import Features
from riskbound._solvers.ridge.nystrom import Targets, as_columns, fit_nystrom
from riskbound._solvers.ridge.triangular import OutOfTime
from riskbound._solvers.solution import Reason, Stop

TOL = 1e-4
FEWEST_LANDMARKS = 200
# A solve is cut off after this many times the passes that were expected. Few landmarks make a
# poor preconditioner, but cheap passes, so it may always read this many kernel values.
_PATIENCE, _CHEAP_VALUES = 4, 10**9


class KernelFit(NamedTuple):
    """`gap` is relative, and `n_rows` the number of rows that were fitted."""

    function: KernelExpansion
    gap: float
    alpha: float
    n_rows: int


def fit_on_landmarks(
    rows: Partition | Partitions,
    n_rows: int,
    like: KernelExpansion,
    candidates: Features,
    alpha: float,
    work: float,
    *,
    targets: Targets = as_columns,
    tol: float = TOL,
) -> KernelFit:
    """Kernel ridge on all the rows, with the kernel, projection and intercept of `like`.

    The landmarks are the first `candidates`, as many as `work` affords, so these should be a random
    sample of the rows in random order. Raises OutOfTime if the time limit leaves no useful fit.
    """
    project = like.projector
    stored = candidates.size // candidates.shape[0]
    costs = Costs(project.width if project else stored, len(like.intercept), alpha)
    chosen = candidates[: max(FEWEST_LANDMARKS, costs.landmarks(n_rows, work))]
    coef = np.zeros((len(like.intercept), chosen.shape[0]))
    basis = replace(like, vectors=project(chosen) if project else chosen, coef=coef)
    most_passes = max(_PATIENCE * costs.passes, min(300, _CHEAP_VALUES // (n_rows * coef.shape[1])))
    stop = Stop(tol, most_passes)
    others = candidates[coef.shape[1] :][: costs.sample(n_rows, coef.shape[1])]
    sample = others if others.shape[0] else None
    keep_freed_memory()
    with use_threads(None):
        function, fit = fit_nystrom(rows, basis, alpha, stop, targets, sample)
    ends = fit.solutions(tol)
    if ends[0].reason is Reason.TIME_LIMIT and ends[0].iterations < costs.passes / 2:
        raise OutOfTime
    return KernelFit(function, max(end.gap for end in ends), alpha, n_rows)
