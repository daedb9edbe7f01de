"""Finding the parameters for which a given grid may stop short of the best value."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from riskbound._selection.explorer import ties
from riskbound._selection.trial import Trial, same_value

# Numbers that label a setting rather than measure it.
_UNORDERED = ("random_state", "seed", "n_jobs", "verbose")
# Shares, for which 1 is the end of the scale.
_SHARES = ("l1_ratio", "nu", "subsample")


def grid_edges(trials: Sequence[Trial], best: Trial) -> list[str]:
    """The numeric parameters along which the score still rises at the grid's last value."""
    return [name for name in best.params if _on_edge(name, trials, best)]


def _on_edge(name: str, trials: Sequence[Trial], best: Trial) -> bool:
    value, own_name = best.params[name], name.rpartition("__")[2]
    if not _is_number(value) or own_name in _UNORDERED or value == 0 or math.isinf(value):
        return False
    line = [trial for trial in trials if _differs_only_in(name, trial, best)]
    others = [trial for trial in line if _is_number(trial.params[name])]
    if not others or any(ties(trial.mean, best.mean) for trial in others):
        return False
    values = [trial.params[name] for trial in others]
    if value > max(values):
        # None, as in max_depth, stands for no limit.
        unlimited = any(trial.params[name] is None for trial in line)
        return not (unlimited or (value == 1 and own_name in _SHARES))
    counts = all(isinstance(each, Integral) for each in [value, *values])
    least_count = counts and value == 1 and own_name.startswith(("n_", "min_", "max_", "degree"))
    return value < min(values) and not least_count


def _differs_only_in(name: str, trial: Trial, best: Trial) -> bool:
    return trial.params.keys() == best.params.keys() and all(
        same_value(value, best.params[key]) == (key != name) for key, value in trial.params.items()
    )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
