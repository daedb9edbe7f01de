"""The weighted vote of AdaBoost's stumps, as scores and as probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from riskbound._estimators.validation import Labels
from riskbound._functions.stumps import StumpSum
from riskbound._runtime.types import Array, Features
from riskbound._solvers.boosting.adaboost import Booster, BoostingSettings
from riskbound._solvers.boosting.temperature import best_factor

# Scores lie within [-2, 2], so multiples of this add up without rounding, and a tied vote is
# exactly tied in whatever order it is counted.
_QUANTUM = 2.0**-48


@dataclass(frozen=True)
class StumpEnsemble:
    """AdaBoost's stumps and their votes: `rounds` is an array of ROUND records.

    The classes in those records are positions in `present`, which indexes `classes`.
    """

    rounds: Array
    classes: Array
    present: Array  # the classes that had any weight

    def part(self, start: int, stop: int) -> "StumpEnsemble":
        return replace(self, rounds=self.rounds[start:stop])

    @property
    def votes(self) -> float:
        return float(self.rounds["vote"].sum())

    def function(self) -> StumpSum:
        """The vote as a share of all votes, on the scale of scikit-learn's decision function."""
        # Where nothing was learned, one stump without a vote keeps the arrays from being empty.
        rounds = self.rounds if len(self.rounds) else np.zeros(1, self.rounds.dtype)
        if len(self.classes) == 2:
            vote_vectors = np.array([[-2.0], [2.0]])
        else:
            chosen = self.present[:, None] == np.arange(len(self.classes))
            vote_vectors = np.where(chosen, 1.0, -1 / (len(self.present) - 1))
        shares = rounds["vote"][:, None] / (self.votes or 1.0)
        below, above = (
            np.rint(shares * vote_vectors[rounds[side]] / _QUANTUM) * _QUANTUM
            for side in ("below", "above")
        )
        if not len(self.rounds) and len(self.classes) > 2:
            below = above = np.where(chosen.any(axis=0), 0.0, -1.0)[None]
        return StumpSum(np.maximum(rounds["feature"], 0), rounds["threshold"].copy(), below, above)

    def staged_scores(self, X: Features) -> Iterator[Array]:
        """The scores of the first stump, of the first two, and so on."""
        so_far = np.cumsum(self.rounds["vote"]) / self.votes
        for share, scores in zip(so_far, self.function().running_scores(X), strict=False):
            yield scores / share

    def by_class(self, scores: Array) -> Array:
        """Each class's share of the votes, up to a constant; minus infinity if it had no weight."""
        shares = scores * (1 - 1 / len(self.present))
        if len(self.classes) == 2:
            return np.column_stack([np.zeros(len(scores)), shares])
        return np.where(np.isin(np.arange(len(self.classes)), self.present), shares, -np.inf)

    def probabilities(self, scores: Array, inverse_temperature: float) -> Array:
        """The softmax of the vote shares times `inverse_temperature`, as (rows, classes).

        The exponential loss implies that this factor is the sum of the votes. Long runs overstate
        it, so `BoostingRun.inverse_temperature` fits it instead.
        """
        return np.asarray(softmax(inverse_temperature * self.by_class(scores), axis=1))


def flat(scores: Array) -> Array:
    """Scores in the shape of a decision function: a vector for two classes."""
    return scores[:, 0] if scores.shape[1] == 1 else scores


class BoostingRun:
    """Boosting on the rows that have weight, so that the others cannot move a threshold."""

    def __init__(
        self,
        X: Features,
        labels: Labels,
        weights: Array,
        settings: BoostingSettings,
        earlier: StumpEnsemble | None = None,
    ) -> None:
        present = labels.weighted_classes(weights)
        codes = labels.codes
        if not weights.all():
            rows = np.flatnonzero(weights)
            X, codes, weights = X[rows], codes[rows], weights[rows]
        start = weights if earlier is None else _weights_after(earlier, X, codes, weights)
        self._X, self._codes, self._weights = X, np.searchsorted(present, codes), weights
        self.booster = Booster(X, self._codes, start, len(present), settings)
        if earlier is not None:
            self.booster.carry_on_from(earlier.rounds)
        self._empty = StumpEnsemble(self.booster.rounds[:0], labels.classes, present)

    def ensemble(self, n_rounds: int) -> StumpEnsemble:
        """The first `n_rounds` rounds, or as many as there are."""
        return replace(self._empty, rounds=self.booster.rounds[:n_rounds])

    def inverse_temperature(self, ensemble: StumpEnsemble) -> float:
        """The factor on the shares of the vote that gives the training rows the least log loss."""
        shares = ensemble.by_class(ensemble.function().scores(self._X))
        return best_factor(shares[:, ensemble.present], self._codes, self._weights)


def _weights_after(earlier: StumpEnsemble, X: Features, codes: Array, weights: Array) -> Array:
    """A row's weight has grown by the exponential of the votes against its class."""
    shares = earlier.by_class(earlier.function().scores(X))
    own = shares[np.arange(len(codes)), codes] - shares[:, earlier.present].mean(axis=1)
    return np.asarray(weights * np.exp(earlier.votes * (own.min() - own)))
