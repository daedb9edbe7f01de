"""The whole fit: learn a metric, predict the folds' test rows, and fit all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from riskbound._estimators.laplace.machine import Machine
from riskbound._estimators.laplace.parts import Part, deal
from riskbound._estimators.laplace.plan import predict_and_fit
from riskbound._estimators.path import Fold
from riskbound._estimators.ridge.costs import largest
from riskbound._functions.expansion import KernelExpansion
from riskbound._matrices.partitions import Partition
from riskbound._runtime.memory import keep_freed_memory
from riskbound._runtime.threads import parallel_map, use_threads
from riskbound._runtime.types import Array, Features
from riskbound._solvers.laplace.metric import MetricLearner, Settings, average
from riskbound._solvers.laplace.sample_fit import Hyperparameters
from riskbound._solvers.laplace.search import search
from riskbound._solvers.ridge.triangular import OutOfTime

# Of sparse features only the most varied are used, if they have this share of the variance.
_MOST_SPARSE_FEATURES, _LEAST_KEPT_VARIANCE = 512, 0.7
# A full matrix takes eigendecompositions, and a row of the projection for each feature.
_MOST_FULL_FEATURES = 256
# Shares of the work. The search takes about so many fits, and following its choice a few.
_ROUNDS_SHARE, _DESCENT_SHARE = 0.08, 0.2
_SEARCH_FITS, _FOLLOWING_FITS, _STEPS = 14, 3, 14
# The least and most rows that a round and a step of descent fit.
_ROUND_ROWS, _STEP_ROWS = (250, 2000), (200, 1200)
_LEARNING_ROWS, _HELD_ROWS = 8000, 2000


@dataclass(frozen=True)
class LaplaceFit:
    """`out_of_fold` is (rows, outputs), and NaN for rows that no fold tests.

    `candidates` pairs settings with their squared error or Brier score in the search on
    samples. `gap` is the relative duality gap of the final problem.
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


def default_work(n_rows: int, n_outputs: int) -> float:
    """About a third of the time that default gradient boosting takes on such a table."""
    return float(max(0.15, 4.8 * min(n_rows / 8000, (n_rows / 8000) ** 0.4) * n_outputs**0.12))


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

    Targets that are all 0 or 1 are taken as classes. No fold may split a group, and weights are
    positive. `work` is in the seconds that `Costs` counts.
    """
    n_rows, Y = len(Y), np.asarray(Y, dtype=np.float64).reshape(len(Y), -1)
    if not (parts := deal(folds, n_rows)) or (used := _used_features(X)) is None:
        return None
    weights = np.ones(n_rows) if weights is None else weights
    groups = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    work = default_work(*Y.shape) if work is None else work
    rank = np.random.default_rng(seed).permutation(n_rows)
    plain = Machine(Partition(X, Y, weights / weights.mean()), groups, rank, used)
    keep_freed_memory()
    with use_threads(None):
        losses, learnt, spent = _learn(plain, parts, work, seed)
        machines, final = [plain.at(one) for one in learnt], plain.at(average(learnt))
        try:
            out_of_fold, fit = predict_and_fit(parts, machines, final, work - spent)
        except OutOfTime:
            out_of_fold, fit = predict_and_fit(parts, machines, final, 0.0)
    best = min(losses, key=losses.__getitem__).describe()
    settings = {name: best[name] for name in ("metric", "rounds", "steps")}
    settings["alpha"] = fit.alpha * float(weights.mean())
    settings |= {"rows": fit.n_rows, "vectors": len(fit.function.vectors)}
    candidates = [(one.describe(), loss) for one, loss in losses.items()]
    return LaplaceFit(fit.function, out_of_fold, fit.gap, settings, candidates)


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


def _learn(
    plain: Machine, parts: list[Part], work: float, seed: int
) -> tuple[dict[Settings, float], list[Hyperparameters], float]:
    """The search's losses, what each part learns at the best settings, and the work taken."""
    data, cost, squash = plain.data, plain.costs.sample_fit, plain.projector
    Y = data.y.astype(bool) if plain.classes else data.y

    def squashed(rows: Array) -> Partition:
        return Partition(squash(data.X[rows]), Y[rows], data.weights[rows])

    # Parts join the search until it has held-out rows enough.
    tested = np.cumsum([len(part.test) for part in parts])
    searching = parts[: 1 + int(np.searchsorted(tested, _HELD_ROWS))]
    fits = _SEARCH_FITS * len(searching) + _FOLLOWING_FITS * (len(parts) - len(searching))
    steps, most = _STEPS * len(parts), max(len(part.train) for part in parts)
    round_rows = min(most, largest(cost, _ROUNDS_SHARE * work / fits, *_ROUND_ROWS))
    step_rows = min(most, largest(cost, _DESCENT_SHARE * work / steps, *_STEP_ROWS))

    samples = [plain.shuffled(part.train)[:_LEARNING_ROWS] for part in parts]
    learners = [
        MetricLearner(squashed(rows), plain.groups[rows], round_rows, step_rows, seed)
        for rows in samples
    ]
    held = [squashed(plain.shuffled(part.test)[:_HELD_ROWS]) for part in searching]
    splits = list(zip(learners, held, strict=False))
    losses = search(splits, _STEPS, full=data.X.shape[1] <= _MOST_FULL_FEATURES)
    best = min(losses, key=losses.__getitem__)
    learnt = parallel_map(lambda learner: learner.learn(best), learners)
    return losses, learnt, fits * cost(round_rows) + steps * cost(step_rows)
