"""Growing one tree in this process, with the rows shared out among threads.

A step takes microseconds, too few to wake a thread for. So helpers watch a board of counters while
the tree grows. The leader posts each step's number there, and each thread claims a part of the
rows. The leader takes any part that nobody has claimed, so it never waits for a helper to start.
"""

from concurrent.futures import Future

import numpy as np

from riskbound._runtime.atomics import observe, raise_to, yield_core
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import load, store
from riskbound._runtime.threads import start_helper, thread_count
from riskbound._runtime.types import Array
from riskbound._solvers.trees.grower import Growth, advance
from riskbound._solvers.trees.rows import Gradients, Rows, run_step
from riskbound._solvers.trees.state import FINISH, GROUP, NO_LEAF, SPLIT

# Each part's counters have a cache line to themselves. Part 0 is the leader's, and needs none.
_LINE = 16
_POSTED, _CLAIMED, _DONE = 0, 0, 1
_NEVER = 2**62
# A waiting thread gives way to others after this many looks, and a helper whose leader is silent
# leaves after that many, which take about ten milliseconds.
_LOOKS_BEFORE_YIELDING = 2**13
_MOST_LOOKS = 2**15
# Posting a step and merging each of its sums cost about this many processor cycles.
_CYCLES_TO_POST, _CYCLES_A_SUM = 6000, 1.5


class Team:
    """Grows tree after tree on the same arrays, so that helpers can stay from one to the next."""

    def __init__(self, growth: Growth, rows: Rows, gradients: Gradients) -> None:
        self._parts = len(rows.ranges)
        self._arrays = np.zeros(_LINE * self._parts, np.int64), growth, rows, gradients
        self._helpers: dict[int, Future[None]] = {}

    def grow(self) -> None:
        """Run the steps from ROOT to FINISH."""
        for part in range(1, min(self._parts, thread_count())):
            if part not in self._helpers or self._helpers[part].done():
                self._helpers[part] = start_helper(_work, part, *self._arrays)
        _work(0, *self._arrays)


@compiled(allocates=False)
def _work(own: int, board: Array, growth: Growth, rows: Rows, gradients: Gradients) -> None:
    step, rules, histograms = growth.step[0], growth.rules[0], growth.histograms
    parts, leads, number = len(rows.ranges), own == 0, 0
    while True:
        if leads:
            cycles = step.n_rows * (4 + step.n_columns // 2) if step.kind == SPLIT else _NEVER
            posted = (
                parts > 1 and cycles > _CYCLES_TO_POST + _CYCLES_A_SUM * step.n_built * step.size
            )
            if posted:
                number = observe(board, _POSTED) + 1
                raise_to(board, _POSTED, number)
        else:
            posted, number = (
                True,
                _wait(board, np.int64(_POSTED), number + 1, np.int64(_MOST_LOOKS)),
            )
            if number == _NEVER:
                return
        for part in range(own, parts if leads else own + 1):
            if part == 0 or not posted or raise_to(board, _LINE * part + _CLAIMED, number) < number:
                slot = step.slot if leads else rules.kept_slots + 2 + (part - 1) * rules.most_built
                run_step(rows, gradients, step, growth.columns, part, histograms, slot, part == own)
                if not leads:
                    raise_to(board, _LINE * part + _DONE, number)
            elif leads:
                _wait(board, _LINE * part + _DONE, number, np.int64(_NEVER))
                slot = rules.kept_slots + 2 + (part - 1) * rules.most_built
                for i in range(step.n_built):
                    into, given = (
                        (step.slot + i) * histograms.shape[1],
                        (slot + i) * histograms.shape[1],
                    )
                    for at in range(0, step.size if step.built[i] != NO_LEAF else 0, GROUP):
                        merged = load(histograms, into + at, GROUP) + load(
                            histograms, given + at, GROUP
                        )
                        store(histograms, into + at, merged)
        if leads:
            if step.kind == FINISH:
                return
            advance(growth)


@compiled(inline=True, allocates=False, internal=True)
def _wait(board: Array, counter: int, least: int, most_looks: int) -> int:
    """The counter's value once it is at least `least`, or _NEVER if that takes too many looks."""
    looks, value = 0, observe(board, counter)
    while value < least and looks < most_looks:
        looks, value = looks + 1, observe(board, counter)
        if looks > _LOOKS_BEFORE_YIELDING:
            yield_core()
    return _NEVER if value < least else value
