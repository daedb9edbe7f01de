"""From a classifier's scores to probabilities, and from those to classes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from riskbound._runtime.types import Array

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

_SIDES = np.array([-1.0, 1.0])


def class_scores(scores: Array, n_classes: int, pairwise: bool) -> Array:
    """Give each class one score, the greatest for the class to predict.

    With one-vs-one scores, a class gets its least margin over another. A class that beats all
    the others therefore leads, as it does in a vote, and the margin also measures by how much.
    """
    if n_classes == 2:
        return np.concatenate([np.zeros((len(scores), 1)), scores.reshape(-1, 1)], axis=1)
    if not pairwise:
        return scores
    pairs, signs = _pairs(n_classes)
    return np.column_stack(
        [(scores[:, own] * s).min(axis=1) for own, s in zip(pairs, signs, strict=True)]
    )


def _pairs(n_classes: int) -> tuple[Array, Array]:
    """For each class, its one-vs-one outputs and the signs that make them favour it."""
    first, second = np.triu_indices(n_classes, 1)
    pairs = np.array([np.flatnonzero((first == k) | (second == k)) for k in range(n_classes)])
    return pairs, np.where(first[pairs] == np.arange(n_classes)[:, None], 1.0, -1.0)


@dataclass(frozen=True)
class Calibration:
    """With s the class scores, the probabilities are softmax(slopes (s - max s) + offsets).

    Slopes are positive, so without offsets the leading class is the likeliest.
    """

    pairwise: bool
    slopes: Array
    offsets: Array

    @property
    def n_outputs(self) -> int:
        """The number of scores that it takes."""
        n_classes = len(self.slopes)
        return n_classes * (n_classes - 1) // 2 if self.pairwise or n_classes == 2 else n_classes

    def probabilities(self, scores: Array) -> Array:
        if len(self.slopes) == 2:
            lead, (first, second) = scores.reshape(-1, 1), self.slopes
            odds = lead * np.where(lead > 0, first, second) + (self.offsets[1] - self.offsets[0])
            return np.asarray(expit(odds * _SIDES))
        # NumPy reduces over short rows several times more slowly than over long columns.
        each = np.asfortranarray(class_scores(scores, len(self.slopes), self.pairwise))
        behind = each - each.max(axis=1, keepdims=True)
        logits = self.slopes * behind + self.offsets
        # SciPy's softmax takes longer to check one row than this takes to compute it.
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def to_onnx(self, graph: "Graph", scores: str) -> str:
        if len(self.slopes) == 2:
            scores = graph.apply("Mul", scores, np.array([0.0, 1.0]))
        elif self.pairwise:
            pairs, signs = _pairs(len(self.slopes))
            margins = graph.apply("Mul", graph.columns(scores, pairs), signs)
            scores = graph.apply("ReduceMin", margins, axes=[2], keepdims=0)
        behind = graph.apply("Sub", scores, graph.apply("ReduceMax", scores, axes=[1]))
        logits = graph.apply("Add", graph.apply("Mul", behind, self.slopes), self.offsets)
        return graph.apply("Softmax", logits, axis=1)


@dataclass(frozen=True)
class Decision:
    """`factors` has what each class's weight was multiplied by in training.

    The class with the greatest probability times factor is predicted; or with two classes the
    second, if its probability exceeds `threshold`.
    """

    factors: Array
    threshold: float = 0.5

    def unweighted(self, probabilities: Array) -> Array:
        """Probabilities for the classes as they come, from those of a model of reweighted ones."""
        if (self.factors == 1).all():
            return probabilities
        odds = probabilities / self.factors
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def classes(self, probabilities: Array) -> Array:
        if len(self.factors) == 2:
            return (probabilities[:, 1] > self.threshold).astype(np.intp)
        return np.asarray((probabilities * self.factors).argmax(axis=1))

    def log_odds(self, probabilities: Array) -> Array:
        """(rows, classes) scores that are greatest for the predicted class."""
        factors = [self.threshold, 1 - self.threshold] if len(self.factors) == 2 else self.factors
        return np.log(np.maximum(probabilities * factors, np.finfo(float).tiny))

    def to_onnx(self, graph: "Graph", weighted: str) -> tuple[str, str]:
        """The classes and the unweighted probabilities."""
        odds = graph.apply("Div", weighted, self.factors)
        probabilities = graph.apply("Div", odds, graph.apply("ReduceSum", odds, [1]))
        if len(self.factors) > 2:
            return graph.apply("ArgMax", weighted, axis=1, keepdims=0), probabilities
        second = graph.apply("Greater", graph.columns(probabilities, 1), float(self.threshold))
        return graph.apply("Where", second, np.int64(1), np.int64(0)), probabilities
