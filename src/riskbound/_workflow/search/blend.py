"""Weighting the candidates by their out-of-fold output."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.optimize import minimize, nnls

from riskbound._runtime.types import Array
from riskbound._workflow.families.calibration import brier_losses
from riskbound._workflow.families.family import Candidate
from riskbound._workflow.sources.training import Dataset

# A member with less weight than this is not worth its size and its time.
_LEAST_WEIGHT = 0.05
# Where a blend shows no gain over its averaged member, this share of the others' weight goes there.
_MOST_SHRINKAGE = 0.5
# So many times the least loss, on at least so many rows, is hopeless.
_HOPELESS, _FEWEST_ROWS = 1.5, 50
_LEAST_PROBABILITY = 1e-12
LOSS_NAMES = {"log-loss": "log loss", "mse": "mean squared error", "mae": "mean absolute error"}


@dataclass(frozen=True, eq=False)
class Comparison:
    """The candidates' out-of-fold output on the rows that all of them tested.

    `data` has the training rows, reweighted as in training, with the target in its own units.
    """

    candidates: list[Candidate]
    data: Dataset
    metric: str

    @cached_property
    def rows(self) -> Array:
        """Positions in `data`."""
        return reduce(
            np.intersect1d, [np.sort(each.tested.positions()) for each in self.candidates]
        )

    @cached_property
    def outputs(self) -> Array:
        """(candidates, rows, classes or 1)."""
        found = []
        for candidate in self.candidates:
            order = np.argsort(own := candidate.tested.positions())
            found.append(
                candidate.output(
                    candidate.scores[order[np.searchsorted(own, self.rows, sorter=order)]]
                )
            )
        return np.array(found)

    @property
    def loss_name(self) -> str:
        return LOSS_NAMES.get(self.metric, "Brier score")

    def output(self, weights: Array) -> Array:
        return np.tensordot(weights, self.outputs, 1)

    def losses(self, weights: Array) -> Array:
        """Each row's loss under this blend, times the row's relative weight."""
        output, y, shares = (
            self.output(weights),
            self.data.y[self.rows],
            self.data.weights[self.rows],
        )
        return np.asarray(row_losses(output, y, self.metric) * shares / shares.mean())

    def best_weights(self) -> Array:
        """Non-negative, summing to one. The first stands alone unless others clearly add."""
        kept = np.arange(len(self.candidates))
        while (weights := self._least_loss(kept))[kept].min() < _LEAST_WEIGHT:
            kept = np.delete(kept, weights[kept].argmin())
        simplest = np.eye(len(weights))[0]
        gains = self.losses(simplest) - self.losses(weights)
        return weights if gains.mean() > standard_error(gains) else simplest

    def shrunk(self, weights: Array) -> Array:
        """Moved towards an averaged member, as far as the blend's gain over it is in doubt."""
        alone = (weights > 0) * np.array([each.family.averaged for each in self.candidates], float)
        if alone.sum() != 1:
            return weights
        gains = self.losses(alone) - self.losses(weights)
        doubt = standard_error(gains) / (math.hypot(standard_error(gains), gains.mean()) or 1.0)
        weights = weights + _MOST_SHRINKAGE * doubt**2 * (alone - weights)
        weights[weights < _LEAST_WEIGHT] = 0
        return np.asarray(weights / weights.sum())

    def is_hopeless(self, candidate: Candidate) -> bool:
        """Whether it is so far behind the best that more rows would not earn it a weight."""
        if len(self.rows) < _FEWEST_ROWS:
            return False
        losses = [self.losses(alone).mean() for alone in np.eye(len(self.candidates))]
        return bool(losses[self.candidates.index(candidate)] > _HOPELESS * min(losses))

    def _least_loss(self, kept: Array) -> Array:
        basis = np.eye(len(self.candidates))[kept]
        if len(kept) == 1:
            return np.asarray(basis[0])
        y, roots = self.data.y[self.rows], np.sqrt(self.data.weights[self.rows])
        targets = np.eye(self.data.n_classes)[y] if self.data.n_classes else y[:, None]
        # As the weights sum to one, the blend's errors are the same blend of the members' errors.
        errors = ((self.outputs[kept] - targets) * roots[:, None]).reshape(len(kept), -1).T
        errors /= np.linalg.norm(errors, axis=0).min() or 1.0
        weights = nnls(
            np.vstack([errors, np.ones(len(kept))]), np.append(np.zeros(len(errors)), 1)
        )[0]
        weights /= weights.sum()
        if self.metric in ("log-loss", "mae"):
            unit = self.losses(weights @ basis).mean() or 1.0
            weights = minimize(
                lambda each: self.losses(each @ basis).mean() / unit,
                weights,
                method="SLSQP",
                bounds=[(0, 1)] * len(kept),
                constraints={"type": "eq", "fun": lambda each: each.sum() - 1},
            ).x.clip(0)
        return np.asarray(weights @ basis / weights.sum())


def row_losses(output: Array, y: Array, metric: str) -> Array:
    """The proper score that goes with the metric, for probabilities or for (rows, 1) quantities."""
    if metric == "log-loss":
        return -np.log(output[np.arange(len(y)), y].clip(_LEAST_PROBABILITY))
    if output.shape[1] > 1:
        return brier_losses(output, y)
    return np.asarray(np.abs(output[:, 0] - y) ** (1 if metric == "mae" else 2))


def standard_error(values: Array) -> float:
    return float(values.std() / math.sqrt(len(values)))
