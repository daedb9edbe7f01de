"""Whether more rows would help: the chosen settings, refitted on fewer."""

import numpy as np

from riskbound._estimators.path import Fold
from riskbound._runtime.deadline import out_of_time
from riskbound._workflow.families.family import Candidate
from riskbound._workflow.model.record import LearningCurve

_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
_FEWEST_ROWS = 10
# Folds are averaged until they have tested this many rows.
_TESTED_ROWS = 1_000
# A fall in loss over the last doubling of the rows that counts as still improving.
_STILL_FALLING = 0.03
# The curves have met when the training loss is within this share of the other.
_MET = 0.1


def learning_curve(winner: Candidate, unit: float, loss_name: str) -> LearningCurve | None:
    """Losses are multiplied by `unit`. None if there are too few rows, or no time is left."""
    sample = winner.sample.head(winner.path["rows"])
    folds = sample.folds()
    folds = folds[: 1 + _TESTED_ROWS // len(folds[0].test)]
    shares = [share for share in _SHARES if share * len(folds[0].train) >= _FEWEST_ROWS]
    if len(shares) < 2 or out_of_time():
        return None
    parts = [
        Fold(sample.subsample(fold.train, int(share * len(fold.train)), of_each_class=1), fold.test)
        for share in shares
        for fold in folds
    ]
    # Testing on some training rows as well gives the training loss from the same fit.
    both = [Fold(train, np.concatenate([test, train[:_TESTED_ROWS]])) for train, test in parts]
    scores = winner.family.retest(winner, sample, both).scores
    predicted = scores[:, 0]
    if winner.calibration is not None:
        predicted = winner.calibration.probabilities(scores).argmax(axis=1)
    results = np.split(predicted, np.cumsum([len(fold.test) for fold in both])[:-1])
    if out_of_time():
        return None
    table = [
        (
            len(train),
            unit * sample.mean_loss(train[:_TESTED_ROWS], result[len(test) :]),
            unit * sample.mean_loss(test, result[: len(test)]),
        )
        for (train, test), result in zip(parts, results, strict=True)
    ]
    rows, training, validation = np.reshape(table, (len(shares), -1, 3)).mean(axis=1).T
    return {
        "rows": [round(count) for count in rows.tolist()],
        "loss_name": loss_name,
        "training": training.tolist(),
        "validation": validation.tolist(),
        "verdict": _verdict(training, validation),
    }


def _verdict(training: np.ndarray, validation: np.ndarray) -> str:
    fall = 1 - validation[-1] / validation[-2] if validation[-2] > 0 else 0.0
    if fall > _STILL_FALLING and training[-1] < (1 - _MET) * validation[-1]:
        return f"More data would probably help: the last doubling cut the loss by {fall:.0%}."
    reason = "the curves have met" if fall > _STILL_FALLING else "the curve has levelled off"
    return (
        f"More rows of the same kind would probably help little, as {reason}. "
        "They would still tighten the bound."
    )
