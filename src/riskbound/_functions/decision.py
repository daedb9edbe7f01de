"""From a classifier's scores to classes and probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from riskbound._runtime.types import Array


def class_scores(scores: Array, n_classes: int, pairwise: bool) -> Array:
    """Give each class one score, the greatest for the class to predict.

    With one-against-one scores, a class gets the margin of its worst duel. A class that wins all
    its duels therefore leads, as it does in a vote, and the margin also measures by how much.
    """
    if n_classes == 2:
        return np.column_stack([np.zeros(len(scores)), scores])
    if not pairwise:
        return scores
    first, second = np.triu_indices(n_classes, 1)
    worst = [
        np.hstack([scores[:, first == k], -scores[:, second == k]]).min(axis=1)
        for k in range(n_classes)
    ]
    return np.column_stack(worst)


@dataclass(frozen=True)
class Decision:
    """The decision rule, and a calibration that cannot change it.

    With s the class scores, the probabilities are softmax(slopes (s - max s) + offsets). Slopes
    are positive, so the leading class stays the likeliest. Offsets are zero unless the classes
    were reweighted in training, which they undo. With two classes the second is predicted when
    the score exceeds `threshold`.
    """

    pairwise: bool
    slopes: Array
    offsets: Array
    threshold: float = 0.0

    def classes(self, scores: Array) -> Array:
        if len(self.slopes) == 2:
            return (scores[:, 0] > self.threshold).astype(np.intp)
        return class_scores(scores, len(self.slopes), self.pairwise).argmax(axis=1)

    def probabilities(self, scores: Array) -> Array:
        # NumPy reduces over short rows several times more slowly than over long columns.
        each = np.asfortranarray(class_scores(scores, len(self.slopes), self.pairwise))
        behind = each - each.max(axis=1, keepdims=True)
        return np.ascontiguousarray(softmax(self.slopes * behind + self.offsets, axis=1))
