"""Tuning one family on growing samples, each search starting from the last one's best settings.

No decision looks at the clock unless there is a time limit, so a seed fixes the result.
"""

import math
from dataclasses import replace

from riskbound._estimators.path import Fold
from riskbound._runtime.deadline import out_of_time, without_time_limit
from riskbound._workflow.families.family import Candidate, Family
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

_FIRST_ROWS = 2_000
_GROWTH = 4
# A sample within this factor of the most rows is skipped for them.
_NEARLY_ALL = 1.6
# More rows than this no longer move the best regularisation.
_MOST_TUNING_ROWS = 100_000
_STAND_IN_ROWS = 30_000


def tune_family(
    family: Family, data: Dataset, source: Source, common: list[Fold] | None
) -> Candidate:
    """The family's best settings, tested on the `common` folds if it can afford that.

    It always has a result, even if time is up.
    """
    if family.budgeted:
        return family.tune(data, common or family.folds(data), None)
    best: Candidate | None = None
    limit = family.max_tuning_rows(data)
    for size in _sample_sizes(len(data), limit):
        sample = data.head(size)
        folds = family.folds(sample)
        found = family.tune(sample, folds, best)
        if out_of_time() and not found.converged and best is None:
            with without_time_limit():
                return family.retest(found, sample, folds)
        best = best if out_of_time() and not found.converged else found
        if out_of_time():
            break
    assert best is not None
    if (stand_in := family.stand_in(best, source)) is not None:
        sample = data.head(_STAND_IN_ROWS)
        return stand_in.tune(sample, sample.folds(few=True)[:1], best)
    # One candidate costs far less than a search, so it is tested beyond the search's limit.
    if common is None or out_of_time() or len(data) > _GROWTH * limit:
        return best
    if len(best.sample) == len(data) and len(best.folds) == len(common):
        return best
    again = family.retest(replace(best, fitted=None), data, common)
    return best if out_of_time() else again


def _sample_sizes(n_rows: int, limit: float) -> list[int]:
    most = int(min(n_rows, _MOST_TUNING_ROWS, limit))
    sizes, size = [], _FIRST_ROWS
    while size * _NEARLY_ALL < most:
        sizes.append(size)
        size *= _GROWTH
    # Where a search is dear enough to be limited, doubling the rows is not worth another.
    if math.isfinite(limit) and sizes and most <= 2 * sizes[-1]:
        return sizes
    return [*sizes, most]
