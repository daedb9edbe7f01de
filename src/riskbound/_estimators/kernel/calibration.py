"""Platt's sigmoid for one pair of classes, fitted to cross-validated scores as in LIBSVM."""

from typing import Any

import numpy as np

from riskbound._estimators.kernel.trainers import FittedTask, Trainer, WarmStart
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import Task
from riskbound._solvers.dual.start import Start
from riskbound._solvers.platt import Sigmoid, fit_sigmoid

FOLDS = 5
# Makes certain a pair that has one class only, whose score is always -1 or +1.
_CERTAIN = Sigmoid(-40.0, 0.0)


def calibrate(
    estimator: Any, trainer: Trainer, task: Task, part: FittedTask, weights: Array, order: Array
) -> Sigmoid:
    """`weights` are all rows' own, without class weights, and `order` shuffles all rows."""
    rarer = min(np.count_nonzero(task.targets > 0), np.count_nonzero(task.targets < 0))
    if rarer == 0:
        return _CERTAIN
    scores = part.fitted.copy()
    folds = np.empty(len(scores), dtype=np.int64)
    folds[np.lexsort((order[task.rows], task.targets))] = np.arange(len(scores)) % FOLDS

    def hold_out(fold: int) -> None:
        """Rows keep their training scores if time is up, or if nu is infeasible without them."""
        if out_of_time():
            return
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        warm = part.warm
        if warm and isinstance(warm.start, Start):
            warm = WarmStart(warm.C, Start(warm.start.beta[kept]))
        try:
            rest = estimator._train_one(trainer, task.take(kept), warm)
        except InputError:
            return
        scores[held] = trainer.scores(rest, task.rows[held])

    if rarer >= FOLDS:
        parallel_map(hold_out, range(FOLDS))
    return fit_sigmoid(scores, task.targets, weights[task.rows])
