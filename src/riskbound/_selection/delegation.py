"""The methods of a search that its best estimator answers."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from riskbound._runtime.types import Array


def _best_has(name: str) -> Callable[["BestEstimatorProxy"], bool]:
    def check(search: "BestEstimatorProxy") -> bool:
        search._require_refit(name)
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    return check


class BestEstimatorProxy(MetaEstimatorMixin, BaseEstimator):
    """Looks like `estimator` before it is fitted, and like `best_estimator_` afterwards."""

    estimator: Any
    refit: Any
    best_estimator_: Any

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = inner.classifier_tags
        tags.regressor_tags = inner.regressor_tags
        tags.input_tags = inner.input_tags
        tags.target_tags = inner.target_tags
        return tags

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{name} needs the best estimator, but this search has refit=False. "
                "Set refit, or fit an estimator with best_params_."
            )

    def _best(self, name: str) -> Any:
        self._require_refit(name)
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, name)

    @property
    def classes_(self) -> Array:
        """The best estimator's classes."""
        return self._best("classes_")

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the best estimator was fitted on."""
        return self._best("n_features_in_")

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they had any."""
        return self._best("feature_names_in_")

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> Array:
        """Call the best estimator's `predict`."""
        return self._best("predict")(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> Array:
        """Call the best estimator's `predict_proba`."""
        return self._best("predict_proba")(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Array:
        """Call the best estimator's `predict_log_proba`."""
        return self._best("predict_log_proba")(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> Array:
        """Call the best estimator's `decision_function`."""
        return self._best("decision_function")(X)

    @available_if(_best_has("score_samples"))
    def score_samples(self, X: Any) -> Array:
        """Call the best estimator's `score_samples`."""
        return self._best("score_samples")(X)

    @available_if(_best_has("transform"))
    def transform(self, X: Any) -> Any:
        """Call the best estimator's `transform`."""
        return self._best("transform")(X)

    @available_if(_best_has("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Call the best estimator's `inverse_transform`."""
        return self._best("inverse_transform")(X)
