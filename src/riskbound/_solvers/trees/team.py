"""Growing one tree in this process, on several threads.

Each step has two phases: moving the rows, and searching the columns. Threads share out the columns,
and in a large table the rows too. Histograms are summed by rows if so, and else by columns.

A phase takes microseconds, too few to wake a thread for. So helpers watch a board of counters. The
leader posts a ticket there, and each thread claims its part of the work. The leader takes any part
that nobody has claimed, so it never waits for a helper to start.
"""

from concurrent.futures import Future
from typing import Any

import numpy as np

from riskbound._runtime.atomics import observe, raise_to, yield_core
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import load, store
from riskbound._runtime.threads import start_helper, thread_count
from riskbound._runtime.types import Array
from riskbound._solvers.trees.grower import Growth, advance, search
from riskbound._solvers.trees.rows import Gradients, Rows, move_rows, sum_rows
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
        self._searchers = len(growth.candidates)
        self._size = max(len(rows.ranges), self._searchers)
        self._arrays = np.zeros(_LINE * self._size, np.int64), growth, rows, gradients
        self._helpers: dict[int, Future[None]] = {}

    def grow(self) -> None:
        """Run the steps from ROOT to FINISH."""
        threads = min(self._size, thread_count())
        for own in range(1, threads):
            if own not in self._helpers or self._helpers[own].done():
                self._helpers[own] = start_helper(_work, own, 0, *self._arrays)
        _work(0, min(threads, self._searchers), *self._arrays)


@compiled(allocates=False)
def _work(
    own: int, searchers: int, board: Array, growth: Growth, rows: Rows, gradients: Gradients
) -> None:
    """Thread 0 leads, and has the columns cut among `searchers`. The others help."""
    step, rules, histograms = growth.step[0], growth.rules[0], growth.histograms
    leads, by_rows, searching, ticket = own == 0, len(rows.ranges) > 1, False, 0
    while True:
        if leads:
            parts = searchers if searching else len(rows.ranges)
            posted = parts > 1 and (searching or _is_worth_posting(step))
            if posted:
                # A ticket holds a serial number, the number of parts, and the phase.
                ticket = (observe(board, _POSTED) | 255) + 1 + 2 * parts + searching
                raise_to(board, _POSTED, ticket)
        else:
            ticket = _wait(board, np.int64(_POSTED), ticket + 1, np.int64(_MOST_LOOKS))
            if ticket == _NEVER:
                return
            posted, parts, searching = True, (ticket & 255) >> 1, ticket & 1 == 1
        for part in range(own, parts if leads or own >= parts else own + 1):
            spare = rules.kept_slots + 2 + (part - 1) * rules.most_built
            if part and posted and raise_to(board, _LINE * part + _CLAIMED, ticket) >= ticket:
                if leads:
                    _wait(board, _LINE * part + _DONE, ticket, np.int64(_NEVER))
                    if not searching:
                        _merge(histograms, step, spare)
                continue
            if searching:
                low, high = step.n_columns * part // parts, step.n_columns * (part + 1) // parts
                row_part, slot, clear = 0, step.slot, True
            else:
                move_rows(rows, gradients, step, part)
                low, high = 0, step.n_columns
                row_part, slot, clear = part, step.slot if leads else spare, part == own
            if searching != by_rows:
                sum_rows(rows, step, row_part, growth.columns[low:high], histograms, slot, clear)
            if searching:
                search(growth, part, low, high)
            if not leads:
                raise_to(board, _LINE * part + _DONE, ticket)
        if leads:
            if step.kind == FINISH:
                return
            if searching:
                advance(growth, parts)
            searching = not searching


@compiled(inline=True, allocates=False, internal=True)
def _is_worth_posting(step: Any) -> bool:
    saved = step.n_rows * (4 + step.n_columns // 2)
    spent = _CYCLES_TO_POST + _CYCLES_A_SUM * step.n_built * step.size
    return bool(step.kind != SPLIT or saved > spent)


@compiled(inline=True, allocates=False, internal=True)
def _merge(histograms: Array, step: Any, spare: int) -> None:
    """Add a helper's histograms, in the slots from `spare`, to the leader's."""
    for i in range(step.n_built):
        into, given = (step.slot + i) * histograms.shape[1], (spare + i) * histograms.shape[1]
        for at in range(0, step.size if step.built[i] != NO_LEAF else 0, GROUP):
            both = load(histograms, into + at, GROUP) + load(histograms, given + at, GROUP)
            store(histograms, into + at, both)


@compiled(inline=True, allocates=False, internal=True)
def _wait(board: Array, counter: int, least: int, most_looks: int) -> int:
    """The counter's value once it is at least `least`, or _NEVER if that takes too many looks."""
    looks, value = 0, observe(board, counter)
    while value < least and looks < most_looks:
        looks, value = looks + 1, observe(board, counter)
        if looks > _LOOKS_BEFORE_YIELDING:
            yield_core()
    return _NEVER if value < least else value
