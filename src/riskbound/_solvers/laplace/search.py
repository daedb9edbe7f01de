"""Choosing the rounds of metric learning, the penalty and the bandwidth on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from riskbound._matrices.partitions import Partition
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import parallel_map
from riskbound._solvers.laplace.metric import LEAST_ALPHA, MetricLearner, Settings

FIRST = Settings(alpha=0.05, gamma=0.5)
_ALPHA_STEP, _ALPHAS = 4.0, (LEAST_ALPHA, 1e3)
_GAMMA_STEP, _GAMMAS = 3.0, (0.5, 14.0)
_MOST_ROUNDS = 4
# A step is followed by another only if it took this share off the loss.
_WORTH_MORE = 0.003


def search(
    splits: Sequence[tuple[MetricLearner, Partition]], steps: int, *, full: bool
) -> dict[Settings, float]:
    """The mean squared error of each candidate tried, summed over outputs, on the held-out rows.

    Each learner comes with rows that it has not seen. `steps` are those of the descent that ends
    the search, and `full` allows a full matrix.
    """
    losses: dict[Settings, float] = {}
    total_weight = sum(held.weights.sum() for _, held in splits)

    def loss(settings: Settings) -> float:
        if settings not in losses:
            if losses and out_of_time():
                return np.inf
            errors = parallel_map(lambda split: split[0].error(settings, split[1]), splits)
            losses[settings] = float(sum(errors) / total_weight)
        return losses[settings]

    def descend(best: Settings, step: Callable[[Settings], Settings | None]) -> Settings:
        while (candidate := step(best)) is not None and loss(best) > loss(candidate):
            best, gain = candidate, 1 - loss(candidate) / loss(best)
            if gain < _WORTH_MORE:
                break
        return best

    def tune_alpha(start: Settings) -> Settings:
        best = descend(start, lambda one: _scaled(one, _ALPHA_STEP, 1))
        return (
            descend(start, lambda one: _scaled(one, 1 / _ALPHA_STEP, 1)) if best is start else best
        )

    def learn(start: Settings, *, full: bool) -> Settings:
        last = start.rounds + _MOST_ROUNDS
        return descend(start, lambda one: one.next_round(full=full) if one.rounds < last else None)

    plain = tune_alpha(FIRST)
    best = learn(plain, full=False)
    if full:
        best = min(best, learn(plain, full=True), key=loss)
    best = descend(best, lambda one: _scaled(one, _GAMMA_STEP, _GAMMA_STEP))
    loss(replace(best, steps=steps, mixed=full))
    return losses


def _scaled(settings: Settings, alpha: float, gamma: float) -> Settings | None:
    """The settings with these factors applied, or None past their limits."""
    alpha, gamma = settings.alpha * alpha, settings.gamma * gamma
    allowed = _ALPHAS[0] <= alpha <= _ALPHAS[1] and _GAMMAS[0] <= gamma <= _GAMMAS[1]
    return replace(settings, alpha=alpha, gamma=gamma) if allowed else None
