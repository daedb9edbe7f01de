"""The whole fit: learn a metric, predict the folds' test rows without them, and fit all the rows.

A metric that has seen a row flatters that row's left-out output, and on a wide table by a lot. So
the folds are dealt into a few parts, and each part is predicted with a metric of its own, learnt
from rows that all its folds train on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskbound._estimators.laplace.costs import MOST_EXACT_ROWS, default_work, largest
from riskbound._estimators.laplace.machine import SQUASH, Fitted, Machine
from riskbound._estimators.path import Fold
from riskbound._functions.expansion import KernelExpansion
from riskbound._kernels.projection import Projector
from riskbound._matrices.partitions import Partition
from riskbound._runtime.memory import keep_freed_memory
from riskbound._runtime.threads import parallel_map, use_threads
from riskbound._runtime.types import Array, Features
from riskbound._solvers.laplace.metric import MetricLearner, average
from riskbound._solvers.laplace.sample_fit import Hyperparameters
from riskbound._solvers.laplace.search import search
from riskbound._solvers.ridge.triangular import OutOfTime

# Of sparse features only the most varied are used, if they have this share of the variance.
_MOST_SPARSE_FEATURES, _LEAST_KEPT_VARIANCE = 512, 0.7
# A full matrix takes an eigendecomposition, and a row of the projection for each feature.
_MOST_FULL_FEATURES = 256
# Shares of the work, and about how many fits the rounds take.
_ROUNDS_SHARE, _DESCENT_SHARE, _ROUND_FITS = 0.1, 0.2, 14
_ROUND_ROWS, _STEP_ROWS, _STEPS = (250, 2000), (200, 1200), 14
_LEARNING_ROWS, _HELD_ROWS = 8000, 2000
# Smaller tables have three parts, so that a metric is not learnt from too few rows.
_TWO_PARTS_FROM = 1500
# With this much noise the fit is smooth, and so many landmarks lose nothing.
_NOISY_ALPHA, _NOISY_LANDMARKS = 0.4, 1500


@dataclass(frozen=True)
class LaplaceFit:
    """`out_of_fold` is (rows, outputs), and NaN for rows that no fold tests.

    `candidates` pairs settings with their mean squared error, summed over the outputs, in the
    search on samples. `gap` is the relative duality gap of the final problem.
    """

    function: KernelExpansion
    out_of_fold: Array
    gap: float
    settings: dict[str, float | str]
    candidates: list[tuple[dict[str, float | str], float]]

    def output(self, index: int) -> "LaplaceFit":
        """The fit for one column of Y."""
        kept, whole = [index], self.function
        function = replace(whole, coef=whole.coef[kept], intercept=whole.intercept[kept])
        return replace(self, function=function, out_of_fold=self.out_of_fold[:, kept])


class _Part(NamedTuple):
    """Some folds, the rows that all of them train on, and their test rows one after another."""

    folds: list[Fold]
    train: Array
    test: Array


def fit_laplace(
    X: Features,
    Y: Array,
    weights: Array | None,
    folds: Sequence[Fold],
    groups: Array | None = None,
    *,
    seed: int = 0,
    work: float | None = None,
) -> LaplaceFit | None:
    """Fit standardised features to Y (rows, outputs), or return None if they do not suit.

    No fold may split a group, and weights are positive. `work` is in the seconds of `costs`.
    """
    n_rows, Y = len(Y), np.asarray(Y, dtype=np.float64).reshape(len(Y), -1)
    parts = _parts(folds, 2 if n_rows >= _TWO_PARTS_FROM else 3)
    if not parts or (used := _used_features(X)) is None:
        return None
    data = Partition(X, Y, np.ones(n_rows) if weights is None else weights / weights.mean())
    groups = np.arange(n_rows) if groups is None else groups
    work = default_work(*Y.shape) if work is None else work
    machine = Machine(data, groups, np.random.default_rng(seed).permutation(n_rows), used, 1.0)
    keep_freed_memory()
    with use_threads(None):
        learners, held, spent = _learners(machine, parts, work, seed)
        steps = _STEPS
        losses = search(
            list(zip(learners, held, strict=False)), steps, full=X.shape[1] <= _MOST_FULL_FEATURES
        )
        best = min(losses, key=losses.__getitem__)
        learnt = parallel_map(lambda learner: learner.learn(best), learners)
        del learners
        *machines, final = (_at(machine, one) for one in [*learnt, average(learnt)])
        exchangeable = len(folds) > 1 and all(_covers(fold, n_rows) for fold in folds)
        try:
            outputs, fitted = _solve(parts, machines, final, work - spent, exchangeable)
        except OutOfTime:
            outputs, fitted = _solve(parts, machines, final, 0.0, exchangeable=False)
    out_of_fold = np.full(Y.shape, np.nan)
    out_of_fold[np.concatenate([part.test for part in parts])] = np.vstack(outputs)
    settings = {name: best.describe()[name] for name in ("metric", "rounds", "steps")}
    settings |= {"alpha": fitted.alpha, "rows": fitted.n_rows}
    settings |= {"vectors": len(fitted.function.vectors)}
    candidates = [(one.describe(), loss) for one, loss in losses.items()]
    return LaplaceFit(fitted.function, out_of_fold, fitted.gap, settings, candidates)


def _parts(folds: Sequence[Fold], count: int) -> list[_Part]:
    """Runs of folds, the longest last. There are none if a fold has nothing to train on."""
    folds = [fold for fold in folds if len(fold.test)]
    if not folds or not all(len(fold.train) for fold in folds):
        return []
    runs = [folds[len(folds) * i // count : len(folds) * (i + 1) // count] for i in range(count)]
    parts = [
        _Part(
            run,
            reduce(np.intersect1d, [fold.train for fold in run]),
            np.concatenate([fold.test for fold in run]),
        )
        for run in runs
        if run
    ]
    return parts if all(len(part.train) for part in parts) else _parts(folds, len(folds))


def _covers(fold: Fold, n_rows: int) -> bool:
    """Folds that all train on every row they do not test cannot be going forward in time."""
    return len(fold.train) + len(fold.test) == n_rows


def _used_features(X: Features) -> Array | None:
    """1 for each feature to use, and 0 for the rest; None if no few of them describe the rows."""
    if sparse.issparse(X):
        spread = X.power(2).mean(axis=0) - X.mean(axis=0) ** 2
        kept = np.argsort(-spread, kind="stable")[:_MOST_SPARSE_FEATURES]
        if spread[kept].sum() < _LEAST_KEPT_VARIANCE * spread.sum():
            return None
        used = np.isin(np.arange(len(spread)), kept) & (spread > 0)
    else:
        used = X.min(axis=0) < X.max(axis=0)
    return used.astype(np.float64) if used.any() else None


def _learners(
    machine: Machine, parts: list[_Part], work: float, seed: int
) -> tuple[list[MetricLearner], list[Partition], float]:
    """A learner for each part, held-out rows for those that search, and the work they will take."""
    data, costs, squash = machine.data, machine.costs, Projector(machine.projection, SQUASH)

    Y = data.y.astype(bool) if np.isin(data.y, (0, 1)).all() else data.y

    def squashed(rows: Array) -> Partition:
        return Partition(squash(data.X[rows]), Y[rows], data.weights[rows])

    most = max(len(part.train) for part in parts)
    searching = parts[
        : 1 + int(np.searchsorted(np.cumsum([len(p.test) for p in parts]), _HELD_ROWS))
    ]
    fits = _ROUND_FITS * len(searching) + 2 * (len(parts) - len(searching))
    round_rows = min(most, largest(costs.sample_fit, _ROUNDS_SHARE * work / fits, *_ROUND_ROWS))
    steps = _STEPS * len(parts)
    step_rows = min(
        most * 3 // 5, largest(costs.sample_fit, _DESCENT_SHARE * work / steps, *_STEP_ROWS)
    )
    learners = []
    for part in parts:
        rows = machine.shuffled(part.train)[:_LEARNING_ROWS]
        learners.append(
            MetricLearner(squashed(rows), machine.groups[rows], round_rows, step_rows, seed)
        )
    held = [squashed(machine.shuffled(part.test)[:_HELD_ROWS]) for part in searching]
    return learners, held, fits * costs.sample_fit(round_rows) + steps * costs.sample_fit(step_rows)


def _at(machine: Machine, learnt: Hyperparameters) -> Machine:
    """The machine with a metric that was learnt on the features that it uses."""
    projection = np.zeros((len(machine.projection), *learnt.metric.shape[1:]))
    projection[machine.projection > 0] = learnt.metric
    return replace(machine, projection=projection, alpha=learnt.alpha)


def _solve(
    parts: list[_Part], machines: list[Machine], final: Machine, work: float, exchangeable: bool
) -> tuple[list[Array], Fitted]:
    """Each part's output from its machine, and the final fit."""
    costs, everything = final.costs, np.arange(len(final.data))
    n_rows, pairs = len(everything), list(zip(parts, machines, strict=True))
    if final.alpha >= _NOISY_ALPHA:
        work = min(work, 2 * costs.nystrom(n_rows, _NOISY_LANDMARKS))

    def leave_out(part: _Part, machine: Machine, work: float) -> Array:
        work_left = work - costs.factor(len(part.test))
        size = largest(costs.factor, work_left, 1, min(n_rows, MOST_EXACT_ROWS))
        if not exchangeable or size < min(n_rows, len(part.test) + len(part.train) // 2):
            folds = [Fold(part.train, part.test)] if exchangeable else part.folds
            return machine.predict_folds(folds, work)
        others = machine.shuffled(part.train)[: size - len(part.test)]
        return machine.leave_out(others, part.test)[0]

    apart = costs.exact(n_rows) + len(parts) * 1.15 * costs.factor(n_rows)
    last, machine = pairs[-1]
    shared = costs.exact(n_rows) + costs.factor(len(last.test))
    if exchangeable and 1.05 * shared <= work < apart and n_rows <= MOST_EXACT_ROWS:
        # One factor serves the last part and the final fit, which so takes that part's metric.
        share = (work - shared) / max(1, len(parts) - 1)
        outputs = [leave_out(*pair, share) for pair in pairs[:-1]]
        output, factorised = machine.leave_out(last.train, last.test)
        return [*outputs, output], factorised.fitted()
    final_work = costs.exact(n_rows) if costs.exact(n_rows) <= 0.75 * work else 0.65 * work
    outputs = [leave_out(*pair, (work - final_work) / len(parts)) for pair in pairs]
    return outputs, final.fit(everything, final_work)
