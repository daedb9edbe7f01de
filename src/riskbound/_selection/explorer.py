"""The search without a grid.

Candidates lie on a lattice: along each axis, ``start * step**k``. The explorer walks the last
axis outwards until the scores turn down or level off, and does the same along each earlier axis
with the best of a whole inner walk as its score. It then tries half steps around the winner, and
keeps stepping outwards for as long as the winner lies on an edge of what has been tried.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeAlias

from riskbound._estimators.path import Axis
from riskbound._estimators.swept_axis import SweptAxis
from riskbound._runtime.deadline import out_of_time
from riskbound._selection.trial import Params, Trial

# A position on the lattice, in steps from the start; larger is more flexible.
Point: TypeAlias = tuple[float, ...]
# Scores a batch of candidates, in order. The list is cut short when time runs out.
Evaluate: TypeAlias = Callable[[list[Params]], list[Trial]]

# Steps taken past a peak: cross-validation curves are rough enough to dip once and recover.
_PATIENCE = 2
# Steps across which a walk that has seen nothing but equal scores keeps looking for a slope.
_PLATEAU_SPAN = 8
# In standard errors: a gain too small to be worth a slower fit, and a loss that will not recover.
_NEGLIGIBLE = 0.1
_HOPELESS = 3.0
# Scores that agree to this share of their size differ only by rounding.
_TIE = 1e-9


@dataclass(frozen=True)
class Exploration:
    """Every trial in the order made, and the winner.

    `edges` names the axes along which the winner is the largest or smallest value tried.
    """

    trials: list[Trial]
    best: Trial
    edges: list[str]
    timed_out: bool


def explore(
    axes: Sequence[Axis], evaluate: Evaluate, starts: Mapping[str, float] | None = None
) -> Exploration:
    """Find the best candidate. `starts`, found on a subsample, make the search a local one."""
    if starts:
        axes = [replace(axis, start=starts.get(axis.name, axis.start)) for axis in axes]
    explorer = _LatticeSearch(axes, evaluate, patience=1 if starts else _PATIENCE)
    timed_out = False
    try:
        explorer.search(refine=not starts or len(axes) == 1)
    except _OutOfTime:
        timed_out = True
    best = explorer.winner()
    edges = [axes[depth].name for depth, _ in explorer.edges(best)]
    return Exploration(list(explorer.trials.values()), explorer.at[best], edges, timed_out)


def ties(score: float, best: float) -> bool:
    """Whether `score` is as good as `best`, up to rounding."""
    return score >= best or math.isclose(score, best, rel_tol=_TIE)


class _OutOfTime(Exception):
    """Raised to leave the nested loops when the time limit is reached."""


class _LatticeSearch:
    """The state of a search: the trial at each lattice point that has been visited."""

    def __init__(self, axes: Sequence[Axis], evaluate: Evaluate, patience: int) -> None:
        self.axes = axes
        self.evaluate = evaluate
        self.patience = patience
        self.ranges = [_lattice_range(axis) for axis in axes]
        self.at: dict[Point, Trial] = {}
        # Keyed by value, because points on an integer axis can round to the same candidate.
        self.trials: dict[tuple[float, ...], Trial] = {}

    def search(self, refine: bool) -> None:
        if not self.axes:
            self.visit([()])
            return
        self.walk((), (0.0,) * len(self.axes))
        self.leave_edges()
        if refine:
            self.visit(product(*((k - 0.5, k, k + 0.5) for k in self.winner())))
            self.leave_edges()

    def walk(self, outer: Point, guess: Point) -> Point:
        """The best point that begins with `outer`, looked for around `guess`."""
        depth = len(outer)
        low, high = self.ranges[depth]
        centre = min(max(guess[depth], low), high)
        line: dict[float, Point] = {}
        steps = [centre, centre - 1, *(centre + k for k in range(1, 1 + _reach(self.axes[depth])))]
        while steps := [k for k in steps if low <= k <= high]:
            if depth == len(self.axes) - 1:
                line |= {k: (*outer, k) for k in steps}
                self.visit(line.values())
            else:
                for k in steps:
                    neighbour = line.get(k - 1) or line.get(k + 1) or guess
                    line[k] = self.walk((*outer, k), neighbour)
            steps = self.next_steps(line)
        return max(sorted(line.values()), key=lambda point: self.at[point].mean)

    def next_steps(self, line: Mapping[float, Point]) -> list[float]:
        """The steps beyond either end of a line that are worth taking."""
        trials = [self.at[line[k]] for k in sorted(line)]
        leader = max(self.trials.values(), key=lambda trial: trial.mean)
        contending = max(trial.mean for trial in trials) >= leader.mean - leader.noise
        patience = self.patience if contending else 1
        steps = []
        if _promising(trials[::-1], patience):
            steps.append(min(line) - 1)
        if trials[-1].converged and _promising(trials, patience):
            steps.append(max(line) + 1)
        return steps

    def leave_edges(self) -> None:
        """Step outwards from the winner until it is surrounded, or has reached a limit."""
        visited = 0
        while len(self.at) > visited:
            visited = len(self.at)
            best = self.winner()
            self.visit(
                (*best[:depth], best[depth] + direction, *best[depth + 1 :])
                for depth, direction in self.edges(best)
                if direction < 0 or self.at[best].converged
            )

    def visit(self, points: Iterable[Point]) -> None:
        """Score those of the points that are new and within the limits, as one batch."""
        values = {
            point: tuple(map(_value, self.axes, point))
            for point in sorted(points)
            if all(low <= k <= high for k, (low, high) in zip(point, self.ranges, strict=True))
        }
        new = [value for value in dict.fromkeys(values.values()) if value not in self.trials]
        if new and not (self.trials and out_of_time()):
            names = [axis.name for axis in self.axes]
            batch = [dict(zip(names, value, strict=True)) for value in new]
            self.trials.update(zip(new, self.evaluate(batch), strict=False))
        self.at |= {
            point: self.trials[value] for point, value in values.items() if value in self.trials
        }
        if any(value not in self.trials for value in new):
            raise _OutOfTime

    def winner(self) -> Point:
        """The best point. Among equals, the simplest of those that lie on the fewest edges."""
        top = max(trial.mean for trial in self.trials.values())
        tied = [point for point, trial in self.at.items() if ties(trial.mean, top)]
        return min(tied, key=lambda point: (len(self.edges(point)), sum(point), point))

    def edges(self, point: Point) -> list[tuple[int, int]]:
        """The (axis, direction) pairs in which no value beyond `point`'s has been tried."""
        found = []
        for depth, axis in enumerate(self.axes):
            value, tried = _value(axis, point[depth]), [values[depth] for values in self.trials]
            growing = 1 if axis.step > 1 else -1
            if value == max(tried):
                found.append((depth, growing))
            # No count is smaller than one, so that is an end and not an edge.
            if value == min(tried) and not (axis.integer and value == 1):
                found.append((depth, -growing))
        return found


