"""The scores that cross-validation inside the training rows suggests. They are not certified."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskbound._functions.decision import class_scores
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.scores import (
    classification_scores,
    margins_of,
    regression_scores,
)
from riskbound._workflow.search.halving import Candidate, cross_validate, tune_family
from riskbound._workflow.search.learn import LearntModel, fit_family
from riskbound._workflow.sources.prepare import PreparedData

# On this few rows the best of many settings is mostly the luckiest, so each fold tunes its own.
_NESTED_ROWS = 300
_REPEATS = 2


def estimate(prepared: PreparedData, learnt: LearntModel) -> dict[str, float]:
    """From the search's own folds or, where no certificate will follow, from repeated new ones."""
    winner = learnt.search.winner
    rounds = [(winner, winner.scores())]
    if prepared.uncertified is not None:
        with suppress(InputError):  # A fold's own folds may have too few groups.
            repeats = range(1 if winner.sample.times is not None else _REPEATS)
            rounds = [_again(winner, seed) for seed in repeats if not out_of_time()] or rounds
    found = [_scores(prepared, learnt, candidate, scores) for candidate, scores in rounds]
    return {
        name: float(np.mean([each[name] for each in found if name in each])) for name in found[0]
    }


def _again(winner: Candidate, seed: int) -> tuple[Candidate, Array]:
    sample = winner.sample.reshuffled(seed)
    candidate = replace(winner, sample=sample, folds=sample.folds())
    if len(sample) > _NESTED_ROWS:
        return candidate, replace(
            candidate, results=cross_validate(candidate, sample, candidate.folds)
        ).scores()
    scores = []
    for train, test in candidate.folds:
        part = sample.take(train)
        params = tune_family(winner.family, part, part.folds(), None).params
        scores.append(fit_family(winner.family, params, part).function.scores(sample.X[test]))
    return candidate, np.vstack(scores)


def _scores(
    prepared: PreparedData, learnt: LearntModel, candidate: Candidate, scores: Array
) -> dict[str, float]:
    tested, transform = candidate.sample.take(candidate.tested), learnt.transform
    rows = tested.once() if prepared.dependence.copies else slice(None)
    truth, scores = tested.y[rows], scores[rows]
    if (decision := learnt.decision) is None:
        predicted = (scores[:, 0] * transform.scale + transform.centre).clip(prepared.floor, np.inf)
        return regression_scores(truth * transform.scale + transform.centre, predicted)
    margins = margins_of(class_scores(scores, tested.n_classes, decision.pairwise), truth)
    return classification_scores(truth, decision.classes(scores), margins, prepared.positive)
