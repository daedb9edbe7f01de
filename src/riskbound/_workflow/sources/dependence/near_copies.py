"""Finding copies that differ a little: by added noise, by rounding or by empty cells."""

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.sources.dependence.points import Points, neighbours, squared_distances

_PROBES = 300
# A row's near copies are this many times closer to it than any other row.
_GAP = 2.0
_FEWEST_ORIGINALS, _MOST_COPIES = 20, 200
_FEWEST_MEASUREMENTS = 2
# They matter once this share of the rows have one, and this many times more than by chance.
_SHARE_OF_ROWS, _TIMES_CHANCE = 0.1, 3
# Their targets differ this much less than those of the next nearest rows.
_SAME_TARGET = 0.15
_FEWEST_DIFFERENCES = 6


def copy_radius(points: Points) -> float | None:
    """The distance within which rows are near copies, or None if the table has none."""
    X, y = points.X, points.y
    most = min(len(X) // _FEWEST_ORIGINALS, _MOST_COPIES)
    if most < 2 or points.measured.sum() < _FEWEST_MEASUREMENTS:
        return None
    probes = np.random.default_rng(0).permutation(len(X))[:_PROBES]
    # The nearest to a probe is itself.
    nearest, distances = (each[:, 1:] for each in neighbours(X[probes], X, most + 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.nan_to_num(distances[:, 1:] / distances[:, :-1], posinf=0)
        growth = np.median(np.nan_to_num(distances[:, -1] / distances[:, most // 4], nan=1))
        # Where points fill d dimensions, chance gives a gap of g to one in g**d.
        chance = _GAP ** -(np.log((most + 1) / (most // 4 + 1)) / np.log(growth))
    last = gaps.argmax(axis=1)
    # Whether equal rows are copies has been settled already.
    farthest = X[nearest[np.arange(len(probes)), last]]
    equal = np.isclose(X[probes], farthest, rtol=0, atol=0, equal_nan=True).all(axis=1)
    found = np.flatnonzero((gaps.max(axis=1) > _GAP) & ~equal)
    if len(found) < max(_SHARE_OF_ROWS, min(_TIMES_CHANCE * chance, 0.9)) * len(probes):
        return None
    last = last[found]
    rows, inside, outside = probes[found], nearest[found, 0], nearest[found, last + 1]

    # A category, with the few rows that it has, also lies apart; but not in the measurements.
    within, between = (
        np.nan_to_num(np.abs(X[rows] - X[others]))[:, points.measured].mean(axis=0)
        for others in (inside, outside)
    )
    if np.sum(_GAP * within < between) < max(_FEWEST_MEASUREMENTS, len(within) / 2):
        return None
    within, between = (
        y[rows] != y[others] if points.classes else np.abs(y[rows] - y[others])
        for others in (inside, outside)
    )
    if between.astype(bool).sum() < _FEWEST_DIFFERENCES:
        return None
    if within.sum() > _SAME_TARGET * between.sum():
        return None
    # Nor is a small class that lies apart made of copies.
    if points.classes and np.median(np.bincount(y)[y[rows]] / (last + 2)) < 4:
        return None
    # Past nearly all the copies, and further while that is still far from the other rows.
    near, far = np.quantile(distances[found, 0], 0.9), np.quantile(distances[found, last + 1], 0.1)
    return float(np.clip(np.sqrt(near * far), 1.5 * near, 3 * near))


def first_near_copy(points: Points, radius: float) -> Array:
    """For each row, the first that it reaches by steps under `radius` to rows with its target."""
    X, labels = points.X, points.y
    if not points.classes:
        X, labels = np.column_stack([X, points.y]), np.zeros(len(X))
    first = np.arange(len(X))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        for part, squares in squared_distances(X[rows], X[rows]):
            close = squares[:, : part.stop] < radius**2
            # A row with many gaps is not even close to itself.
            np.fill_diagonal(close[:, part.start :], True)
            first[rows[part]] = rows[close.argmax(axis=1)]
    while np.any(first[first] != first):
        first = first[first]
    return first