def _promising(trials: Sequence[Trial], patience: int) -> bool:
    """Whether to take another step past the last of these neighbouring trials."""
    peak = max(trials, key=lambda trial: trial.mean)
    floor = peak.mean - _NEGLIGIBLE * peak.noise
    level = [index for index, trial in enumerate(trials) if ties(trial.mean, floor)]
    end = len(trials) - 1
    fallen = not ties(trials[end].mean, peak.mean - _HOPELESS * peak.noise)
    if fallen or end - level[-1] >= patience:
        return False
    climbed = level[0] > 0
    return end - level[0] < (patience if climbed else _PLATEAU_SPAN)


def _reach(axis: Axis) -> int:
    """The steps upwards that are taken before any score has been seen."""
    if not isinstance(axis, SweptAxis):
        return 1
    return max(1, math.ceil(math.log(axis.end / axis.start, axis.step)))


def _lattice_range(axis: Axis) -> tuple[float, float]:
    """The whole steps that reach an axis's limits; `_value` stops the last one at the limit."""
    ends = [math.log(limit / axis.start, axis.step) for limit in axis.limits]
    return math.floor(min(ends) + _TIE), math.ceil(max(ends) - _TIE)


def _value(axis: Axis, k: float) -> float:
    value = min(max(axis.start * axis.step**k, min(axis.limits)), max(axis.limits))
    return round(value) if axis.integer else float(value)
