"""Noticing copies whose noise is too large to tell them from the rows around them.

Between real rows, targets differ at least in proportion to distance. A row's copies share its
target however far they lie, so agreement drops at once after the first few neighbours.
"""

import numpy as np

from riskbound._workflow.sources.dependence.points import Points, neighbours

# In a smaller table, classes that lie apart, as rings do, may also run out after a few neighbours.
_FEWEST_ROWS, _FEWEST_COLUMNS, _FEWEST_MEASUREMENTS = 500, 5, 2
# Probes: as many as make this many pairs, within these limits.
_PAIRS, _FEWEST_PROBES, _MOST_PROBES = 20_000_000, 300, 2000
# The neighbours that lie just beyond a row's copies, and those far beyond.
_BEYOND, _FAR = slice(7, 12), slice(30, 40)
# The nearest differs by this share of what its distance explains, or less, beyond so many errors.
_SHARE, _STANDARD_ERRORS = 0.75, 6
# Classes that lie apart also agree nearby, but then differences go on growing by more than this.
_PLATEAU = 0.75
# Every row that is not the probe is at least this far from it, unless the two are equal.
_EQUAL = 2e-6


def has_overlapping_copies(points: Points) -> bool:
    X, y = points.X, points.y
    small = len(X) < _FEWEST_ROWS or X.shape[1] < _FEWEST_COLUMNS
    if small or points.measured.sum() < _FEWEST_MEASUREMENTS:
        return False
    count = min(max(_PAIRS // len(X), _FEWEST_PROBES), _MOST_PROBES)
    probes = np.random.default_rng(0).permutation(len(X))[:count]
    nearest, distances = (each[:, 1:] for each in neighbours(X[probes], X, _FAR.stop + 1))
    usable = (distances[:, 0] > _EQUAL) & np.isfinite(distances[:, -1])
    if points.classes:
        # A small class runs out after a few neighbours too.
        usable &= np.bincount(y)[y[probes]] > _FAR.stop
        differences = (y[probes, None] != y[nearest])[usable].astype(float)
    else:
        ranks = np.searchsorted(np.sort(y), y)
        differences = np.abs(ranks[probes, None] - ranks[nearest])[usable].astype(float)
    distances, beyond = distances[usable], differences[:, _BEYOND].mean(axis=1)
    if not beyond.sum() > _PLATEAU * differences[:, _FAR].mean(axis=1).sum():
        return False
    expected = beyond * distances[:, 0] / distances[:, _BEYOND].mean(axis=1)
    shortfall = expected - differences[:, 0]
    clear = shortfall.sum() > _STANDARD_ERRORS * shortfall.std() * np.sqrt(len(shortfall))
    return bool(clear and differences[:, 0].sum() < _SHARE * expected.sum())
