"""The scores that cross-validation inside the training rows suggests. They are not certified."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskbound._functions.decision import class_scores
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._workflow.learn import Learnt, fit_family
from riskbound._workflow.prepare import Prepared
from riskbound._workflow.race import Entry, cross_validate, enter
from riskbound._workflow.scores import classification_scores, margins_of, regression_scores

# On this few rows the best of many settings is mostly the luckiest, so each fold tunes its own.
_NESTED_ROWS = 300
_REPEATS = 2


def estimate(prepared: Prepared, learnt: Learnt) -> dict[str, float]:
    """From the search's own folds or, where no certificate will follow, from repeated new ones."""
    winner = learnt.race.winner
    rounds = [(winner, winner.scores())]
    if prepared.uncertified is not None:
        with suppress(InputError):  # A fold's own folds may have too few groups.
            repeats = range(1 if winner.sample.times is not None else _REPEATS)
            rounds = [_again(winner, seed) for seed in repeats if not out_of_time()] or rounds
    found = [_scores(prepared, learnt, entry, scores) for entry, scores in rounds]
    return {
        name: float(np.mean([each[name] for each in found if name in each])) for name in found[0]
    }


def _again(winner: Entry, seed: int) -> tuple[Entry, Array]:
    sample = winner.sample.reshuffled(seed)
    entry = replace(winner, sample=sample, folds=sample.folds())
    if len(sample) > _NESTED_ROWS:
        return entry, replace(entry, results=cross_validate(entry, sample, entry.folds)).scores()
    scores = []
    for train, test in entry.folds:
        part = sample.take(train)
        params = enter(winner.family, part, part.folds(), None).params
        scores.append(fit_family(winner.family, params, part).function.scores(sample.X[test]))
    return entry, np.vstack(scores)


def _scores(prepared: Prepared, learnt: Learnt, entry: Entry, scores: Array) -> dict[str, float]:
    tested, posing = entry.sample.take(entry.tested), learnt.posing
    rows = tested.once() if prepared.dependence.copies else slice(None)
    truth, scores = tested.y[rows], scores[rows]
    if (decision := learnt.decision) is None:
        predicted = (scores[:, 0] * posing.scale + posing.centre).clip(prepared.floor, np.inf)
        return regression_scores(truth * posing.scale + posing.centre, predicted)
    margins = margins_of(class_scores(scores, tested.n_classes, decision.pairwise), truth)
    return classification_scores(truth, decision.classes(scores), margins, prepared.positive)
