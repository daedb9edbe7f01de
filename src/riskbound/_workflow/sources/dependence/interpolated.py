"""Finding rows that were made up on the line between two others of their class, as by SMOTE."""

import numpy as np

from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array
from riskbound._workflow.sources.dependence.points import Points, neighbours

_PROBES, _MOST_CLASSES = 100, 20
_FEWEST_ROWS, _FEWEST_MEASUREMENTS = 30, 3
# One of a made-up row's nearest few is on its line.
_NEIGHBOURS = 4
# A bend is 1 + cos of the angle at a row. It is straight if this much less than nearly all those
# of the most crooked class, since oversampling leaves one class as it was.
_STRAIGHTER, _LARGEST_BEND = 4, 0.005
_SHARE_OF_CLASS = 0.2
_ROUNDING = 1e-11
_MOST_CLOSE = 2_000
_BLOCK_VALUES = 2**20


def straight_classes(points: Points) -> dict[int, float]:
    """The classes with made-up rows, each with the bend below which a row is one."""
    if not points.classes or points.measured.sum() < _FEWEST_MEASUREMENTS:
        return {}
    sizes, rng = np.bincount(points.y), np.random.default_rng(0)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    classes = {int(k): _of_class(points, k) for k in largest[sizes[largest] >= _FEWEST_ROWS]}
    bends = {label: _bends(X, rng.permutation(X)[:_PROBES]) for label, X in classes.items()}
    if len(bends) < 2:
        return {}
    # Only a class about as large as the largest can be the one that the others were raised to.
    natural = max(
        np.quantile(each, 0.03) for label, each in bends.items() if 2 * sizes[label] > sizes.max()
    )
    limits = {}
    for label, each in bends.items():
        limit = min(natural / _STRAIGHTER, _LARGEST_BEND)
        if np.mean(each < limit) >= _SHARE_OF_CLASS:
            limit = min(limit, _chance_bend(classes[label], rng) / _STRAIGHTER)
            if limit > _ROUNDING and np.mean(each < limit) >= _SHARE_OF_CLASS:
                limits[label] = float(limit)
    return limits


def _chance_bend(X: Array, rng: np.random.Generator) -> float:
    """The least bends of points that are put among three close rows, and so on no line by design.

    They are small where a class fills only a plane, or a curved surface.
    """
    rows = rng.integers(len(X), size=_PROBES)
    close = neighbours(X[rows], X, min(len(X) // 2, _MOST_CLOSE))[0]
    corners = np.take_along_axis(close, rng.integers(close.shape[1], size=(_PROBES, 3)), axis=1)
    among = np.einsum("pc,pcj->pj", rng.dirichlet([5] * 3, _PROBES), X[corners])
    return float(np.quantile(_bends(X, among), 0.25))


def interpolated(points: Points, classes: dict[int, float]) -> Array:
    """Which rows of the `straight_classes` lie between two others."""
    found = np.zeros(len(points.y), bool)
    for label, limit in classes.items():
        X = _of_class(points, label)
        found[points.y == label] = _bends(X, X, limit, 4 * _NEIGHBOURS) < limit
    return found


def _of_class(points: Points, label: int) -> Array:
    return np.nan_to_num(points.X[points.y == label][:, points.measured])


def _bends(X: Array, rows: Array, enough: float = 0, tries: int = _NEIGHBOURS) -> Array:
    """Each row's least bend between a near neighbour and any other row, or one below `enough`."""
    least, norms = np.full(len(rows), 2.0), np.sum(X**2, axis=1)
    for part in blocks(len(rows), max(1, _BLOCK_VALUES // len(X))):
        own, bends = rows[part], least[part]
        squares = np.sum(own**2, axis=1, keepdims=True) + norms - 2 * own @ X.T
        # Equal rows give no direction.
        closeness = np.where(squares > 1e-12, squares, np.inf) ** -0.5
        untried, left = closeness.copy(), np.arange(len(own))
        for _ in range(tries):
            nearest = untried[left].argmax(axis=1)
            steps = (X[nearest] - own[left]) * untried[left, nearest][:, None]
            untried[left, nearest] = 0
            cosines = steps @ X.T - np.sum(steps * own[left], axis=1, keepdims=True)
            cosines *= closeness[left]
            opposite = cosines.argmin(axis=1)
            found = 1 + cosines[np.arange(len(left)), opposite]
            # Rows that differ in few columns are in line by nature.
            telling = np.count_nonzero(steps, axis=1) >= _FEWEST_MEASUREMENTS
            # However it was rounded, a made-up row is between the two in every column.
            telling &= np.all(steps * (X[opposite] - own[left]) <= 0, axis=1)
            bends[left] = np.minimum(bends[left], np.where(telling, found, 2))
            left = left[bends[left] >= enough]
    return least
