"""Scoring batches of candidates: along a path where there is one, and by refits elsewhere."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._runtime.deadline import out_of_time, seconds_left
from riskbound._runtime.threads import use_threads
from riskbound._selection import paths
from riskbound._selection.folds import LeaveOneOutFolds
from riskbound._selection.refits import Outcome, configured, last_step, prefixed, refit_fold
from riskbound._selection.sample import Sample
from riskbound._selection.scoring import NeedsEstimator, Scoring
from riskbound._selection.trial import Params, Trial, same_value

# A path holds a few arrays of all the rows for every fold; beyond this many entries, refit.
_MOST_PATH_ENTRIES = 10**8
# Held-out outputs that one call of a path may return, which bounds the memory of a large grid.
_MOST_OUTPUTS = 2 * 10**7
# A path may finish one fold before it starts the next, so a time limit can cost a whole batch.
_BATCH_UNDER_TIME_LIMIT = 3


@dataclass(frozen=True)
class Settings:
    """PathSearchCV's arguments of the same names; `decisive` is the metric that picks the best."""

    scoring: Any
    decisive: str | None
    error_score: float | str
    return_train_score: bool
    n_jobs: int | None
    pre_dispatch: int | str


@dataclass(frozen=True)
class _OpenPath:
    """A path, and the candidate whose other parameters it was opened with."""

    params: Params
    path: Path | None
    pooled: bool = False

    @property
    def axes(self) -> tuple[Axis, ...]:
        return () if self.path is None else self.path.axes

    def on_axes(self, params: Params) -> Params:
        return {
            axis.name: params[axis.name]
            for axis in self.axes
            if _lies_on(axis, params.get(axis.name))
        }

    def covers(self, params: Params) -> bool:
        varied = self.on_axes(params)
        return all(
            name in varied or (name in params and same_value(params[name], value))
            for name, value in self.params.items()
        ) and all(name in varied or name in self.params for name in params)

    def flexibility(self, params: Params) -> list[float]:
        varied = self.on_axes(params)
        return [varied.get(axis.name, 0) * (1 if axis.step > 1 else -1) for axis in self.axes]


