"""What kernel ridge costs, and so how large a fit may be within a budget of work.

Work is counted in the seconds that one core of 90 float32 GFLOPS would take. It is never timed, so
the load on the machine cannot change a model.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from riskbound._solvers.ridge.nystrom import MOST_KEPT_VALUES

_FLOP = 1 / 90e9
# 1 GiB of float32 in the exact factor, and 0.75 GiB in Nyström's two.
MOST_EXACT_ROWS = 16_384
MOST_LANDMARKS = 10_000


@dataclass(frozen=True)
class Costs:
    """For rows of `width` coordinates, `outputs` targets, and a penalty for rows of weight 1."""

    width: int
    outputs: int
    alpha: float = 1.0

    @property
    def passes(self) -> int:
        """About how many passes a Nyström solve takes."""
        return int(min(40, 8 + 1.3 / self.alpha**0.5))

    @property
    def _value(self) -> float:
        """One float32 kernel value."""
        return 0.8e-9 + 2.5 * self.width * _FLOP

    def sample_fit(self, rows: int) -> float:
        """A fit with its gradients, scored on 1.5 times as many rows."""
        each = 2 * self._value + 2e-9 + 10 * self.outputs * _FLOP
        return 1e-3 + rows**3 / 3 * _FLOP + 2.5 * rows**2 * each

    def factor(self, rows: int) -> float:
        return rows**3 / 3 * _FLOP + rows**2 / 2 * (self._value + 1e-9)

    def exact(self, rows: int) -> float:
        return self.factor(rows) + rows**2 * (self._value + 4 * self.outputs * _FLOP)

    def nystrom(self, rows: int, landmarks: int) -> float:
        values, products = rows * landmarks, 0.5e-9 + 6 * self.outputs * _FLOP
        sample = self.sample(rows, landmarks)
        passes = self.passes * (1 - sample / landmarks / 10)
        # A float64 pass costs two others, and about two are made.
        computed = 4 + (1 if values <= MOST_KEPT_VALUES else passes)
        factors = (landmarks + 2 * sample) * landmarks**2 * _FLOP
        return (
            factors + computed * values * self._value + passes * (values + landmarks**2) * products
        )

    def sample(self, rows: int, landmarks: int) -> int:
        """Further rows for the preconditioner. Five for each landmark halve the passes."""
        return 0 if rows < 8 * landmarks else min(5 * landmarks, rows * self.passes // 300)

    def landmarks(self, rows: int, work: float) -> int:
        """As many as `work` affords, which may be none."""
        return largest(lambda count: self.nystrom(rows, count), work, 0, min(rows, MOST_LANDMARKS))


def largest(cost: Callable[[int], float], work: float, least: int, most: int) -> int:
    """The greatest size up to `most` whose cost is within `work`, but at least `least`."""
    return min(most, max(least, bisect_right(range(1, most + 1), work, key=cost)))
