"""PathSearchCV without a grid: explore a subsample first where the data is large."""

from contextlib import suppress

import numpy as np
from sklearn.base import is_classifier

from riskbound._runtime.deadline import seconds_left, time_limit
from riskbound._runtime.errors import InputError
from riskbound._selection.cross_validation import CrossValidation
from riskbound._selection.explorer import Exploration, explore
from riskbound._selection.folds import LeaveOneOutFolds, nested_order, restrict
from riskbound._selection.sample import is_pairwise
from riskbound._selection.trial import Params

# A kernel fit on a quarter of the rows costs about a sixteenth as much.
_SHRINK = 4
# Fewer rows than this mislead about where the good region lies, and are cheap anyway.
_LEAST_SUBSAMPLE = 1000
# The share of a time limit that the subsamples may use.
_SUBSAMPLE_TIME_SHARE = 0.4


def search_without_grid(validation: CrossValidation) -> Exploration:
    """Explore the estimator's own axes."""
    axes = validation.axes()
    if axes is None:
        raise InputError(
            f"{validation.estimator!r} does not say which parameters to search. Pass param_grid."
        )
    # With one axis, warm starts make the whole walk cost little more than its slowest fit.
    starts = _search_subsample(validation) if len(axes) > 1 else None
    return explore(axes, validation.run, starts)


def _search_subsample(validation: CrossValidation) -> Params | None:
    """The best parameters on a subsample, where hopeless regions are cheap to rule out."""
    estimator, sample = validation.estimator, validation.sample
    size = len(sample) // _SHRINK
    if size < _LEAST_SUBSAMPLE:
        return None
    labels = np.ravel(sample.y) if is_classifier(estimator) else None
    rows = np.sort(nested_order(len(sample), labels)[:size])
    subsample = sample.take(rows, rows if is_pairwise(estimator) else None)
    folds = (
        LeaveOneOutFolds(size, np.arange(size))
        if isinstance(validation.folds, LeaveOneOutFolds)
        else restrict(validation.folds, rows, len(sample))
    )
    # A subsample can be unfit for use, say by losing every row with weight, when the data is not.
    with suppress(ValueError), time_limit(_SUBSAMPLE_TIME_SHARE * seconds_left()):
        if folds:
            on_subsample = CrossValidation(estimator, subsample, folds, validation.settings)
            best = search_without_grid(on_subsample).best
            return best.params if np.isfinite(best.mean) else None
    return None
