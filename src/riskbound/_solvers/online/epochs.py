"""Passes of stochastic gradient descent, and the rules that end them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._solvers.online.sgd import Epoch, Learner, Rows, Rule
from riskbound._solvers.solution import Reason, Stop

# The adaptive schedule, as scikit-learn defines it: at each plateau the rate is divided by the
# first number, until it is below the second.
_RATE_CUT = 5.0
_LEAST_RATE = 1e-6


class Watch(ABC):
    """Looks at each epoch in turn."""

    @abstractmethod
    def is_done(self, learner: Learner, epoch: Epoch, rule: Rule) -> bool: ...


class Plateau(Watch):
    """Done when `patience` epochs running fail to bring a measure `tol` below its lowest."""

    def __init__(
        self, measure: Callable[[Learner, Epoch, Rule], float], tol: float, patience: int
    ) -> None:
        self._measure, self._tol, self._patience = measure, tol, patience
        self._lowest, self._idle = math.inf, 0

    def is_done(self, learner: Learner, epoch: Epoch, rule: Rule) -> bool:
        value = self._measure(learner, epoch, rule)
        self._idle = (self._idle % self._patience) + 1 if value > self._lowest - self._tol else 0
        self._lowest = min(self._lowest, value)
        return self._idle == self._patience


class Separation(Watch):
    """Done at an epoch without mistakes, or when the mistakes show that none is in reach.

    Each update adds a multiple of y x to w, so a plane with margin g makes w advance by at least g
    times the sum of those multiples. The watch gives up once that rules out `least_margin`, and
    the count of mistakes has not fallen for `patience` epochs.
    """

    def __init__(self, start: Array, least_margin: float, patience: int) -> None:
        self._start, self._least_margin, self._travel = start.copy(), least_margin, 0.0
        self._mistakes = Plateau(lambda _, epoch, __: epoch.updates, 0.5, patience)

    def is_done(self, learner: Learner, epoch: Epoch, rule: Rule) -> bool:
        self._travel += epoch.travel
        if not epoch.updates:
            return True
        if not self._mistakes.is_done(learner, epoch, rule):
            return False
        advance = math.sqrt(learner.square_length(learner.weights - self._start))
        return advance < self._least_margin * self._travel


def objective(total_weight: float) -> Callable[[Learner, Epoch, Rule], float]:
    """The measure: an epoch's mean loss, plus the penalty at its end."""

    def measure(learner: Learner, epoch: Epoch, rule: Rule) -> float:
        w = learner.weights[:-1]
        lasso = rule.l1 * np.abs(w).sum() if rule.l1 else 0.0
        return float(epoch.loss / total_weight + rule.l2 * (w @ w) / 2 + lasso)

    return measure


@dataclass(frozen=True)
class Plan:
    """How to train. Without a `seed` the rows keep their order."""

    rule: Rule
    max_epochs: int
    adaptive: bool
    seed: tuple[int, ...] | None


@dataclass(frozen=True)
class Course:
    """How training went. `last` is None if time ran out within the first epoch."""

    epochs: int
    updates: int
    last: Epoch | None
    reason: Reason
    from_zero: bool


def train(learner: Learner, rows: Rows, plan: Plan, watch: Watch | None) -> Course:
    """Pass over the rows that have weight until the watch is done or a budget runs out."""
    order, rule, stop = np.flatnonzero(rows.weights), plan.rule, Stop(max_iter=plan.max_epochs)
    random = None if plan.seed is None else np.random.default_rng(plan.seed)
    epochs, updates, last, reason = 0, 0, None, None
    from_zero = not learner.weights.any()
    while reason is None:
        if random is not None:
            random.shuffle(order)
        if (epoch := learner.epoch(rows, order, rule)) is None:
            return Course(epochs, updates, last, Reason.TIME_LIMIT, from_zero)
        epochs, updates, last = epochs + 1, updates + epoch.updates, epoch
        with np.errstate(over="ignore", invalid="ignore"):
            size = learner.weights @ learner.weights
        if not math.isfinite(epoch.loss + size):
            raise InputError(
                f"The descent diverged in epoch {epochs}: its numbers overflowed. Standardise "
                "the columns and the target, or take shorter steps with a lower eta0."
            )
        done = watch is not None and watch.is_done(learner, epoch, rule)
        if done and plan.adaptive and rule.rate > _LEAST_RATE:
            rule, done = rule._replace(rate=rule.rate / _RATE_CUT), False
        reason = Reason.CONVERGED if done else stop.exhausted(epochs)
    return Course(epochs, updates, last, reason, from_zero)
