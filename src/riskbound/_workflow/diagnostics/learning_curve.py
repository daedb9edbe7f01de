"""Whether more rows would help: the chosen settings, refitted on fewer."""

import math
from contextlib import suppress

import numpy as np

from riskbound._estimators.path import Fold
from riskbound._functions.function import Function
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError, collecting_warnings
from riskbound._runtime.types import Array
from riskbound._workflow.families.family import Unsuited
from riskbound._workflow.model.record import LearningCurve
from riskbound._workflow.search.blend import row_losses
from riskbound._workflow.search.learn import LearntModel

# Of a fold's rows. Fitting on both costs under half of what the fold did.
_SHARES = (1 / 9, 1 / 3)
_FEWEST_ROWS, _MOST_ROWS = 10, 18_000
_SCORED_ROWS = 1_500
# A fall in loss for a doubling of the rows that counts as still improving.
_STILL_FALLING = 0.03
# The curves have met when the training loss is within this share of the other.
_MET = 0.1


def learning_curve(learnt: LearntModel) -> LearningCurve | None:
    """Of the heaviest member, on its first fold. None if there are too few rows, or no time."""
    (candidate, fitted, _), comparison = learnt.chosen[0], learnt.comparison
    sample, (train, test) = candidate.sample, candidate.folds[0]
    test = test[:_SCORED_ROWS]

    def loss(rows: Array, scores: Array) -> float:
        truth = comparison.data.y[sample.positions()[rows]]
        losses = row_losses(candidate.output(scores), truth, comparison.metric)
        return float(np.average(losses, weights=sample.weights[rows]))

    def on(function: Function, rows: Array) -> float:
        return loss(rows[:_SCORED_ROWS], function.scores(sample.X[rows[:_SCORED_ROWS]]))

    points, most = [], min(len(train), _MOST_ROWS / math.sqrt(sample.n_outputs))
    for size in (int(share * most) for share in _SHARES):
        if size >= _FEWEST_ROWS and not out_of_time():
            rows = sample.subsample(train, size, of_each_class=1)
            with suppress(InputError, Unsuited), collecting_warnings():
                function = candidate.family.fit_fold(
                    sample, Fold(rows, test), candidate.params
                ).function
                points.append((len(rows), on(function, rows), on(function, test)))
    if not points or out_of_time():
        return None
    # The search and the final fit have already paid for the last point.
    points.append(
        (len(train), on(fitted.function, train), loss(test, candidate.scores[: len(test)]))
    )
    sizes, training, validation = np.transpose(points)
    return {
        "rows": [int(size) for size in sizes],
        "loss_name": comparison.loss_name,
        "training": training.tolist(),
        "validation": validation.tolist(),
        "verdict": _verdict(training, validation, math.log2(sizes[-1] / sizes[-2])),
    }


def _verdict(training: Array, validation: Array, doublings: float = 1.0) -> str:
    fall = 1 - (validation[-1] / validation[-2]) ** (1 / doublings) if validation[-2] > 0 else 0.0
    if fall > _STILL_FALLING and training[-1] < (1 - _MET) * validation[-1]:
        return f"More data would probably help: each doubling has cut the loss by {fall:.0%}."
    reason = "the curves have met" if fall > _STILL_FALLING else "the curve has levelled off"
    return (
        f"More rows of the same kind would probably help little, as {reason}. "
        "They would still tighten the bound."
    )
