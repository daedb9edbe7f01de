"""Boosting several kinds of tree on several folds, in step, and weighting the kinds."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.trees.binning import Column
from riskbound._solvers.trees.boosting import TreeBooster
from riskbound._solvers.trees.plan import Plan
from riskbound._solvers.trees.shard import Criterion, Shard

# The average of the folds' models overfits later than each of them does. So a kind goes on until
# it has this many times the rounds of its least loss, and keeps them all.
_OVERRUN = 1.4
_LEAST_OVERRUN = 20
# Rounds between looks at the loss: this share of those so far, within these limits.
_LOOK_SHARE, _LEAST_STRIDE, _MOST_STRIDE = 0.1, 5, 50
# A kind stops if it would still have this multiple of another's loss after twice its rounds.
_FAR_BEHIND = 1.1
_LEAST_ROUNDS_TO_JUDGE = 100
# Weights are in these ratios. The most even are kept unless others gain this many standard errors.
_RATIOS = (0, 1, 3)
_CLEAR_GAIN = 0.5
# Unbounded losses are clipped at this quantile, so that a few wild rows do not choose the weights.
_CLIPPED_ABOVE = 0.99


class FoldFit(NamedTuple):
    """The trees on one fold, with the rows that they score and the constant that they add to."""

    booster: TreeBooster
    shard: Shard
    columns: Sequence[Column]
    start: Array


class Kind:
    """One plan on every fold. `losses` has the folds' pooled loss after some numbers of rounds."""

    def __init__(self, plan: Plan, fits: Sequence[FoldFit]) -> None:
        self.plan, self.fits = plan, fits
        self.losses: dict[int, float] = {}

    @property
    def rounds(self) -> int:
        return max(len(fit.booster.trees) for fit in self.fits)

    @property
    def best_rounds(self) -> int:
        """Where the loss was least. Without test rows, that is taken to be the latest."""
        return min(self.losses, key=self.losses.__getitem__, default=self.rounds)

    @property
    def next_look(self) -> int:
        stride = min(max(int(_LOOK_SHARE * self.rounds), _LEAST_STRIDE), _MOST_STRIDE)
        return min(self.rounds + stride, self.plan.rounds)

    def goes_on(self, least_loss: float) -> bool:
        """Whether more rounds are worth their work, given the least loss of any kind."""
        rounds, best = self.rounds, self.best_rounds
        if self.losses and rounds >= _LEAST_ROUNDS_TO_JUDGE:
            now = self.losses[best]
            halfway = np.interp(rounds / 2, list(self.losses), list(self.losses.values()))
            if now * now > _FAR_BEHIND * least_loss * halfway:
                return False
        return rounds < min(max(_OVERRUN * best, best + _LEAST_OVERRUN), self.plan.rounds)

    def out_of_fold(self) -> Array:
        """(outputs, rows): the mean over the folds that test a row, or NaN if none does."""
        total = np.zeros_like(self.fits[0].shard.scores)
        count = np.zeros(total.shape[1])
        for fit in self.fits:
            rows = fit.shard.validation[0]
            total[:, rows] += fit.shard.scores[:, rows]
            count[rows] += 1
        return np.asarray(total / np.where(count, count, np.nan))


def boost_in_step(kinds: Sequence[Kind], criterion: Criterion) -> None:
    """Add rounds until every kind has stopped. A time limit leaves each fit at least one tree."""

    def run(task: tuple[TreeBooster, int]) -> float:
        booster, rounds = task
        while len(booster.trees) < rounds and not (booster.trees and out_of_time()):
            booster.add_round()
        return booster.rows.validation_loss(criterion)

    tested = any(fit.booster.stats.validation_weight for fit in kinds[0].fits)
    least_loss = math.inf
    while kinds:
        tasks = [(fit.booster, kind.next_look) for kind in kinds for fit in kind.fits]
        losses = np.reshape(parallel_map(run, tasks), (len(kinds), -1)).sum(axis=1).tolist()
        if out_of_time():
            return
        for kind, loss in zip(kinds if tested else (), losses, strict=False):
            kind.losses[kind.rounds], least_loss = loss, min(least_loss, loss)
        kinds = [kind for kind in kinds if kind.goes_on(least_loss)]


def kind_weights(
    scores: Array, targets: Array, weights: Array, criterion: Criterion, *, bounded: bool
) -> Array:
    """Weights that add up to 1, for the kinds' out-of-fold scores, (kinds, outputs, rows)."""
    ratios = np.array([one for one in product(_RATIOS, repeat=len(scores)) if 1 in one])
    options = ratios / ratios.sum(axis=1, keepdims=True)
    options = options[np.argsort(np.sum(options**2, axis=1), kind="stable")]
    tested = ~np.isnan(scores[0, 0])
    scores = scores[:, :, tested] if scores.shape[1] > 1 else scores[:, 0, tested]
    targets, weights = targets[tested], weights[tested]
    if not weights.any():
        return np.asarray(options[0])
    losses = np.array([criterion(np.tensordot(one, scores, 1), targets) for one in options])
    if not bounded:
        losses = losses.clip(max=np.quantile(losses[0, weights > 0], _CLIPPED_ABOVE))
    excess = weights * (losses - losses[np.argmin(losses @ weights)])
    standard_errors = excess.std(axis=1) / math.sqrt(len(weights))
    return np.asarray(options[np.argmax(excess.mean(axis=1) <= _CLEAR_GAIN * standard_errors)])
