"""Choosing the next working set."""

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import KKTStatus

# Violators are ranked by a histogram with this many bins, which takes two passes and no sort.
_BINS = 256
# The very worst violators crowd together, and moving one cures its neighbours. So all within this
# share of the range of violations rank alike, and are sampled.
_SPREAD = 0.3


def select(state: KKTStatus, groups: Array, previous: Array, size: int, most_kept: int) -> Array:
    """The worst violators at both ends of each group, then the last set's free variables.

    The newest come first, and are the first to be kept next time.
    """
    kept = previous[state.rise[previous] == state.fall[previous]][:most_kept]
    taken = np.zeros(len(groups), dtype=bool)
    taken[kept] = True
    chosen, count = np.empty(size, dtype=np.int64), 0
    unsolved = [group for group in range(2) if state.top[group] > state.bottom[group]]
    ends = [(group, end) for group in unsolved for end in range(2)]
    for done, (group, end) in enumerate(ends):
        top, bottom = state.top[group], state.bottom[group]
        ranking = (state.fall, bottom, top) if end else (state.rise, top, bottom)
        quota = (size - len(kept) - count) // (len(ends) - done)
        count += _take_worst(*ranking, groups, group, taken, chosen[count : count + quota])
    return np.concatenate([chosen[:count], kept])


@compiled
def _take_worst(
    values: Array,
    worst: float,
    harmless: float,
    groups: Array,
    group: int,
    taken: Array,
    chosen: Array,
) -> int:
    """Fill `chosen` with the group's untaken variables nearest `worst`, and return how many."""
    scale = _BINS / (harmless - worst)
    bins, counts = np.empty(len(values), np.uint16), np.empty(_BINS + 1, np.int64)
    for i in range(len(values)):
        depth = max((values[i] - worst) * scale, _SPREAD * _BINS)
        eligible = (depth < _BINS) & (groups[i] == group) & (not taken[i])
        bins[i] = np.int32(depth if eligible else _BINS)
    for depth in range(_BINS + 1):
        counts[depth] = 0
    for i in range(len(values)):
        if bins[i] < _BINS:
            counts[bins[i]] += 1
    last, room = 0, len(chosen)
    while last < _BINS - 1 and counts[last] < room:
        room -= counts[last]
        last += 1
    # The last bin is sampled evenly, because neighbouring rows are often alike.
    count, credit = 0, counts[last] - 1
    for i in range(len(values)):
        if bins[i] > last:
            continue
        if bins[i] == last:
            credit += room
            if credit < counts[last]:
                continue
            credit -= counts[last]
        chosen[count], taken[i] = i, True
        count += 1
    return count
