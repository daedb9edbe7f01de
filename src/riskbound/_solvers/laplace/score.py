"""The loss by which metrics are compared: squared error, or for classes the Brier score."""

import numpy as np
from scipy.special import softmax

from riskbound._runtime.types import Array

# The multiples of one-hot regression's outputs among which the best logits are sought.
_SHARPNESS = (3.0, 4.5, 6.5, 9.0, 13.0)


def score(Y: Array, outputs: Array, weights: Array) -> tuple[float, Array]:
    """The weighted sum of losses, and minus half its gradient in the outputs (rows, outputs).

    Boolean targets are classes. Their outputs are first made probabilities, as they will be in
    use: one column is clipped, and several go through the best of a few softmaxes.
    """

    def total(predicted: Array) -> float:
        return float(weights @ np.square(Y - predicted).sum(axis=1))

    if Y.dtype != bool:
        return total(outputs), weights[:, None] * (Y - outputs)
    if Y.shape[1] == 1:
        clipped = outputs.clip(0, 1)
        return total(clipped), weights[:, None] * (Y - clipped) * (clipped == outputs)
    tried = ((softmax(sharpness * outputs, axis=1), sharpness) for sharpness in _SHARPNESS)
    probabilities, sharpness = min(tried, key=lambda pair: total(pair[0]))
    pulls = probabilities * (Y - probabilities)
    pulls -= probabilities * pulls.sum(axis=1, keepdims=True)
    return total(probabilities), sharpness * weights[:, None] * pulls
