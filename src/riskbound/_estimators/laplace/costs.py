"""What each step costs, and so how large it may be within a budget of work.

Work is counted in the seconds that one core of 90 float32 GFLOPS would take. It is never timed, so
a seed fixes the model on any machine.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from riskbound._solvers.ridge.nystrom import MOST_KEPT_VALUES

_FLOP = 1 / 90e9
# The passes that a Nyström solve is expected to take, with a float64 one counted twice.
NYSTROM_PASSES = 24
# 1 GiB of float32 in the exact factor, and 0.75 GiB in Nyström's two.
MOST_EXACT_ROWS = 16_384
MOST_LANDMARKS = 10_000


def default_work(n_rows: int, n_outputs: int) -> float:
    """About a third of the time that default gradient boosting takes on such a table."""
    return max(0.15, min(n_rows, 8000 * (n_rows / 8000) ** 0.7) / 2000 * n_outputs**0.3)


@dataclass(frozen=True)
class Costs:
    """For rows of `width` coordinates and `outputs` targets."""

    width: int
    outputs: int

    @property
    def _value(self) -> float:
        """One float32 kernel value."""
        return 0.7e-9 + 2.5 * self.width * _FLOP

    def sample_fit(self, rows: int) -> float:
        """With its gradients, and about 1.5 times as many held rows."""
        return 1e-3 + rows**3 / 3 * _FLOP + 2.5 * rows**2 * (1.5 * self._value + 2e-9)

    def factor(self, rows: int) -> float:
        return rows**3 / 3 * _FLOP + rows**2 / 2 * (self._value + 1e-9)

    def exact(self, rows: int) -> float:
        return self.factor(rows) + rows**2 * (self._value + 4 * self.outputs * _FLOP)

    def nystrom(self, rows: int, landmarks: int) -> float:
        values, products = rows * landmarks, 0.4e-9 + 5 * self.outputs * _FLOP
        computed = 5 if values <= MOST_KEPT_VALUES else NYSTROM_PASSES
        solves = NYSTROM_PASSES * landmarks**2 * products
        passes = values * (computed * self._value + NYSTROM_PASSES * products)
        return landmarks**3 * _FLOP + solves + passes


def largest(cost: Callable[[int], float], work: float, least: int, most: int) -> int:
    """The greatest size up to `most` whose cost is within `work`, but at least `least`."""
    return min(most, max(least, bisect_right(range(1, most + 1), work, key=cost)))
