"""PathSearchCV."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter

from riskbound._estimators.parameters import check_flag, check_jobs, check_time_limit
from riskbound._estimators.validation import check_finite, check_weights
from riskbound._runtime.cluster import connected
from riskbound._runtime.deadline import time_limit
from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.threads import use_threads
from riskbound._selection.cross_validation import CrossValidation, Settings
from riskbound._selection.delegation import BestEstimatorProxy
from riskbound._selection.explorer import Exploration, ties
from riskbound._selection.folds import make_folds
from riskbound._selection.grid_edges import grid_edges
from riskbound._selection.gridless import search_without_grid
from riskbound._selection.paths import is_ours
from riskbound._selection.refits import configured, fit_on, last_step
from riskbound._selection.results import metric_names, tabulate
from riskbound._selection.routing import route_fit, route_score, router_of, routing_enabled
from riskbound._selection.sample import Sample, count_rows, is_pairwise
from riskbound._selection.scoring import SINGLE, named_scorings
from riskbound._selection.structural_risk import (
    MARGIN_BOUND,
    negative_margin_bound,
    warn_if_guessing,
    whole_sample,
)
from riskbound._selection.tune import describe


class PathSearchCV(BestEstimatorProxy):
    """Tune an estimator by cross-validation, sharing work between folds and candidates.

    It has the interface of scikit-learn's ``GridSearchCV``, and needs no grid for riskbound's
    estimators or for a pipeline that ends in one. Other estimators are refitted for every fold
    and candidate.

    Parameters
    ----------
    estimator : estimator
        The model to tune.
    param_grid : dict or list of dicts, optional
        The values to try for each parameter. Without it the search starts from the data's scale
        and moves outwards for as long as the score improves.
    scoring : str, callable, list or dict, optional
        As in scikit-learn; the default is the estimator's ``score``. "margin_bound" ignores
        `cv` and selects a binary linear or kernel classifier by its training loss plus the
        capacity term of `bounds.margin_bound`, at one fit a candidate.
    n_jobs : int, optional
        Threads for riskbound's estimators (default: all cores), or processes for others
        (default: one).
    refit : bool, str or callable, default=True
        Whether to fit the best candidate on all rows. With several metrics, the name of the one
        that decides. A callable takes ``cv_results_`` and returns the index of the best.
    cv : int, splitter or iterable of (train, test), default=5
        An integer gives unshuffled folds, stratified for a classifier. ``LeaveOneOut()`` costs
        ``Ridge`` and ``KernelRidge`` only one decomposition.
    verbose : int, default=0
        If positive, print each candidate's score once the search has ended.
    pre_dispatch : int or str, default="2*n_jobs"
        How many fits to queue for the processes.
    error_score : float or "raise", default=nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Whether ``cv_results_`` also has scores on the training rows.
    time_limit : float, optional
        Seconds after which the search settles for its best candidate so far, with a warning.
        The final refit is not counted.
    scheduler : str, optional
        "local", or the address of a Dask scheduler, over whose workers a kernel estimator's
        folds and gammas are spread.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each candidate, with ``GridSearchCV``'s columns.
    best_estimator_ : estimator
        The best candidate, fitted on all rows.
    best_params_ : dict
    best_index_ : int
    best_score_ : float
        The best candidate's mean score. It was picked for being high, so it flatters the model;
        use `certify` on rows that the search has not seen.
    scorer_ : callable or dict
    multimetric_ : bool
    n_splits_ : int
    refit_time_ : float

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from riskbound import PathSearchCV, Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> search = PathSearchCV(Ridge()).fit(X, y)
    >>> print(f"{search.best_score_:.2f}")
    0.48
    """

    # The search routes these two to others, and consumes neither.
    __metadata_request__fit: ClassVar = {"groups": UNUSED, "sample_weight": UNUSED}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = 5,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = math.nan,
        return_train_score: bool = False,
        time_limit: float | None = None,
        scheduler: Any = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.time_limit = time_limit
        self.scheduler = scheduler

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Search, and refit the best candidate.

        `groups` goes to the splitter, `sample_weight` to the fits and the scores, and any other
        argument to the estimator's ``fit``. With scikit-learn's metadata routing enabled, each goes
        wherever it is requested.
        """
        settings = self._settings()
        if routing_enabled():
            given = {"groups": groups, "sample_weight": sample_weight, **params}
            routed = route_fit(self, given)
            sample = self._sample(X, y, routed.weights, routed.fit)
            sample, splitting = replace(sample, score_extras=routed.score), routed.split
        else:
            sample, splitting = self._sample(X, y, sample_weight, params), {"groups": groups}
        folds = (
            whole_sample(self.estimator, sample)
            if self.scoring == MARGIN_BOUND
            else make_folds(self.cv, sample, classifier=is_classifier(self.estimator), **splitting)
        )
        validation = CrossValidation(self.estimator, sample, folds, settings)
        seconds = check_time_limit(self.time_limit)
        with connected(self.scheduler, "scheduler"), time_limit(seconds):
            found = self._search(validation)
        _report_failures(validation, len(found.trials))
        self._record(found, validation)
        del validation  # Its kernel cache is better spent on the refit.
        _warn_about(self._with_grid_edges(found), on_grid=self.param_grid is not None)
        if self.verbose:
            for trial in found.trials:
                print(f"{trial.mean:.6g} +/- {trial.noise:.2g}  {describe(trial.params)}")
        if self.refit:
            self._refit(sample)
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator by the metric that chose it, or else by accuracy."""
        self._best("fit")
        if self.multimetric_ and not isinstance(self.refit, str):
            raise InputError("With several metrics, score needs refit to name one of them.")
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        if routing_enabled() and self.scoring != MARGIN_BOUND:
            params = route_score(
                self, self.refit if isinstance(self.scorer_, dict) else SINGLE, params
            )
        score = scorer(self.best_estimator_, X, y, **params)
        return score[self.refit] if isinstance(score, Mapping) else score

    def get_metadata_routing(self) -> MetadataRouter:
        """Where metadata goes: to the estimator's ``fit``, the splitter and the scorers."""
        return router_of(self)

    def _settings(self) -> Settings:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise InputError(f"estimator must be an object with fit; got {self.estimator!r}.")
        if not (self.error_score == "raise" or isinstance(self.error_score, Real)):
            raise InputError(f"error_score must be 'raise' or a number; got {self.error_score!r}.")
        if not (isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit)):
            raise InputError(f"refit must be a bool, a metric or a callable; got {self.refit!r}.")
        if isinstance(self.scoring, list | tuple | set | Mapping):
            self._check_refit_names_one_of(list(named_scorings(self.scoring)))
        return Settings(
            negative_margin_bound if self.scoring == MARGIN_BOUND else self.scoring,
            self.refit if isinstance(self.refit, str) else None,
            self.error_score,
            check_flag("return_train_score", self.return_train_score),
            check_jobs(self.n_jobs),
            self.pre_dispatch,
        )

    def _check_refit_names_one_of(self, metrics: list[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in metrics:
            raise InputError(
                "For multi-metric scoring, refit must be False, a callable, or one of "
                f"{listing(map(repr, metrics))}; got {self.refit!r}."
            )

    def _sample(self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]) -> Sample:
        if y is None and get_tags(self.estimator).target_tags.required:
            raise InputError("This search requires y to be passed, but the target y is None.")
        X, y = indexable(X, y)
        if isinstance(y, np.ndarray) and y.dtype.kind == "f":
            check_finite("y", y)
        if is_pairwise(self.estimator):
            X = X if hasattr(X, "shape") else np.asarray(X)
            if len(X.shape) != 2 or X.shape[0] != X.shape[1]:
                raise InputError(f"A precomputed kernel must be square; X has shape {X.shape}.")
        weights = None if sample_weight is None else check_weights(sample_weight, count_rows(X))
        return Sample(X, y, weights, params)

    def _search(self, validation: CrossValidation) -> Exploration:
        if self.param_grid is None:
            return search_without_grid(validation)
        candidates = list(ParameterGrid(self.param_grid))
        if not candidates:
            raise InputError("param_grid has no candidates.")
        trials = validation.run(candidates)
        best = max(trials, key=lambda trial: trial.mean)
        return Exploration(trials, best, [], timed_out=len(trials) < len(candidates))

    def _with_grid_edges(self, found: Exploration) -> Exploration:
        if self.param_grid is None or not hasattr(self, "best_index_"):
            return found
        best = found.trials[self.best_index_]
        return replace(found, best=best, edges=grid_edges(found.trials, best))

    def _record(self, found: Exploration, validation: CrossValidation) -> None:
        scorers = validation.scoring.scorers
        metrics = metric_names(found.trials) or list(scorers)
        several = isinstance(self.scoring, list | tuple | set | Mapping)
        multimetric = several or metrics != [SINGLE]
        if multimetric:
            self._check_refit_names_one_of(metrics)
        for stale in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, stale)
        self.multimetric_ = multimetric
        self.scorer_ = scorers if several else scorers[SINGLE]
        if self.scoring == MARGIN_BOUND:
            self.scorer_ = get_scorer("accuracy")  # The bound means nothing on other rows.
        self.n_splits_ = len(validation.folds)
        self.cv_results_ = results = tabulate(found.trials, metrics, validation.missing)
        if callable(self.refit):
            self.best_index_ = _checked_index(self.refit(results), len(found.trials))
        elif self.refit or not multimetric:
            metric = self.refit if multimetric else SINGLE
            self.best_index_ = found.trials.index(found.best)
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
            if self.param_grid is None:
                tied = [ties(trial.mean, found.best.mean) for trial in found.trials]
                results[f"rank_test_{metric}"][tied] = 1
        else:
            return
        self.best_params_ = results["params"][self.best_index_]

    def _refit(self, sample: Sample) -> None:
        started = time.perf_counter()
        best = configured(self.estimator, self.best_params_)
        if is_ours(type(last_step(best))):
            with use_threads(self.n_jobs):
                fit_on(best, sample)
        else:
            fit_on(best, sample)
        if self.scoring == MARGIN_BOUND:
            warn_if_guessing(best, sample)
        self.best_estimator_ = best
        self.refit_time_ = time.perf_counter() - started


