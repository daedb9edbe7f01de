"""Online learning of classes, each of three or more against the rest."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from riskbound._estimators.linear.model import LinearClassifier, distances
from riskbound._estimators.linear.tasks import NEVER
from riskbound._estimators.one_vs_rest import one_vs_rest
from riskbound._estimators.online.learner import Batch, OnlineModel
from riskbound._estimators.validation import Labels, check_labels, check_weights
from riskbound._matrices.matrix import Matrix
from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array
from riskbound._solvers.online.epochs import TrainingResult


class OnlineClassifier(LinearClassifier, OnlineModel):
    """Adds class weights, `partial_fit`, and the margin of a model of two classes."""

    class_weight: Any

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over these rows, carrying on from the last call.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        classes : array, optional
            Every label that will ever occur. The first call must give it.
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        self
        """
        known = self._known_classes(classes)
        if isinstance(self.class_weight, str):
            raise InputError(
                f"class_weight={self.class_weight!r} cannot be used with partial_fit, which never "
                "sees all the rows. Give a dict of weights."
            )
        matrix = self._matrix(X, fitting=not hasattr(self, "classes_"))
        own = check_labels(y, matrix.layout.rows)
        if len(strangers := own.classes[~np.isin(own.classes, known)]):
            raise InputError(
                f"y has {listing(map(repr, strangers.tolist()))}, "
                f"but the classes are {listing(map(repr, known.tolist()))}."
            )
        labels = Labels(known, np.searchsorted(known, own.classes)[own.codes])
        weights = check_weights(sample_weight, matrix.layout.rows)
        weights *= labels.class_factors(self.class_weight, weights)[labels.codes]
        n_outputs = 1 if len(known) == 2 else len(known)
        batch = Batch(matrix, labels.codes, weights, np.arange(n_outputs), n_outputs, known)
        return self._partial_fit(batch)

    def _known_classes(self, classes: Any) -> Array:
        if classes is None:
            if not hasattr(self, "classes_"):
                raise InputError("classes must be passed on the first call to partial_fit.")
            return self.classes_
        labels = check_labels(classes, len(classes))
        if hasattr(self, "classes_") and not np.array_equal(labels.classes, self.classes_):
            raise InputError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, "
                f"when it was {self.classes_!r}."
            )
        labels.weighted_classes(np.ones(len(labels.codes)))
        return labels.classes

    def _batch(self, matrix: Matrix, y: Any, sample_weight: Any) -> Batch:
        task = one_vs_rest(y, matrix.layout.rows, sample_weight, self.class_weight)
        labels = task.labels
        return Batch(
            matrix, labels.codes, task.weights, task.outputs, task.n_outputs, labels.classes
        )

    def _score_of(self, scores: Array, targets: Array, weights: Array) -> float:
        return float(weights @ ((scores > 0) == (targets > 0)) / weights.sum())

    def _keep(
        self, batch: Batch, weights: Array, trainings: Sequence[TrainingResult], whole: bool
    ) -> None:
        assert batch.classes is not None
        self.classes_, self.coef_ = batch.classes, weights[:, :-1].copy()
        self.intercept_ = np.full(batch.n_outputs, NEVER)
        self.intercept_[batch.outputs] = weights[batch.outputs, -1]
        scores = np.array([batch.matrix.matvec(row) for row in weights[batch.outputs]])
        self.__dict__.pop("margin_", None)
        if batch.n_outputs == 1:
            margins = scores[0] * batch.targets(0)
            least = np.min(margins, where=batch.weights > 0, initial=np.inf, keepdims=True)
            self.margin_ = float(distances(least, self.coef_)[0])
        self._record_fit(batch, scores, trainings, whole)

    @abstractmethod
    def _record_fit(
        self, batch: Batch, scores: Array, trainings: Sequence[TrainingResult], whole: bool
    ) -> None:
        """Report on the fit, given each trained output's scores on the rows."""
