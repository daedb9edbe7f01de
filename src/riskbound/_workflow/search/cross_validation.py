"""The scores that cross-validation inside the training rows suggests. They are not certified."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._workflow.evaluation.scores import (
    classification_scores,
    margins_of,
    regression_scores,
)
from riskbound._workflow.families.family import Candidate
from riskbound._workflow.search.learn import LearntModel
from riskbound._workflow.sources.prepare import PreparedData

# On this few rows the best of many settings is mostly the luckiest, so each fold tunes its own.
_NESTED_ROWS = 300
_REPEATS = 2


def cross_validated_scores(prepared: PreparedData, learnt: LearntModel) -> dict[str, float]:
    """From the search's own folds or, where no certificate will follow, from repeated new ones."""
    rounds = [winner := learnt.search.winner]
    if prepared.uncertified is not None:
        with suppress(InputError):  # A fold's own folds may have too few groups.
            repeats = range(1 if winner.sample.times is not None else _REPEATS)
            rounds = [_again(winner, seed) for seed in repeats if not out_of_time()] or rounds
    found = [_scores(prepared, learnt, candidate) for candidate in rounds]
    return {
        name: float(np.mean([each[name] for each in found if name in each])) for name in found[0]
    }


def _again(winner: Candidate, seed: int) -> Candidate:
    family, sample = winner.family, winner.sample.reshuffled(seed)
    folds = sample.folds()
    if len(sample) > _NESTED_ROWS:
        return family.retest(winner, sample, folds)
    scores = []
    for train, test in folds:
        part = sample.take(train)
        params = family.tune(part, part.folds(), None).params
        scores.append(family.fit(part, params).function.scores(sample.X[test]))
    return replace(winner, sample=sample, folds=folds, scores=np.vstack(scores))


def _scores(prepared: PreparedData, learnt: LearntModel, candidate: Candidate) -> dict[str, float]:
    rows = candidate.tested.once() if prepared.dependence.copies else slice(None)
    truth = prepared.training.y[candidate.tested.positions()[rows]]
    output = learnt.restored(candidate.output[rows])
    if (decision := learnt.decision) is None:
        return regression_scores(truth, output[:, 0])
    margins = margins_of(decision.log_odds(output), truth)
    return classification_scores(truth, decision.classes(output), margins, prepared.positive)
