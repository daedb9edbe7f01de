"""Growing one tree in this process, with the rows shared out among threads.

A step takes microseconds, too few to wake a thread for. So helpers watch a board of counters while
the tree grows. The leader posts each step's number there, and each thread claims a part of the
rows. The leader takes any part that nobody has claimed, so it never waits for a helper to start.
"""

import numpy as np

from riskbound._runtime.atomics import observe, raise_to, yield_core
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import load, store
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.trees.grower import Growth, advance
from riskbound._solvers.trees.rows import Gradients, Rows, run_step
from riskbound._solvers.trees.state import FINISH, GROUP, NO_LEAF, SPLIT

# Each part's counters have a cache line to themselves. Part 0 is the leader's, and needs none.
_LINE = 16
_POSTED, _CLAIMED, _DONE = 0, 0, 1
_OVER = 2**62
# A waiting thread gives way to others after this many looks, and a helper whose leader is silent,
# as after Ctrl-C, leaves after that many.
_LOOKS_BEFORE_YIELDING = 2**13
_MOST_LOOKS = 2**20
# Posting a step and merging each of its sums cost about this many processor cycles.
_CYCLES_TO_POST, _CYCLES_A_SUM = 6000, 1.5


def grow(growth: Growth, rows: Rows, gradients: Gradients) -> None:
    """Run the steps from ROOT to FINISH."""
    parts = len(rows.ranges)
    board = np.zeros(_LINE * parts, np.int64)
    if parts == 1:
        _work(0, board, growth, rows, gradients)
    else:
        parallel_map(lambda part: _work(part, board, growth, rows, gradients), range(parts))


@compiled
def _work(own: int, board: Array, growth: Growth, rows: Rows, gradients: Gradients) -> None:
    step, rules, histograms = growth.step[0], growth.rules[0], growth.histograms
    parts, leads, number = len(rows.ranges), own == 0, 0
    while True:
        if leads:
            cycles = step.n_rows * (4 + step.n_columns // 2) if step.kind == SPLIT else _OVER
            posted = (
                parts > 1 and cycles > _CYCLES_TO_POST + _CYCLES_A_SUM * step.n_built * step.size
            )
            number += 1
            if posted:
                raise_to(board, _POSTED, number)
        else:
            posted, number = True, _wait(board, _POSTED, number + 1, _MOST_LOOKS)
            if number == _OVER:
                return
        for part in range(own, parts if leads else own + 1):
            if part == 0 or not posted or raise_to(board, _LINE * part + _CLAIMED, number) < number:
                slot = step.slot if leads else rules.kept_slots + 2 + (part - 1) * rules.most_built
                run_step(rows, gradients, step, growth.columns, part, histograms, slot, part == own)
                if not leads:
                    raise_to(board, _LINE * part + _DONE, number)
            elif leads:
                _wait(board, _LINE * part + _DONE, number, _OVER)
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
                raise_to(board, _POSTED, _OVER)
                return
            advance(growth)


@compiled(inline=True)
def _wait(board: Array, counter: int, least: int, most_looks: int) -> int:
    """The counter's value once it is at least `least`, or _OVER if that takes too many looks."""
    looks, value = 0, observe(board, counter)
    while value < least and looks < most_looks:
        looks, value = looks + 1, observe(board, counter)
        if looks > _LOOKS_BEFORE_YIELDING:
            yield_core()
    return _OVER if value < least else value
