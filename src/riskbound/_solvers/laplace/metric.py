"""Learning M in the kernel exp(-|(x - z) M|), in two stages.

First come rounds of a recursive feature machine (Radhakrishnan, Beaglehole, Pandit and Belkin):
fit, take the mean outer product of the fit's gradients, and let M be a power of it. Then
M and the penalty descend the error on held-out rows, with a new split at each step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from riskbound._kernels.projection import Projector
from riskbound._matrices.partitions import Partition
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array
from riskbound._solvers.laplace.sample_fit import Hyperparameters, SampleFit

# Below this, float32 cannot factorise the kernel matrix of some thousands of close rows.
LEAST_ALPHA = 5e-4
# Of the gradients' outer product. A full matrix has more noise to damp.
_DIAGONAL_POWER, _FULL_POWER = 0.5, 0.35
# The weakest directions are dropped while they hold this share of M's squares between them.
_NEGLIGIBLE = 1e-6
_MEDIAN_ROWS = 150
# Of the descent, in logs. A gradient well below the floor is noise, and moves its scale little.
_STEP, _MOMENTUM, _GRADIENT_FLOOR = 0.4, 0.5, 0.002
# A step fits at most this share of the rows, and scores up to 1.5 times as many.
_FITTED_SHARE, _HELD_PER_FITTED = 0.6, 1.5


@dataclass(frozen=True)
class Settings:
    """How to reach a metric and a penalty from any rows.

    The metric comes from the gradients of the fit at `parent`, or else is the plain one. It is
    scaled so that the median distance is `gamma`, and then takes `steps` steps of descent, which
    may make it full if they are `mixed`.
    """

    alpha: float
    gamma: float
    parent: "Settings | None" = None
    full: bool = False
    steps: int = 0
    mixed: bool = False

    @property
    def rounds(self) -> int:
        return 0 if self.parent is None else 1 + self.parent.rounds

    def next_round(self, *, full: bool) -> "Settings":
        return replace(self, parent=self, full=full)

    def describe(self) -> dict[str, float | str]:
        metric = (
            "full"
            if self.full or self.mixed
            else "diagonal"
            if self.parent or self.steps
            else "plain"
        )
        counts = {"rounds": self.rounds, "steps": self.steps}
        return {"metric": metric, **counts, "alpha": self.alpha, "gamma": self.gamma}


class MetricLearner:
    """Learns from `rows` alone. They are dense, squashed and shuffled; `groups` numbers them.

    A round fits the first `round_rows` of them, and a step of descent `step_rows`.
    """

    def __init__(
        self, rows: Partition, groups: Array, round_rows: int, step_rows: int, seed: int
    ) -> None:
        self._rows, self._sample = rows, rows.take(slice(round_rows))
        self._groups = np.unique(groups, return_inverse=True)[1]
        self._step_rows, self._seed = min(step_rows, int(_FITTED_SHARE * len(rows))), seed
        self._shapes: dict[tuple[Settings | None, bool], Array] = {}
        self._gradients: dict[Settings, Array] = {}
        self._descended: dict[Settings, Hyperparameters] = {}
        self._latest: tuple[Settings, SampleFit] | None = None

    def learn(self, settings: Settings) -> Hyperparameters:
        start = Hyperparameters(settings.gamma * self._shape(settings), settings.alpha)
        if settings.steps and settings not in self._descended:
            if settings.mixed and start.metric.ndim == 1:
                start = start._replace(metric=np.diag(start.metric)[:, start.metric > 0])
            self._descended[settings] = self._descend(start, settings.steps)
        return self._descended.get(settings, start)

    def error(self, settings: Settings, held: Partition) -> float:
        """The weighted sum of squared errors on other rows."""
        chosen, self._latest = self.learn(settings), None
        self._latest = settings, SampleFit(self._sample, held, chosen)
        return self._latest[1].error

    def _shape(self, settings: Settings) -> Array:
        """The metric, at the scale where unequal rows are a median distance of 1 apart."""
        key = settings.parent, settings.full
        if key not in self._shapes:
            metric = np.ones(self._rows.X.shape[1])
            if settings.parent and (gradients := self._gradients_at(settings.parent)).any():
                if settings.full:
                    metric = _power(gradients.T @ gradients, _FULL_POWER)
                else:
                    metric = _power(np.square(gradients).sum(axis=0), _DIAGONAL_POWER)
            distances = pdist(Projector(metric, None)(self._rows.X[:_MEDIAN_ROWS]))
            distances = distances[distances > 1e-6 * distances.max(initial=0)]
            self._shapes[key] = metric / (np.median(distances) if len(distances) else 1.0)
        return self._shapes[key]

    def _gradients_at(self, settings: Settings) -> Array:
        if settings not in self._gradients:
            if self._latest is None or self._latest[0] != settings:
                self.error(settings, self._rows.take(slice(0)))
            assert self._latest is not None
            self._gradients[settings] = self._latest[1].input_gradients()
        return self._gradients[settings]

    def _descend(self, start: Hyperparameters, steps: int) -> Hyperparameters:
        """Multiply the features' scales, alpha and a full M. The last third are averaged."""
        random, path = np.random.default_rng(self._seed), [start]
        scales, penalty, mixing = _Stepper(np.abs), _Stepper(np.abs), _Stepper(_spectral_norm)
        for _ in range(steps):
            train, held = self._split(random)
            if out_of_time():
                break
            if not (len(train) and len(held)):
                continue
            metric, alpha = path[-1]
            in_metric, in_alpha = SampleFit(train, held, path[-1]).error_gradient()
            factors = np.exp(scales.step((metric * in_metric).reshape(len(metric), -1).sum(axis=1)))
            if metric.ndim > 1:
                turn = mixing.step(metric.T @ in_metric)
                metric = metric + metric @ (turn + turn @ turn / 2)
            alpha *= float(np.exp(penalty.step(np.array(in_alpha))))
            path.append(Hyperparameters((metric.T * factors).T, max(LEAST_ALPHA, alpha)))
        metrics, alphas = zip(*path[2 * len(path) // 3 :], strict=True)
        return Hyperparameters(np.mean(metrics, axis=0), float(np.mean(alphas)))

    def _split(self, random: np.random.Generator) -> tuple[Partition, Partition]:
        """Rows to fit and rows to score, at random, with no group on both sides."""
        keys = random.random(len(self._groups))[self._groups]
        order = np.argsort(keys, kind="stable")
        fitted = order[: self._step_rows]
        others = order[keys[order] > keys[fitted].max(initial=0)]
        held = random.permutation(others)[: int(_HELD_PER_FITTED * max(len(fitted), 1))]
        return self._rows.take(fitted), self._rows.take(held)


class _Stepper:
    """Steps with momentum, divided by the root mean square of the gradients' `size` so far."""

    def __init__(self, size: Callable[[Array], Any]) -> None:
        self._size, self._count = size, 0
        self._velocity = self._squares = np.zeros(())

    def step(self, gradient: Array) -> Array:
        self._count += 1
        self._velocity = _MOMENTUM * self._velocity + (1 - _MOMENTUM) * gradient
        self._squares = self._squares + self._size(gradient) ** 2
        scale = np.sqrt(self._squares / self._count) + _GRADIENT_FLOOR
        return np.asarray(-_STEP * self._velocity / scale)


def _spectral_norm(symmetric: Array) -> float:
    return float(np.abs(np.linalg.eigvalsh(symmetric)).max())


def _power(squares: Array, power: float) -> Array:
    """M with M M' = squares^(2 power), for a symmetric matrix or a diagonal."""
    values, vectors = np.linalg.eigh(squares) if squares.ndim > 1 else (squares, None)
    scales = np.maximum(values, 0) ** power
    order = np.argsort(scales, kind="stable")
    shares = np.cumsum(scales[order] ** 2)
    scales[order[shares < _NEGLIGIBLE * shares[-1]]] = 0
    return np.asarray(scales if vectors is None else (vectors * scales)[:, scales > 0])


def average(learnt: list[Hyperparameters]) -> Hyperparameters:
    """The mean of the squared distances, and the geometric mean of the penalties."""
    metrics = [one.metric for one in learnt]
    if any(metric.ndim > 1 for metric in metrics):
        squares = [M @ M.T if M.ndim > 1 else np.diag(M**2) for M in metrics]
    else:
        squares = [M**2 for M in metrics]
    alpha = float(np.exp(np.mean([np.log(one.alpha) for one in learnt])))
    return Hyperparameters(_power(np.mean(squares, axis=0), 0.5), alpha)
