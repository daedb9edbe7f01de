"""AdaBoost on folds: every number of rounds is a prefix of one run."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from riskbound._estimators.boosting.ensemble import BoostingRun, StumpEnsemble, flat
from riskbound._estimators.linear.model import winners
from riskbound._estimators.parameters import check_integer
from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._estimators.validation import Labels
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array, Features
from riskbound._solvers.boosting.adaboost import BoostingSettings

# Held-out error changes little between one number of rounds and its double.
_ROUNDS = Axis("n_estimators", start=128, step=2.0, limits=(1, 8192), integer=True)


class _Result(FoldResult):
    """Probabilities take a pass over the training rows, so they wait until a scorer asks."""

    _training: BoostingRun
    _committee: StumpEnsemble
    _columns: Array

    def __init__(
        self,
        training: BoostingRun,
        ensemble: StumpEnsemble,
        scores: Array,
        done: bool,
        seconds: float,
    ) -> None:
        predictions = ensemble.classes[winners(flat(scores))]
        vars(self).update(predictions=predictions, scores=flat(scores), converged=done)
        vars(self).update(seconds=seconds, _training=training, _committee=ensemble, _columns=scores)

    @cached_property
    def probabilities(self) -> Array:
        inverse_temperature = self._training.inverse_temperature(self._committee)
        return self._committee.probabilities(self._columns, inverse_temperature)


class _FoldRun:
    """One fold's run, with the votes that its test rows have received so far."""

    def __init__(
        self, X: Features, labels: Labels, weights: Array, settings: BoostingSettings, fold: Fold
    ) -> None:
        seen = np.unique(labels.codes[fold.train])
        own = Labels(labels.classes[seen], np.searchsorted(seen, labels.codes[fold.train]))
        self.training = BoostingRun(X[fold.train], own, weights[fold.train], settings)
        self.X_test = X[fold.test]
        self._counted = 0
        self._votes: Array | float = 0.0

    def result(self, n_rounds: int) -> FoldResult:
        started = time.perf_counter()
        finished = self.training.booster.run_to(n_rounds)
        ensemble = self.training.ensemble(n_rounds)
        scores = self._scores(ensemble)
        return _Result(self.training, ensemble, scores, finished, time.perf_counter() - started)

    def mistakes(self, truth: Array, weights: Array, start: int, stop: int) -> Array:
        """The weight of the test rows that are wrong after rounds start + 1, ..., stop."""
        ensemble = self.training.ensemble(stop)
        earlier, later = ensemble.part(0, start), ensemble.part(start, stop)
        codes = np.searchsorted(ensemble.classes, truth)
        codes[~np.isin(truth, ensemble.classes)] = -1
        scores = self._scores(earlier)
        wrong = np.full(stop - start, weights @ (winners(flat(scores)) != codes))
        if len(later.rounds):
            scores = scores * (earlier.votes / later.votes)
            for index, added in enumerate(later.function().running_scores(self.X_test)):
                wrong[index:] = weights @ (winners(flat(scores + added)) != codes)
        return wrong

    def _scores(self, ensemble: StumpEnsemble) -> Array:
        if not len(ensemble.rounds):
            return ensemble.function().scores(self.X_test)
        if len(ensemble.rounds) < self._counted:
            self._counted, self._votes = 0, 0.0
        news = ensemble.part(self._counted, len(ensemble.rounds))
        self._votes = self._votes + news.votes * news.function().scores(self.X_test)
        self._counted = len(ensemble.rounds)
        return self._votes / ensemble.votes


class RoundsPath(Path):
    """The folds' runs, which are started on first use and carried on by later calls."""

    axes = (_ROUNDS,)

    def __init__(
        self,
        X: Features,
        labels: Labels,
        weights: Array,
        settings: BoostingSettings,
        folds: Sequence[Fold],
        n_rounds: int,
    ) -> None:
        self._data = X, labels, weights, settings
        self._folds = folds
        self._n_rounds = n_rounds
        self._runs: list[_FoldRun] = []

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        results: list[list[FoldResult]] = []
        for candidate in candidates:
            asked = candidate.get("n_estimators", self._n_rounds)
            row = self._results(check_integer("n_estimators", asked, at_least=1))
            if results and not all(result.converged for result in row):
                break
            results.append(row)
            if out_of_time():
                break
        return results

    def held_out_errors(self, patience: int) -> Array:
        """The pooled error after each round, until `patience` rounds have not lowered it."""
        errors = np.empty(0)
        while len(errors) < self._n_rounds:
            best = int(errors.argmin()) + 1 if len(errors) else 0
            if len(errors) >= best + patience or (len(errors) and out_of_time()):
                break
            stop = min(self._n_rounds, best + patience)
            errors = np.concatenate([errors, self._errors(len(errors), stop)])
        return errors

    def _started(self) -> list[_FoldRun]:
        if not self._runs:
            self._runs = parallel_map(lambda fold: _FoldRun(*self._data, fold), self._folds)
        return self._runs

    def _results(self, n_rounds: int) -> list[FoldResult]:
        return parallel_map(lambda run: run.result(n_rounds), self._started())

    def _errors(self, start: int, stop: int) -> Array:
        _, labels, weights, _ = self._data
        parallel_map(lambda run: run.training.booster.run_to(stop), self._started())
        wrong = np.zeros(stop - start)
        for run, fold in zip(self._runs, self._folds, strict=True):
            truth = labels.classes[labels.codes[fold.test]]
            wrong += run.mistakes(truth, weights[fold.test], start, stop)
        return wrong / sum(weights[fold.test].sum() for fold in self._folds)


def stopping_folds(cv: Any, X: Features, labels: Labels, weights: Array, seed: Any) -> list[Fold]:
    """Folds for early stopping. A class with a single row is trained on in every fold."""
    if not isinstance(cv, Integral):
        from sklearn.model_selection import check_cv

        splitter = check_cv(cv, labels.codes, classifier=True)
        return [Fold(*parts) for parts in splitter.split(X, labels.codes)]
    n_folds = check_integer("cv", cv, at_least=2)
    rows = check_random_state(0 if seed is None else seed).permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(labels.codes[rows], kind="stable")]
    dealt = rows[np.bincount(labels.codes[rows])[labels.codes[rows]] > 1]
    if not len(dealt):
        raise InputError("early_stopping needs a class with at least two rows to hold one out.")
    tests = [np.sort(dealt[fold::n_folds]) for fold in range(min(n_folds, len(dealt)))]
    return [Fold(np.setdiff1d(rows, test), test) for test in tests]
