"""The scores that cross-validation inside the training rows suggests. They are not certified."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._workflow.evaluation.scores import (
    chances_of,
    classification_scores,
    margins_of,
    regression_scores,
)
from riskbound._workflow.families.family import Candidate, Unsuited
from riskbound._workflow.guarantees.guarantee import OutOfFold
from riskbound._workflow.search.learn import LearntModel
from riskbound._workflow.sources.prepare import PreparedData

# On this few rows the best of many settings is mostly the luckiest, so each fold tunes its own.
_NESTED_ROWS = 300
_REPEATS = 2


def cross_validated_scores(prepared: PreparedData, learnt: LearntModel) -> dict[str, float]:
    """From the search's own folds or, where no certificate will follow, from repeated ones."""
    rounds = [learnt.out_of_fold]
    if prepared.uncertified is not None:
        nested = len(prepared.training) <= _NESTED_ROWS
        # Folds that look forward in time can be cut only one way.
        repeats = (_REPEATS if prepared.training.times is None else 1) - (not nested)
        with suppress(InputError, Unsuited):  # A fold's own folds may have too few groups.
            again = [_again(learnt, seed, nested) for seed in range(repeats) if not out_of_time()]
            rounds = again if nested and again else rounds + again
    found = [_scores(prepared, learnt, each) for each in rounds]
    return {
        name: float(np.mean([each[name] for each in found if name in each])) for name in found[0]
    }


def _again(learnt: LearntModel, seed: int, nested: bool) -> OutOfFold:
    """The chosen members on other folds, with their weights as they are."""
    candidates = [_refolded(each.candidate, seed, nested) for each in learnt.chosen]
    comparison = replace(learnt.comparison, candidates=candidates)
    output = comparison.output(np.array([each.weight for each in learnt.chosen]))
    return OutOfFold(comparison.rows, learnt.finished(output))


def _refolded(candidate: Candidate, seed: int, nested: bool) -> Candidate:
    family, sample = candidate.family, candidate.sample.reshuffled(seed)
    folds = sample.folds()
    if nested:
        parts = []
        for train, test in folds:
            part = sample.take(train)
            tuned = family.tune(part, part.folds(), None)
            parts.append(
                (tuned.fitted or family.fit(part, tuned.params)).function.scores(sample.X[test])
            )
        scores = np.vstack(parts)
    elif family.budgeted:
        scores = family.tune(sample, folds, None).scores
    else:
        scores = family.retest(candidate, sample, folds).scores
    return replace(candidate, sample=sample, folds=folds, scores=scores)


def _scores(prepared: PreparedData, learnt: LearntModel, found: OutOfFold) -> dict[str, float]:
    tested = replace(prepared.training, X=np.empty((len(prepared.training), 0))).take(found.rows)
    rows = tested.once() if prepared.dependence.has_copies else slice(None)
    truth, output = tested.y[rows], found.output[rows]
    if (decision := learnt.decision) is None:
        return regression_scores(truth, output[:, 0])
    margins, chances = margins_of(decision.log_odds(output), truth), chances_of(output, truth)
    return classification_scores(
        truth, decision.classes(output), margins, chances, prepared.positive
    )
