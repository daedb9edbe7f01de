"""Choosing a threshold on held-out rows so that a share of mistakes is certified.

The candidates and their order are fixed on out-of-fold scores. They are tested in turn until one
fails, which needs no correction for their number (fixed-sequence testing).
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound.bounds._certificate import Certificate, complement, share_certificate
from riskbound.bounds._holdout import clopper_pearson, flawless_rows
from riskbound.bounds._sample_size import rows_needed

# More would come closer to the best threshold, and loosen every other bound.
_CANDIDATES = 20
# From the safest candidate to the boldest. They crowd where the test usually stops.
_SPACING = 1 - np.linspace(1, 0, _CANDIDATES) ** 1.5
# The boldest misses the target by this many standard errors: the final model is a little better.
_REACH = 2.0
# Held-out rows for each training row, by default.
_HELD_OUT_RATIO = 1 / 3
_CUTS = 200


@dataclass(frozen=True)
class Plan:
    """`candidates` in the order of testing, and the `guess` to use if none can be tested."""

    candidates: Array
    guess: float


def plan_selection(scores: Array, wrong: Array, limit: float, delta: float) -> Plan:
    """Falling thresholds, for a share of at most `limit` wrong among the scores above them.

    The first is the likeliest to pass. At the very top too few rows would be chosen to prove it.
    """
    order = np.argsort(-scores, kind="stable")
    falling, mistakes = scores[order], np.cumsum(wrong[order])
    below = np.append(falling[1:], 0.0)
    # The rows above each place at which the scores can be cut.
    possible = np.flatnonzero(np.append(falling[:-1] > falling[1:], True)) + 1

    def nearest(counts: Array) -> Array:
        return np.unique(possible[np.searchsorted(possible, counts).clip(max=len(possible) - 1)])

    def cuts(counts: Array) -> Array:
        return np.where(counts < len(scores), (falling[counts - 1] + below[counts - 1]) / 2, 0.0)

    counts = nearest(np.geomspace(1, len(scores), _CUTS))
    errors = mistakes[counts - 1]
    room = (limit - errors / counts) * np.sqrt(counts / (limit * (1 - limit)))
    testable = counts * _HELD_OUT_RATIO >= flawless_rows(limit, delta)
    if (room[testable] > 0).any():
        first = counts[testable][room[testable].argmax()]
    else:
        expected = zip(errors * _HELD_OUT_RATIO, counts * _HELD_OUT_RATIO, strict=True)
        first = counts[np.argmin([clopper_pearson(k, n, delta) for k, n in expected])]
    last = counts[room > -_REACH].max(initial=first)
    guess = counts[room >= 0].max(initial=first)
    return Plan(cuts(nearest(first + (last - first) * _SPACING)), float(cuts(guess)))


def plan_recall(positives: Array, limit: float) -> Plan:
    """Rising thresholds, for a share of at most `limit` of these scores below them."""
    if not len(positives):
        return Plan(np.zeros(1), 0.0)
    most = min(1.0, limit + _REACH * math.sqrt(limit * (1 - limit) / len(positives)))
    # Just under the quantiles, so that scores that tie with one are flagged.
    *cuts, guess = np.quantile(positives, [*(most * _SPACING), limit]) * (1 - 1e-9)
    return Plan(np.unique([0.0, *cuts[1:]]), float(guess))


def last_to_pass(
    candidates: Sequence[float], mistakes: Callable[[float], Array], limit: float, delta: float
) -> float:
    """The last before a failure, or else the first. `mistakes` flags the rows that count."""
    kept = candidates[0]
    for threshold in candidates:
        flags = mistakes(threshold)
        if clopper_pearson(int(flags.sum()), len(flags), delta) > limit:
            break
        kept = threshold
    return float(kept)


def target_certificate(
    metric: str, mistakes: Array, wanted: float, confidence: float, held_out: int
) -> Certificate:
    """What `last_to_pass` proves: the target and no more, or else the first candidate's limit.

    Either claim is false only if one fixed test erred, so both have the full confidence.
    """
    found = replace(share_certificate(metric, mistakes, confidence), wanted=wanted)
    limit, errors = complement(wanted) if found.is_lower else wanted, int(mistakes.sum())
    if clopper_pearson(errors, len(mistakes), 1 - confidence) <= limit:
        return replace(found, bound=wanted, method="fixed-sequence")
    if len(mistakes):
        with suppress(InputError):  # No number of rows would do.
            needed = rows_needed(bound=limit, error=errors / len(mistakes), confidence=confidence)
            return replace(found, needed=math.ceil(needed * held_out / len(mistakes)))
    return found
