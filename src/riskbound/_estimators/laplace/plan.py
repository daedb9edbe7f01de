"""Sharing a budget of work between the parts' predictions and the final fit."""

import numpy as np

from riskbound._estimators.laplace.machine import ExactProblem, Machine
from riskbound._estimators.laplace.parts import Part
from riskbound._estimators.ridge.costs import MOST_EXACT_ROWS
from riskbound._estimators.ridge.landmarks import KernelFit
from riskbound._runtime.types import Array

_FINAL_SHARE = 0.65
# With this much noise the fit is smooth, and this many times sqrt(rows) landmarks lose nothing.
_NOISY_ALPHA, _NOISY_LANDMARKS = 0.4, 18
# Classes with this little noise lose little without their easiest rows, if this share is kept.
_CLEAN_ALPHA, _HARD_SHARE = 0.01, 0.6


def predict_and_fit(
    parts: list[Part], machines: list[Machine], final: Machine, work: float
) -> tuple[Array, KernelFit]:
    """Each part's output from its machine, as (rows, outputs) with NaN elsewhere, and the fit."""
    costs, Y = final.costs, final.data.y
    n_rows, output = len(Y), np.full(Y.shape, np.nan)
    if final.alpha >= _NOISY_ALPHA:
        enough = costs.nystrom(n_rows, int(_NOISY_LANDMARKS * n_rows**0.5))
        work = min(work, enough / _FINAL_SHARE)

    def predict(count: int, work: float) -> None:
        for part, machine in zip(parts[:count], machines, strict=False):
            output[part.test] = machine.predict(part, work / count)

    last, exact = parts[-1], costs.exact(n_rows) if n_rows <= MOST_EXACT_ROWS else np.inf
    shared = exact + costs.factor(len(last.test))
    apart = exact + sum(costs.factor(n_rows) + costs.factor(len(part.test)) for part in parts)
    if last.exchangeable and 1.05 * shared <= work < apart and final.exact_rows(0) < n_rows:
        # One factor serves the last part and the final fit, which so takes that part's metric.
        predict(len(parts) - 1, work - shared)
        output[last.test], problem = machines[-1].leave_out(last.train, last.test)
        return output, problem.fit()

    final_work = 1.001 * exact if exact <= 0.75 * work else _FINAL_SHARE * work
    predict(len(parts), work - final_work)
    size = final.exact_rows(final_work)
    if final.classes and final.alpha <= _CLEAN_ALPHA and _HARD_SHARE * n_rows <= size < n_rows:
        # Rows that were not tested sort last, with the hardest.
        hardest = np.argsort(np.square(Y - output).sum(axis=1), kind="stable")[-size:]
        return output, ExactProblem(final, hardest).fit()
    return output, final.fit(np.arange(n_rows), final_work)
