"""`riskbound.fit` as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from riskbound._estimators.validation import check_labels, check_targets, check_weights
from riskbound._runtime.types import Array
from riskbound._tables.read.reader import read_table
from riskbound._tables.table import Table
from riskbound._workflow.api import fit
from riskbound._workflow.model.model import Model
from riskbound._workflow.options import CLASSIFICATION, REGRESSION, Column

Columns = Column | Sequence[Column] | None


class _Auto(BaseEstimator):
    """Its parameters are `fit`'s options, but for `random_state` and `n_jobs`."""

    def _table(self, X: Any, *, fitting: bool) -> Any:
        """X with its columns checked as scikit-learn does. A frame keeps its types."""
        if not fitting:
            check_is_fitted(self)
        if not hasattr(X, "columns"):
            X = check_array(
                np.array(X, object) if isinstance(X, list) and _has_text(X) else X,
                accept_sparse="csr",
                dtype=None,
                ensure_all_finite=False,
                ensure_min_samples=1 + fitting,
                estimator=self,
            )
        return validate_data(self, X, reset=fitting, skip_check_array=True)

    def _fit(self, table: Table, task: str, y: Any, name: Any, sample_weight: Any) -> Self:
        options = {key: value for key, value in self.get_params().items() if value is not None}
        seed, jobs = options.pop("random_state", None), options.pop("n_jobs", None)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        target, weight = _unused(table, name if isinstance(name, str) and name else "target"), None
        table = table.with_column(target, y)
        if sample_weight is not None:
            weight = _unused(table, "sample_weight")
            table = table.with_column(weight, check_weights(sample_weight, len(table)))
        model = fit(table, target=target, task=task, weight=weight, seed=seed, jobs=jobs, **options)
        self.model_ = model if weight is None else _without_column(model, weight)
        self.certificate_ = model.certificate
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class AutoClassifier(ClassifierMixin, _Auto):
    """The whole of `riskbound.fit`, as a classifier for pipelines and cross-validation.

    X may be a frame with text, dates and missing values, an array, or a sparse matrix. Some rows
    are held out for the certificate; with ``refit=True`` all are trained on, and there is none.

    Parameters
    ----------
    model, metric, positive, precision, recall, cost, threshold, max_error, coverage, by, group, \
time, independent, drop, categorical, holdout, confidence, refit, time_limit
        As for `riskbound.fit`. Those that name a column name one of X.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; all usable cores by default.

    Attributes
    ----------
    model_ : Model
        To save, report or explain.
    certificate_ : Certificate or None
    classes_ : ndarray
        The sorted labels of y. One that fell wholly into the hold-out has probability zero.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> classifier = AutoClassifier(model="logistic").fit(X, y)
    >>> classifier.predict_proba(X[:3]).shape, classifier.certificate_.bound < 0.1
    ((3, 2), True)
    """

    def __init__(
        self,
        *,
        model: str | Sequence[str] = "auto",
        metric: str | None = None,
        positive: Any = None,
        precision: float | None = None,
        recall: float | None = None,
        cost: Any = None,
        threshold: float | None = None,
        max_error: float | None = None,
        coverage: float | None = None,
        by: Column | None = None,
        group: Column | None = None,
        time: Column | None = None,
        independent: bool = False,
        drop: Columns = None,
        categorical: Columns = None,
        holdout: float | None = None,
        confidence: float = 0.95,
        refit: bool = False,
        time_limit: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update({key: value for key, value in locals().items() if key != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Tune, blend and certify. The weights apply to training, and not to the certificate."""
        table = read_table(self._table(X, fitting=True))
        labels = check_labels(y, len(table))
        names = labels.classes.tolist()
        if labels.classes.dtype.kind in "biuf":
            column = pl.Series(names)
        else:
            # Declared categories are never merged, nor taken for numbers or missing values.
            names = [str(name) if str(name).strip() else repr(name) for name in names]
            column = pl.Series(names, dtype=pl.Categorical)
        labels.weighted_classes(check_weights(sample_weight, len(table)))
        name = getattr(y, "name", None)
        self._fit(table, CLASSIFICATION, column[labels.codes], name, sample_weight)
        self.classes_ = labels.classes
        self._places = np.array([names.index(name) for name in self.model_.classes or ()])
        return self

    def predict(self, X: Any) -> Array:
        """A label for each row, at the model's own threshold."""
        X = self._table(X, fitting=False)
        labels, codes = np.unique(self.model_.predict(X), return_inverse=True)
        known = list(map((self.model_.classes or []).index, labels.tolist()))
        return np.asarray(self.classes_[self._places[known][codes]])

    def predict_proba(self, X: Any) -> Array:
        """For each row, the probability of each of `classes_`."""
        X = self._table(X, fitting=False)
        return self._by_class(self.model_.predict_proba(X))

    def predict_set(self, X: Any) -> Array:
        """For each row, which of `classes_` cannot be ruled out."""
        X = self._table(X, fitting=False)
        # Nothing is known of a class that was never trained on.
        return self._by_class(self.model_.predict_set(X), absent=True)

    def _by_class(self, values: Array, absent: bool = False) -> Array:
        every = np.full((len(values), len(self.classes_)), absent, values.dtype)
        every[:, self._places] = values
        return every


class AutoRegressor(RegressorMixin, _Auto):
    """The whole of `riskbound.fit`, as a regressor for pipelines and cross-validation.

    X may be a frame with text, dates and missing values, an array, or a sparse matrix. Some rows
    are held out for the certificate; with ``refit=True`` all are trained on, and there is none.

    Parameters
    ----------
    model, metric, coverage, by, group, time, independent, drop, categorical, holdout, \
confidence, refit, time_limit
        As for `riskbound.fit`. Those that name a column name one of X.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; all usable cores by default.

    Attributes
    ----------
    model_ : Model
        To save, report or explain.
    certificate_ : Certificate or None

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> AutoRegressor(model="ridge").fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        *,
        model: str | Sequence[str] = "auto",
        metric: str | None = None,
        coverage: float | None = None,
        by: Column | None = None,
        group: Column | None = None,
        time: Column | None = None,
        independent: bool = False,
        drop: Columns = None,
        categorical: Columns = None,
        holdout: float | None = None,
        confidence: float = 0.95,
        refit: bool = False,
        time_limit: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.__dict__.update({key: value for key, value in locals().items() if key != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Tune, blend and certify. The weights apply to training, and not to the certificate."""
        table = read_table(self._table(X, fitting=True))
        name = getattr(y, "name", None)
        return self._fit(table, REGRESSION, check_targets(y, len(table)), name, sample_weight)

    def predict(self, X: Any) -> Array:
        """A quantity for each row."""
        X = self._table(X, fitting=False)
        return self.model_.predict(X)

    def predict_interval(self, X: Any) -> Array:
        """For each row, the lower and upper end of the certified interval."""
        X = self._table(X, fitting=False)
        return self.model_.predict_interval(X)


def _has_text(rows: list[Any]) -> bool:
    """NumPy would turn the numbers beside it into text."""
    return np.asarray(rows).dtype.kind == "U"


def _unused(table: Table, name: str) -> str:
    while table.find(name) is not None:
        name += "'"
    return name


def _without_column(model: Model, name: str) -> Model:
    """New rows are matched by position with X, which did not have this column."""
    contents = model._contents
    layout = contents.predictor.layout
    layout = replace(layout, names=tuple(each for each in layout.names if each != name))
    return Model(replace(contents, predictor=replace(contents.predictor, layout=layout)))
