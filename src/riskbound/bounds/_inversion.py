"""Turning a tail inequality into an upper limit, always erring upwards."""

from collections.abc import Callable

from scipy.special import rel_entr

# Enough halvings of [0, 1] to reach the spacing of float64.
_HALVINGS = 54


def least_rejected(rejected: Callable[[float], bool], low: float = 0.0) -> float:
    """The least value in [low, 1] from which `rejected` holds; 1 if there is none."""
    high = 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if rejected(middle):
            high = middle
        else:
            low = middle
    return high


def kl_inverse(observed: float, budget: float) -> float:
    """The largest p whose Bernoulli divergence kl(observed, p) is at most `budget`."""
    return least_rejected(
        lambda p: rel_entr(observed, p) + rel_entr(1 - observed, 1 - p) > budget, observed
    )
