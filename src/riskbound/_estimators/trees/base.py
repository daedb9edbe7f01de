"""What the classifier and the regressor share: parameters, early stopping and warm starts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from riskbound._estimators.convergence import budget
from riskbound._estimators.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_jobs,
    check_number,
)
from riskbound._estimators.trees.features import FeatureCoder, check_monotonic
from riskbound._functions.trees import MOST_LEAVES, TreeEnsemble
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.threads import use_threads
from riskbound._runtime.types import Array
from riskbound._solvers.trees.assembly import assemble
from riskbound._solvers.trees.binning import MOST_BINS
from riskbound._solvers.trees.boosting import TreeBooster
from riskbound._solvers.trees.shard import Shard
from riskbound._solvers.trees.state import TreeSettings
from riskbound._solvers.trees.table import BinnedTable
from riskbound._solvers.trees.targets import TargetTransform

# With early_stopping="auto", as in scikit-learn.
_STOP_EARLY_ABOVE_ROWS = 10_000


class Labelled(NamedTuple):
    """Validated rows. Classes are numbered from 0."""

    X: Array
    y: Array
    weights: Array

    def with_weight(self) -> "Labelled":
        """Rows of weight 0 must not even move a threshold."""
        return self if self.weights.all() else Labelled(*(one[self.weights > 0] for one in self))


class BaseHistGradientBoosting(BaseEstimator):
    """The subclasses hold the parameters, and turn y into numbers."""

    n_iter_: int

    def _is_warm(self) -> bool:
        return check_flag("warm_start", self.warm_start) and hasattr(self, "_trees")

    def _features(self, X: Any, *, fitting: bool = False) -> Array:
        if fitting and not self._is_warm():
            # A fit that fails must not leave the old trees to read the new columns.
            self.__dict__.pop("_trees", None)
            self._coder = FeatureCoder(self, X)
        elif not fitting:
            check_is_fitted(self)
        return self._coder(self, X)

    def _settings(self) -> TreeSettings:
        if self.interaction_cst is not None:
            raise InputError("interaction_cst is not offered. max_depth limits interactions.")
        check_choice("scoring", self.scoring, ["loss"])
        leaves, depth = (
            MOST_LEAVES if one is None else one for one in (self.max_leaf_nodes, self.max_depth)
        )
        return TreeSettings(
            learning_rate=check_number("learning_rate", self.learning_rate, above=0),
            max_leaves=check_integer("max_leaf_nodes", leaves, at_least=2),
            max_depth=min(check_integer("max_depth", depth, at_least=1), MOST_LEAVES),
            min_samples_leaf=min(
                check_integer("min_samples_leaf", self.min_samples_leaf, at_least=1), 2**31
            ),
            l2=check_number("l2_regularization", self.l2_regularization, at_least=0),
            subsample=check_number("subsample", self.subsample, above=0, at_most=1),
            columns_per_split=check_number("max_features", self.max_features, above=0, at_most=1),
        )

    def _fit(self, loss: Any, rows: Labelled, given: Labelled | None, n_classes: int) -> None:
        """Train, given the validation rows that the user passed, if any."""
        settings, warm = self._settings(), self._is_warm()
        max_iter = check_integer("max_iter", self.max_iter, at_least=1)
        if warm and max_iter < self.n_iter_:
            raise InputError(
                f"With warm_start, max_iter must be at least the {self.n_iter_} rounds run so far."
            )
        max_bins = check_integer("max_bins", self.max_bins, at_least=2)
        check_number("max_bins", max_bins, at_most=MOST_BINS)
        is_categorical = self._coder.is_categorical
        monotonic = check_monotonic(self, is_categorical)
        if n_classes > 2 and monotonic.any():
            raise InputError("monotonic_cst is not offered with more than two classes.")
        if not warm:
            self._seed = int(check_random_state(self.random_state).randint(2**31))
        (X, y, weights), validation = self._set_aside(rows.with_weight(), given, n_classes)
        if not warm:
            self._transform = TargetTransform.of(loss, y, weights)
            self.n_iter_, self.n_trees_per_iteration_ = 0, math.prod(loss.outputs)
            self.is_categorical_ = is_categorical if is_categorical.any() else None
        if not warm or not self.do_early_stopping_:
            self._losses: list[tuple[float, ...]] = []
        _, shift, scale = transform = self._transform._replace(loss=loss)
        targets = transform.targets(y)
        with budget(self):
            table = BinnedTable(X, is_categorical, max_bins, 1, self._seed)
            columns, bins = table.for_training(targets, weights, n_classes, self._seed)
            if warm:
                start = np.zeros(self.n_trees_per_iteration_)
                scores = np.ascontiguousarray(self._trees.scores(X).T / scale - shift / scale)
            else:
                start = transform.best_constant(targets, weights)
                scores = np.repeat(start[:, None], len(X), axis=1)
            shard = Shard(bins, loss, targets, weights, scores, validation)
            booster = TreeBooster(
                shard,
                loss,
                columns,
                settings,
                self._seed,
                monotonic=monotonic,
                first_round=self.n_iter_,
            )
            n_iter = self._boost(booster, shard, max_iter)
        added = assemble(booster.trees, columns, start, scale, 1)
        self._trees: TreeEnsemble = (
            TreeEnsemble.sum_of([self._trees, added], [1, 1])
            if warm
            else replace(added, baseline=added.baseline + shift)
        )
        self.n_iter_ = n_iter

    def _set_aside(
        self, rows: Labelled, given: Labelled | None, n_classes: int
    ) -> tuple[Labelled, tuple[Array, Array] | None]:
        """All the rows, with no weight for those that only validate; and those with their own."""
        n_rows, share = len(rows.y), self.validation_fraction
        if isinstance(self.early_stopping, str):
            check_choice("early_stopping", self.early_stopping, ["auto"])
            self.do_early_stopping_ = given is not None or n_rows > _STOP_EARLY_ABOVE_ROWS
        else:
            self.do_early_stopping_ = check_flag("early_stopping", self.early_stopping)
        if given is not None:
            if not self.do_early_stopping_:
                raise InputError("X_val and y_val are for early stopping, which is turned off.")
            X, y, weights = map(np.concatenate, zip(rows, given.with_weight(), strict=True))
            held = np.arange(n_rows, len(y))
        elif self.do_early_stopping_ and share is not None:
            X, y, weights = rows.X, rows.y, rows.weights.copy()
            held = _validation_rows(y if n_classes else np.zeros(n_rows, int), share, self._seed)
        else:
            return rows, None
        validation = held, weights[held]
        weights[held] = 0
        return Labelled(X, y, weights), validation

    def _boost(self, booster: TreeBooster, shard: Shard, max_iter: int) -> int:
        """Run the rounds, and return how many there now are."""
        patience = check_integer("n_iter_no_change", self.n_iter_no_change, at_least=1)
        scale = self._transform.scale
        unit = scale * scale if self.loss == "squared_error" else scale
        tol = check_number("tol", self.tol, at_least=0) / max(unit, 1e-300)
        losses, n_iter = self._losses, self.n_iter_

        def note_losses() -> None:
            validation = (
                (booster.validation_loss(shard.loss.value),)
                if booster.stats.validation_weight
                else ()
            )
            losses.append((shard.training_loss() / booster.stats.weight, *validation))

        def has_stalled() -> bool:
            recent = [one[-1] for one in losses[-patience - 1 :]]
            return len(recent) > patience and min(recent[1:]) >= recent[0] - tol

        if self.do_early_stopping_ and not losses:
            note_losses()
        while n_iter < max_iter:
            booster.add_round()
            n_iter += 1
            if self.do_early_stopping_:
                note_losses()
            if has_stalled():
                break
            if out_of_time() and n_iter < max_iter:
                warn(
                    f"{type(self).__name__} reached its time limit after {n_iter} rounds. Raise "
                    "time_limit, or fit again with warm_start=True to carry on.",
                    ConvergenceWarning,
                )
                break
        self.train_score_ = np.array([-unit * one[0] for one in losses])
        self.validation_score_ = np.array([-unit * one[1] for one in losses if len(one) > 1])
        if self.verbose:
            print(f"Fitted {n_iter} rounds of {self.n_trees_per_iteration_} trees.")
        return int(n_iter)

    def _scores(self, X: Any) -> Array:
        X = self._features(X)
        with use_threads(check_jobs(self.n_jobs)):
            return self._trees.scores(X)

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        X = self._features(X)
        return self._trees.staged_scores(X, self.n_trees_per_iteration_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trees")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def check_validation(X_val: Any, y_val: Any, sample_weight_val: Any) -> bool:
    """Whether validation rows are given."""
    if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
        raise InputError("Give X_val and y_val together, and sample_weight_val only with both.")
    return X_val is not None


def _validation_rows(strata: Array, share: Any, seed: int) -> Array:
    """Random rows, evenly from each stratum, which keeps at least one row for training."""
    n_rows = len(strata)
    if isinstance(share, Integral):
        count = check_integer("validation_fraction", share, at_least=1)
    else:
        count = math.ceil(check_number("validation_fraction", share, above=0, at_most=1) * n_rows)
    rows = np.random.default_rng(seed).permutation(n_rows)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    spare = rows[1:][np.diff(strata[rows]) == 0]
    if count > len(spare):
        raise InputError(
            f"validation_fraction={share!r} leaves too few to train on: n_samples={n_rows}."
        )
    return np.sort(spare[np.arange(count) * len(spare) // count])
