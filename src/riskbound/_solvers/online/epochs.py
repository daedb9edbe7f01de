"""Passes of stochastic gradient descent, and the rules that end them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._solvers.online.sgd import EpochData, EpochStats, SGDState, UpdateRule
from riskbound._solvers.solution import Reason, Stop

# The adaptive schedule, as scikit-learn defines it: at each plateau the rate is divided by the
# first number, until it is below the second.
_RATE_CUT = 5.0
_LEAST_RATE = 1e-6

#: Called after each epoch, to say whether training should stop.
EpochCallback: TypeAlias = Callable[[SGDState, EpochStats, UpdateRule], bool]
Measure: TypeAlias = Callable[[SGDState, EpochStats, UpdateRule], float]


class StopOnPlateau:
    """Stops after `patience` epochs in a row that fail to lower a measure by `tol`."""

    def __init__(self, measure: Measure, tol: float, patience: int) -> None:
        self._measure, self._tol, self._patience = measure, tol, patience
        self._lowest, self._idle = math.inf, 0

    def __call__(self, learner: SGDState, epoch: EpochStats, rule: UpdateRule) -> bool:
        value = self._measure(learner, epoch, rule)
        self._idle = (self._idle % self._patience) + 1 if value > self._lowest - self._tol else 0
        self._lowest = min(self._lowest, value)
        return self._idle == self._patience


class StopOnSeparation:
    """Done at an epoch without mistakes, or when the mistakes show that none is in reach.

    Each update adds a multiple of y x to w, so a plane with margin g makes w advance by at least g
    times the sum of those multiples. Training gives up once that rules out `least_margin`, and
    the count of mistakes has not fallen for `patience` epochs.
    """

    def __init__(self, start: Array, least_margin: float, patience: int) -> None:
        self._start, self._least_margin, self._total_step = start.copy(), least_margin, 0.0
        self._mistakes = StopOnPlateau(lambda _, epoch, __: epoch.updates, 0.5, patience)

    def __call__(self, learner: SGDState, epoch: EpochStats, rule: UpdateRule) -> bool:
        self._total_step += epoch.total_step
        if not epoch.updates:
            return True
        if not self._mistakes(learner, epoch, rule):
            return False
        advance = math.sqrt(learner.square_length(learner.weights - self._start))
        return advance < self._least_margin * self._total_step


def mean_objective(total_weight: float) -> Measure:
    """A measure for `StopOnPlateau`: an epoch's mean loss, plus the penalty at its end."""

    def measure(learner: SGDState, epoch: EpochStats, rule: UpdateRule) -> float:
        w = learner.weights[:-1]
        lasso = rule.l1 * np.abs(w).sum() if rule.l1 else 0.0
        return float(epoch.loss / total_weight + rule.l2 * (w @ w) / 2 + lasso)

    return measure


@dataclass(frozen=True)
class TrainingPlan:
    """The settings of a run of epochs. Without a `seed` the rows keep their order."""

    rule: UpdateRule
    max_epochs: int
    adaptive: bool
    seed: tuple[int, ...] | None


@dataclass(frozen=True)
class TrainingResult:
    """The counts and the stopping reason of a run. `last` is None if no epoch finished."""

    epochs: int
    updates: int
    last: EpochStats | None
    reason: Reason
    from_zero: bool


def train(
    learner: SGDState, rows: EpochData, plan: TrainingPlan, callback: EpochCallback | None
) -> TrainingResult:
    """Run epochs over the rows that have weight, until the callback or a budget stops them."""
    order, rule, stop = np.flatnonzero(rows.weights), plan.rule, Stop(max_iter=plan.max_epochs)
    random = None if plan.seed is None else np.random.default_rng(plan.seed)
    epochs, updates, last, reason = 0, 0, None, None
    from_zero = not learner.weights.any()
    while reason is None:
        if random is not None:
            random.shuffle(order)
        if (epoch := learner.epoch(rows, order, rule)) is None:
            return TrainingResult(epochs, updates, last, Reason.TIME_LIMIT, from_zero)
        epochs, updates, last = epochs + 1, updates + epoch.updates, epoch
        with np.errstate(over="ignore", invalid="ignore"):
            size = learner.weights @ learner.weights
        if not math.isfinite(epoch.loss + size):
            raise InputError(
                f"The descent diverged in epoch {epochs}: its numbers overflowed. Standardise "
                "the columns and the target, or take shorter steps with a lower eta0."
            )
        done = callback is not None and callback(learner, epoch, rule)
        if done and plan.adaptive and rule.rate > _LEAST_RATE:
            rule, done = rule._replace(rate=rule.rate / _RATE_CUT), False
        reason = Reason.CONVERGED if done else stop.exhausted(epochs)
    return TrainingResult(epochs, updates, last, reason, from_zero)
