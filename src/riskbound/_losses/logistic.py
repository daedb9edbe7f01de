"""The logistic loss.

Library calls to exp and log do not vectorise, and would take most of a fit's time. The series here
do, and are accurate to a few units in the last place.
"""

import math

import numpy as np

from riskbound._losses.loss import Derivatives, SmoothLoss
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array

# Keep logarithms off zero without changing any sum that they enter.
TINY = 1e-300
ALMOST_ONE = 1 - 2.0**-53
# Beyond this margin the loss is held constant, which keeps it a normal number.
_LARGEST_MARGIN = 600.0
# Adding this rounds a number to an integer, and leaves that in the low bits.
_ROUNDER = 1.5 * 2.0**52
# log(2), in two parts of which the first can be multiplied by a small integer exactly.
_LOG2_HIGH, _LOG2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
# In pairs of terms, as the compiler unrolls only a short loop.
_ARTANH_SERIES = tuple((1 / power, 1 / (power - 2)) for power in range(31, 0, -4))


class Logistic(SmoothLoss):
    """log(1 + exp(-y f)), for targets y of -1 and +1."""

    def value(self, scores: Array, targets: Array) -> Array:
        values = np.empty(len(scores))
        _values(scores, targets, values)
        return values

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        found = Derivatives(np.empty(len(scores)), np.empty(len(scores)))
        _derivatives(scores, targets, found.dual, found.curvature)
        return found

    def limits(self, targets: Array) -> tuple[Array, Array]:
        """The least and the greatest dual of each row."""
        return np.minimum(targets, 0.0), np.maximum(targets, 0.0)

    def conjugate(self, dual: Array, targets: Array) -> Array:
        entropies = dual * targets
        _entropies(entropies)
        return entropies


@compiled(inline=True)
def decay(margin: float) -> float:
    """exp(-|margin|), as 2^k exp(r) with |r| <= log(2) / 2."""
    x = -_LARGEST_MARGIN if abs(margin) > _LARGEST_MARGIN else -abs(margin)
    rounded = x * (1 / _LOG2_HIGH) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LOG2_HIGH - k * _LOG2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    exponent = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52)
    return series * exponent.view(np.float64)


@compiled(inline=True, internal=True)
def _log_of_odds(ratio: float) -> float:
    """log((1 + r) / (1 - r)) = 2 artanh(r), for |r| up to 1/3."""
    square, series = ratio * ratio, 0.0
    for higher, lower in _ARTANH_SERIES:
        series = series * (square * square) + (higher * square + lower)
    return 2 * ratio * series


@compiled(allocates=False)
def _entropies(shares: Array) -> None:
    """Replace each share by the entropy of a coin with that chance."""
    for row in range(len(shares)):
        less = min(shares[row], 1 - shares[row])
        bits = np.float64(less if less > TINY else TINY).view(np.int64)
        mantissa = np.int64(bits & (2**52 - 1) | 1023 << 52).view(np.float64)
        power = np.int64(bits >> 52 | 1075 << 52).view(np.float64) - (2.0**52 + 1023)
        log_less = power * math.log(2) + _log_of_odds((mantissa - 1) / (mantissa + 1))
        shares[row] = (1 - less) * _log_of_odds(less / (2 - less)) - less * log_less


@compiled
def _values(scores: Array, targets: Array, values: Array) -> None:
    for row in range(len(scores)):
        values[row] = decay(scores[row])
    for row in range(len(scores)):
        ratio, margin = values[row] / (2 + values[row]), targets[row] * scores[row]
        values[row] = _log_of_odds(ratio) - (margin if margin < 0 else 0.0)


@compiled
def _derivatives(scores: Array, targets: Array, duals: Array, curvature: Array) -> None:
    for row in range(len(scores)):
        target, margin = targets[row], targets[row] * scores[row]
        odds = decay(margin)
        likelier = 1 / (1 + odds)
        duals[row] = target * likelier * (odds if margin > 0 else 1.0)
        curvature[row] = odds * likelier * likelier
