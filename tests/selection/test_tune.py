import numpy as np
import pytest
from sklearn.linear_model import Lasso

from riskbound import Ridge
from riskbound._runtime.errors import InputError
from riskbound._runtime.progress import listening
from riskbound._selection.folds import make_folds
from riskbound._selection.sample import Sample
from riskbound._selection.tune import tune
from tests.least_squares import regression_problem

X, Y, _ = regression_problem(40, 20)
SAMPLE = Sample(X, Y)
FOLDS = make_folds(3, SAMPLE, None, classifier=False)


def closeness(fold, result):
    return -np.mean((result.predictions - Y[fold.test]) ** 2)


def test_it_keeps_the_winners_held_out_output_and_reports_progress():
    steps = []
    with listening(lambda step, done: steps.append(step)):
        tuning = tune(Ridge(), SAMPLE, FOLDS, closeness, label="ridge")
    assert tuning.best.mean == max(trial.mean for trial in tuning.trials)
    for (train, test), result in zip(FOLDS, tuning.results, strict=True):
        refit = Ridge(**tuning.best.params).fit(X[train], Y[train])
        np.testing.assert_allclose(result.predictions.ravel(), refit.predict(X[test]))
    assert steps[0].startswith("Tuning ridge: alpha = ")


def test_an_estimator_without_a_path_is_refused():
    with pytest.raises(InputError, match="Lasso"):
        tune(Lasso(), SAMPLE, FOLDS, closeness)
