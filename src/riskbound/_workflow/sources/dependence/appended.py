"""Finding the rows that oversampling has added at the table's end, one class after another."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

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
    y = points.y
    if not points.classes or not points.X.size or not (runs := list(_last_runs(y))):
        return 0
    before, sizes = y[: runs[-1][0]], np.bincount(y)
    shares = np.bincount(before) / len(before)
    # Batches that were each sorted by class also end in long runs, and may well be balanced.
    mixed = np.mean(before[1:] != before[:-1]) > (1 - shares @ shares) / 2
    filled = sizes[[y[run[0]] for run in runs]] / np.bincount(before).max()
    if not (mixed and np.all(abs(filled - 1) < _BALANCED)):
        runs = list(takewhile(partial(_is_close, points), runs))
    return sum(map(len, runs))


def _last_runs(y: Array) -> Iterator[Array]:
    """From the end, the runs of one class that are too long for its share of the earlier rows."""
    end = len(y)
    for start in np.flatnonzero(y[1:] != y[:-1])[::-1] + 1:
        earlier, length = np.sum(y[:start] == y[start]), end - start
        if length < _SHORTEST_RUN or earlier < _FEWEST_ORIGINALS:
            return
        if (earlier / start) ** length > _UNLIKELY:
            return
        yield np.arange(start, end)
        end = start


def _is_close(points: Points, run: Array) -> bool:
    """Whether the run is nearer to its class's earlier rows than those are to each other."""
    X, earlier = points.X, np.flatnonzero(points.y[: run[0]] == points.y[run[0]])
    own, added = (rows[:: 1 + len(rows) // _PROBES] for rows in (earlier, run))
    # The nearest to an earlier row is itself.
    apart = neighbours(X[own], X[earlier], 2)[1][:, 1]
    nearer = np.mean(neighbours(X[added], X[earlier], 1)[1] < apart)
    error = np.sqrt((1 / len(own) + 1 / len(added)) / 12)
    return bool(nearer > max(_NEARER, 0.5 + _STANDARD_ERRORS * error))