class CrossValidation:
    """One estimator on fixed data and folds."""

    def __init__(
        self, estimator: Any, sample: Sample, folds: Sequence[Fold], settings: Settings
    ) -> None:
        self.estimator = estimator
        self.sample = sample
        self.folds = folds
        self.settings = settings
        self._leaves_one_out = isinstance(folds, LeaveOneOutFolds)
        self.scoring = Scoring(estimator, settings.scoring, sample, pooled=self._leaves_one_out)
        self.failures: list[Exception] = []
        # An objection to the whole sample, which numbers rows as the caller does and no fold can.
        self.refusal: Exception | None = None
        self._use_paths = self.scoring.replayable and not (sample.extras or sample.score_extras)
        self._opened: _OpenPath | None = None

    def axes(self) -> tuple[Axis, ...] | None:
        """What can be searched without a grid; None if the estimator does not say."""
        with use_threads(self.settings.n_jobs):
            self._opened = self._open({})
            path = self._opened.path or paths.open_path(
                _uncalibrated(self.estimator), self.sample, self.folds[:1]
            )
        return None if path is None else path.axes

    def run(self, candidates: Sequence[Params]) -> list[Trial]:
        """The candidates' trials, in their order. Those that time did not allow are left out."""
        trials: dict[int, Trial] = {}
        waiting = list(range(len(candidates)))
        while waiting and not (trials and out_of_time()):
            opened = self._path_for(candidates[waiting[0]])
            group = [i for i in waiting if opened is None or opened.covers(candidates[i])]
            if opened is not None:
                group.sort(key=lambda i: opened.flexibility(candidates[i]))
            done = self._run_group(opened, [candidates[i] for i in group])
            trials.update(zip(group, done, strict=False))
            waiting = [i for i in waiting if i not in trials]
        return [trials[i] for i in sorted(trials)]

    def _path_for(self, params: Params) -> _OpenPath | None:
        """A path that covers the candidate; None once it is known that no candidate has one."""
        if not self._use_paths:
            return None
        if self._opened is None or not self._opened.covers(params):
            self._opened = _OpenPath(params, None)  # Frees the last path before the next is built.
            try:
                with use_threads(self.settings.n_jobs):
                    self._opened = self._open(params)
            except ValueError as error:
                if self.settings.error_score == "raise":
                    raise
                # Refits meet the same bad input fold by fold, and apply error_score to it.
                self.refusal = self.refusal or error
        return self._opened

    def _open(self, params: Params) -> _OpenPath:
        model, sample, folds = configured(self.estimator, params), self.sample, self.folds
        train_scores = self.settings.return_train_score
        closed_form = self._leaves_one_out and self.scoring.by_row and not train_scores
        if closed_form and paths.offers(model, "_leave_one_out"):
            path = model._leave_one_out(sample.X, sample.y, sample.weights)
            if path is not None:
                return _OpenPath(params, path, pooled=True)
        if len(folds) * len(sample) > _MOST_PATH_ENTRIES:
            return _OpenPath(params, None)
        if train_scores:
            folds = [Fold(train, np.concatenate([test, train])) for train, test in folds]
        return _OpenPath(params, paths.open_path(model, sample, folds))

    def _run_group(self, opened: _OpenPath | None, group: list[Params]) -> list[Trial]:
        """Trials for the first candidates of the group: at least one, and all if that is cheap."""
        if opened is None or opened.path is None:
            return list(self._refit(group))
        group = group[: max(1, _MOST_OUTPUTS // max(len(self.sample), np.size(self.sample.y)))]
        if math.isfinite(seconds_left()):
            group = group[:_BATCH_UNDER_TIME_LIMIT]
        try:
            with use_threads(self.settings.n_jobs):
                results = paths.evaluate(opened.path, [opened.on_axes(each) for each in group])
            to_trial = self._score_rows if opened.pooled else self._score_folds
            return [to_trial(*pair) for pair in zip(group, results, strict=False)]
        except NeedsEstimator:
            self._use_paths = False
        except ValueError:
            if len(group) > 1:
                return self._run_group(opened, group[:1])
        return list(self._refit(group))

    def _score_folds(self, params: Params, results: list[FoldResult]) -> Trial:
        outcomes = []
        for fold, result in zip(self.folds, results, strict=True):
            started = time.perf_counter()
            # Slicing would force outputs that a path computes only when they are asked for.
            whole = len(result.predictions) == len(fold.test)
            tested = result if whole else _rows_of(result, slice(len(fold.test)))
            columns = prefixed("test", self.scoring.of_result(fold, tested))
            columns |= {"fit_time": result.seconds, "score_time": time.perf_counter() - started}
            if self.settings.return_train_score:
                trained = _rows_of(result, slice(len(fold.test), None))
                own_rows = Fold(fold.train, fold.train)
                columns |= prefixed("train", self.scoring.of_result(own_rows, trained))
            outcomes.append(Outcome(columns, result.converged))
        return self._gather(params, outcomes)

    def _score_rows(self, params: Params, results: list[FoldResult]) -> Trial:
        assert isinstance(self.folds, LeaveOneOutFolds)
        (result,), count = results, len(self.folds)
        started = time.perf_counter()
        columns = prefixed("test", self.scoring.of_each_row(self.folds.tested, result.predictions))
        seconds = {"fit_time": result.seconds, "score_time": time.perf_counter() - started}
        columns |= {name: np.broadcast_to(total / count, count) for name, total in seconds.items()}
        return self._trial(params, columns, result.converged)

    def _refit(self, group: list[Params]) -> Iterator[Trial]:
        """Our estimators use threads within a fit. Others get processes, as in GridSearchCV."""
        settings = self.settings
        ours = paths.is_ours(type(last_step(self.estimator)))
        jobs = 1 if ours else effective_n_jobs(settings.n_jobs)
        task = delayed(_refit_on_threads if ours else refit_fold)
        options = {
            "train_scores": settings.return_train_score,
            "strict": settings.error_score == "raise",
        } | ({"n_jobs": settings.n_jobs} if ours else {})
        size = 1 if jobs == 1 else math.ceil(4 * jobs / len(self.folds))
        with Parallel(jobs, pre_dispatch=settings.pre_dispatch) as parallel:
            for start in range(0, len(group), size):
                if start and out_of_time():
                    return
                batch = group[start : start + size]
                models = [configured(self.estimator, params) for params in batch]
                outcomes = iter(
                    parallel(
                        task(clone(model), self.sample, fold, self.scoring, **options)
                        for model in models
                        for fold in self.folds
                    )
                )
                for params in batch:
                    yield self._gather(params, [next(outcomes) for _ in range(len(self.folds))])

    def _gather(self, params: Params, outcomes: list[Outcome]) -> Trial:
        self.failures += [outcome.error for outcome in outcomes if outcome.error is not None]
        names = dict.fromkeys(name for outcome in outcomes for name in outcome.columns)
        columns = {
            name: np.array([outcome.columns.get(name, self.missing) for outcome in outcomes])
            for name in names
        }
        return self._trial(params, columns, all(outcome.converged for outcome in outcomes))

    def _trial(self, params: Params, columns: dict[str, Any], converged: bool) -> Trial:
        tests = [column for name, column in columns.items() if name.startswith("test_")]
        first = tests[0] if tests else np.full(len(self.folds), self.missing)
        scores = columns.get(f"test_{self.settings.decisive}", first)
        return Trial(params, scores, converged, columns)

    @property
    def missing(self) -> float:
        """The score of a fit that failed."""
        return math.nan if isinstance(score := self.settings.error_score, str) else float(score)


def _uncalibrated(estimator: Any) -> Any:
    """A calibrated SVM has no path, but its axes are those of the plain one."""
    plain = clone(estimator)
    if getattr(last_step(plain), "probability", False):
        last_step(plain).set_params(probability=False)
    return plain


def _refit_on_threads(*arguments: Any, n_jobs: int | None, **options: Any) -> Outcome:
    with use_threads(n_jobs):
        return refit_fold(*arguments, **options)


def _lies_on(axis: Axis, value: Any) -> bool:
    kind = Integral if axis.integer else Real
    return isinstance(value, kind) and not isinstance(value, bool) and 0 < float(value) < math.inf


def _rows_of(result: FoldResult, rows: slice) -> FoldResult:
    outputs = (result.scores, result.probabilities)
    scores, probabilities = (None if output is None else output[rows] for output in outputs)
    return FoldResult(result.predictions[rows], scores, probabilities)
