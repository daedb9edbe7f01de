"""One candidate's record."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from riskbound._runtime.types import Array

Params: TypeAlias = dict[str, Any]

# A single split shows no spread, so its score is taken to be good to this share of itself.
_SINGLE_SPLIT_NOISE = 0.005


@dataclass(frozen=True, eq=False)
class Trial:
    """`scores` has the deciding score on each fold: higher is better, and NaN is a failure.

    `columns` has everything else that was measured on each fold, named as in `cv_results_`.
    """

    params: Params
    scores: Array
    converged: bool = True
    columns: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def mean(self) -> float:
        """The mean score; a candidate that failed on any fold comes last."""
        mean = float(np.mean(self.scores))
        return -math.inf if math.isnan(mean) else mean

    @cached_property
    def noise(self) -> float:
        """The standard error of the mean."""
        if not math.isfinite(self.mean):
            return 0.0
        if len(self.scores) == 1:
            return _SINGLE_SPLIT_NOISE * abs(self.mean)
        return float(np.std(self.scores, ddof=1)) / math.sqrt(len(self.scores))


def same_value(first: Any, second: Any) -> bool:
    """Equality that is safe for arrays and estimators, which count only if they are one object."""
    if isinstance(first, Real | str) and type(first) is type(second):
        return first is second or bool(first == second)
    return first is second
