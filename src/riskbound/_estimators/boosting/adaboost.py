"""AdaBoost on exact decision stumps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from riskbound._estimators.boosting.adaboost_path import RoundsPath, stopping_folds
from riskbound._estimators.boosting.ensemble import BoostingRun, StumpEnsemble, flat
from riskbound._estimators.convergence import budget
from riskbound._estimators.linear.model import winners
from riskbound._estimators.parameters import check_choice, check_flag, check_integer, check_number
from riskbound._estimators.path import Fold
from riskbound._estimators.validation import Labels, check_features, check_labels, check_weights
from riskbound._functions.stumps import StumpSum
from riskbound._runtime.deadline import seconds_left, time_limit
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.types import Array, Features
from riskbound._solvers.boosting.adaboost import BoostingSettings, EndReason

# Under a time limit the folds get this share of it, which leaves enough for the final fit.
_FOLDS_SHARE = 0.7
# What a tree may set and still be the stump that is fitted here.
_STUMP: dict[str, Any] = {
    "max_depth": 1,
    "criterion": "gini",
    "splitter": "best",
    "max_features": None,
    "min_samples_split": 2,
    "min_samples_leaf": 1,
    "min_weight_fraction_leaf": 0.0,
    "min_impurity_decrease": 0.0,
    "class_weight": None,
    "ccp_alpha": 0.0,
    "monotonic_cst": None,
}


@dataclass(frozen=True)
class Stump:
    """Predicts the label `below` where column `feature` is at most `threshold`, else `above`."""

    feature: int
    threshold: float
    below: Any
    above: Any

    def predict(self, X: Any) -> Array:
        if sparse.issparse(X):
            values = sparse.csr_array(X)[:, self.feature : self.feature + 1].toarray()[:, 0]
        else:
            values = np.asarray(X)[:, self.feature]
        return np.where(values <= np.float64(self.threshold), self.below, self.above)


class AdaBoostClassifier(ClassifierMixin, BaseEstimator):
    """AdaBoost on decision stumps, each the exact best over all columns and thresholds.

    More than two classes are handled by SAMME. With the default criterion the rounds, votes and
    decision function are those of scikit-learn's class of the same name.

    Parameters
    ----------
    estimator : None or DecisionTreeClassifier(max_depth=1)
        Only stumps are offered; any other learner is refused.
    n_estimators : int, default=50
        The most rounds to run.
    learning_rate : float, default=1.0
        Multiplies each stump's vote.
    criterion : {"gini", "error"}, default="gini"
        What a stump minimises: Gini impurity, or the weighted error of the original algorithm.
    early_stopping : bool, default=False
        Choose the number of rounds by the error on held-out folds, then fit all rows.
    cv : int or splitter, default=5
        The folds for early stopping. A number means shuffled, stratified folds.
    n_iter_no_change : int, default=100
        Early stopping gives up after this many rounds without a lower held-out error.
    random_state : int, RandomState or None, default=None
        Shuffles the folds for early stopping; None is seed 0. Nothing else is random.
    warm_start : bool, default=False
        Keep the rounds of the last fit, and add to them.
    time_limit : float or None, default=None
        Seconds after which to stop, with a warning, and keep the rounds so far.
    n_jobs : int or None, default=None
        Threads; None is all usable cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_classes_ : int
    n_estimators_ : int
        The rounds that were run.
    estimators_ : list
        Each round's stump, with `feature`, `threshold`, `below`, `above` and `predict`.
    estimator_weights_ : ndarray of shape (n_estimators,)
        Each round's vote, ``learning_rate * ln((K - 1)(1 - error) / error)``, or 0 if it was not
        run. For two classes that is twice the textbook's alpha.
    estimator_errors_ : ndarray of shape (n_estimators,)
        Each round's weighted error, or 1 if it was not run.
    normalisers_ : ndarray of shape (n_estimators,)
        Each round's Z, or 1 if it was not run. Their product bounds the training error.
    held_out_errors_ : ndarray or None
        With early stopping, the folds' pooled error after each round that they ran.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the votes.

    Examples
    --------
    >>> from riskbound import AdaBoostClassifier
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> model = AdaBoostClassifier(n_estimators=3, criterion="error").fit(X, y)
    >>> model.predict(X)
    array([0, 0, 1, 1, 0, 0])
    >>> model.estimator_errors_.round(3)
    array([0.333, 0.25 , 0.167])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        criterion: str = "gini",
        early_stopping: bool = False,
        cv: Any = 5,
        n_iter_no_change: int = 100,
        random_state: Any = None,
        warm_start: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.criterion = criterion
        self.early_stopping = early_stopping
        self.cv = cv
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state
        self.warm_start = warm_start
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run the rounds."""
        settings = self._settings()
        most = n_rounds = check_integer("n_estimators", self.n_estimators, at_least=1)
        warm = check_flag("warm_start", self.warm_start) and hasattr(self, "_committee")
        X = check_features(self, X, fitting=not warm)
        labels, weights = check_labels(y, X.shape[0]), check_weights(sample_weight, X.shape[0])
        earlier = self._earlier(labels, weights) if warm else None
        held_out_errors = None
        with budget(self):
            if check_flag("early_stopping", self.early_stopping):
                held_out_errors = self._held_out_errors(X, labels, weights, settings)
                n_rounds = int(held_out_errors.argmin()) + 1
            training = BoostingRun(X, labels, weights, settings, earlier)
            finished = training.booster.run_to(n_rounds)
            self._inverse_temperature = training.inverse_temperature(
                ensemble := training.ensemble(n_rounds)
            )
        self._record(ensemble, most)
        self.held_out_errors_ = held_out_errors
        stopped = f"AdaBoostClassifier stopped after round {self.n_estimators_} because"
        if not self.n_estimators_:
            warn("Nothing could be learned: no stump does better than chance on these rows.")
        elif training.booster.ending is EndReason.OVERFLOW:
            warn(f"{stopped} the weights would overflow. Lower learning_rate.", ConvergenceWarning)
        elif not finished:
            advice = "Raise time_limit, or fit again with warm_start=True to carry on."
            warn(f"{stopped} it reached the time limit. {advice}", ConvergenceWarning)
        return self

    def decision_function(self, X: Any) -> Array:
        """Return each class's lead in the vote; for two classes, the second's, within [-2, 2]."""
        return flat(self._scores(X))

    def predict(self, X: Any) -> Array:
        """Return the class with the most votes."""
        codes = winners(self.decision_function(X))
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Array:
        """Return the softmax of the classes' votes, at a temperature fitted in training."""
        scores = self._scores(X)
        return self._committee.probabilities(scores, self._inverse_temperature)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        scores = self._scores(X)
        return np.asarray(
            log_softmax(self._inverse_temperature * self._committee.by_class(scores), axis=1)
        )

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """Yield `decision_function` after each round."""
        X = check_features(self, X, fitting=False)
        return map(flat, self._committee.staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` after each round."""
        return (self.classes_[winners(scores)] for scores in self.staged_decision_function(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yield probabilities after each round; the last are `predict_proba`.

        Only the last round's temperature was fitted. An earlier round's votes are taken at face
        value until they would be sharper than that.
        """
        X = check_features(self, X, fitting=False)
        ensemble, final = self._committee, self._inverse_temperature
        so_far = np.cumsum(ensemble.rounds["vote"]) * max(1.0, final / (ensemble.votes or 1.0))
        return map(ensemble.probabilities, ensemble.staged_scores(X), np.minimum(so_far, final))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield the accuracy after each round."""
        n_rows = check_features(self, X, fitting=False).shape[0]
        labels, weights = check_labels(y, n_rows), check_weights(sample_weight, n_rows)
        truth = labels.classes[labels.codes]
        return (
            float(weights @ (stage == truth) / weights.sum()) for stage in self.staged_predict(X)
        )

    @property
    def estimators_(self) -> list[Stump]:
        check_is_fitted(self)
        names = self.classes_[self._committee.present].tolist()
        return [
            Stump(max(feature, 0), threshold, names[below], names[above])
            for feature, threshold, below, above, _, _ in self._committee.rounds.tolist()
        ]

    @property
    def feature_importances_(self) -> Array:
        check_is_fitted(self)
        splits = self._committee.rounds[self._committee.rounds["feature"] >= 0]
        votes = np.bincount(splits["feature"], splits["vote"], self.n_features_in_)
        return np.asarray(votes / (votes.sum() or 1.0))

    @property
    def _function(self) -> StumpSum:
        return self._committee.function()

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> RoundsPath | None:
        if check_flag("early_stopping", self.early_stopping):
            return None
        X = check_features(self, X, fitting=True)
        labels, weights = check_labels(y, X.shape[0]), check_weights(sample_weight, X.shape[0])
        return RoundsPath(X, labels, weights, self._settings(), folds, self.n_estimators)

    def _scores(self, X: Any) -> Array:
        X = check_features(self, X, fitting=False)
        return self._function.scores(X)

    def _settings(self) -> BoostingSettings:
        if self.estimator is not None and not _is_stump(self.estimator):
            raise InputError(
                "estimator must be None or DecisionTreeClassifier(max_depth=1): only stumps are "
                f"offered; got {self.estimator!r}."
            )
        return BoostingSettings(
            check_choice("criterion", self.criterion, ("gini", "error")) == "gini",
            check_number("learning_rate", self.learning_rate, above=0),
        )

    def _earlier(self, labels: Labels, weights: Array) -> StumpEnsemble:
        if not np.array_equal(labels.classes, self.classes_) or not np.array_equal(
            labels.weighted_classes(weights), self._committee.present
        ):
            raise InputError("warm_start needs the same classes as the last fit.")
        return self._committee

    def _held_out_errors(
        self, X: Features, labels: Labels, weights: Array, settings: BoostingSettings
    ) -> Array:
        patience = check_integer("n_iter_no_change", self.n_iter_no_change, at_least=1)
        labels.weighted_classes(weights)
        folds = stopping_folds(self.cv, X, labels, weights, self.random_state)
        path = RoundsPath(X, labels, weights, settings, folds, self.n_estimators)
        with time_limit(_FOLDS_SHARE * seconds_left()):
            return path.held_out_errors(patience)

    def _record(self, ensemble: StumpEnsemble, most: int) -> None:
        errors, votes = ensemble.rounds["error"], ensemble.rounds["vote"]
        with np.errstate(over="ignore"):
            normalisers = (1 - errors) * np.exp(-votes / 2) + errors * np.exp(votes / 2)
        unused = (0, most - len(votes))
        self._committee = ensemble
        self.classes_, self.n_classes_ = ensemble.classes, len(ensemble.classes)
        self.n_estimators_ = len(votes)
        self.estimator_weights_ = np.pad(votes, unused)
        self.estimator_errors_ = np.pad(errors, unused, constant_values=1.0)
        self.normalisers_ = np.pad(normalisers, unused, constant_values=1.0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _is_stump(estimator: Any) -> bool:
    return type(estimator).__name__ == "DecisionTreeClassifier" and all(
        np.array_equal(getattr(estimator, name, value), value) for name, value in _STUMP.items()
    )
