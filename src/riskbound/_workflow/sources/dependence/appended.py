"""Finding the rows that oversampling has added at the table's end, one class after another."""

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.sources.dependence.points import Points, neighbours

_SHORTEST_RUN, _FEWEST_ORIGINALS = 20, 5
# How likely the class's share of the earlier rows may make so long a run.
_UNLIKELY = 1e-9
_BALANCED = 0.02
_PROBES = 200
# Real rows would be nearer to the earlier ones half the time; made-up ones are this often.
_NEARER, _STANDARD_ERRORS = 0.6, 3


def appended(points: Points) -> int:
    """How many rows end the table in long runs that balance their class or stay close to it."""
    y, end = points.y, len(points.y)
    if not points.classes or not points.X.size:
        return 0
    for start in np.flatnonzero(y[1:] != y[:-1])[::-1] + 1:
        earlier, run = np.flatnonzero(y[:start] == y[start]), np.arange(start, end)
        if len(run) < _SHORTEST_RUN or len(earlier) < _FEWEST_ORIGINALS:
            break
        if (len(earlier) / start) ** len(run) > _UNLIKELY:
            break
        balances = abs((len(earlier) + len(run)) / np.bincount(y[:start]).max() - 1) < _BALANCED
        if not (balances or _are_close(points.X, run, earlier)):
            break
        end = int(start)
    return len(y) - end


def _are_close(X: Array, run: Array, earlier: Array) -> bool:
    """Whether the run's rows are nearer to the earlier ones than those are to each other."""
    own, added = (rows[:: 1 + len(rows) // _PROBES] for rows in (earlier, run))
    # The nearest to an earlier row is itself.
    apart = neighbours(X[own], X[earlier], 2)[1][:, 1]
    nearer = np.mean(neighbours(X[added], X[earlier], 1)[1] < apart)
    error = np.sqrt((1 / len(own) + 1 / len(added)) / 12)
    return bool(nearer > max(_NEARER, 0.5 + _STANDARD_ERRORS * error))