def _checked_index(index: Any, count: int) -> int:
    if not isinstance(index, Integral):
        raise TypeError(f"refit must return an integer index; got {index!r}.")
    if not 0 <= int(index) < count:
        raise IndexError(f"refit returned index {index}, but there are {count} candidates.")
    return int(index)


def _report_failures(validation: CrossValidation, n_candidates: int) -> None:
    """Raise the first error if nothing could be scored, and otherwise warn about them all."""
    failures, total = validation.failures, n_candidates * len(validation.folds)
    if not failures:
        return
    if len(failures) == total:
        error = validation.refusal or failures[0]
        error.add_note(f"All the {total} fits failed.")
        raise error
    causes = Counter(f"{type(error).__name__}: {error}" for error in failures)
    warn(
        f"{len(failures)} of {total} fits failed or could not be scored, and were given the score "
        f"{validation.missing}. Set error_score='raise' to debug them. "
        + listing((f"{count} x {cause}" for cause, count in causes.most_common()), 3),
        FitFailedWarning,
    )


def _warn_about(found: Exploration, on_grid: bool) -> None:
    """Say why the winner may not be the best there is."""
    best = found.best
    if found.timed_out:
        warn(
            f"The search reached its time limit after {len(found.trials)} candidate(s); "
            f"the best so far is {describe(best.params)}. Raise time_limit to search further.",
            UserWarning,
        )
        return
    if not math.isfinite(best.mean):
        warn(
            "No candidate has a finite score on every fold, so the choice is arbitrary.",
            UserWarning,
        )
        return
    if found.edges:
        edges = describe({name: best.params[name] for name in found.edges})
        remedy = "Extend param_grid" if on_grid else "Standardise the columns, or pass param_grid"
        warn(
            f"The best candidate lies on the edge of the range searched ({edges}), so a better "
            f"one may lie beyond. {remedy} to look further.",
            UserWarning,
        )
    if not best.converged and (on_grid or not found.edges):
        warn(
            f"The best candidate ({describe(best.params)}) did not converge on every fold, "
            "so its score is approximate.",
            ConvergenceWarning,
        )
