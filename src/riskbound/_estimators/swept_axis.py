"""An axis whose candidates cost so little that a search need not stop at the first peak."""

from dataclasses import dataclass

from riskbound._estimators.path import Axis


@dataclass(frozen=True, kw_only=True)
class SweptAxis(Axis):
    """Every step from `start` to `end`, a more flexible value, is tried."""

    end: float
