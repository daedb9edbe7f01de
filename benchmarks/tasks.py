"""What a contender is timed at, and how its answer is read and judged."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np
from joblib import cpu_count
from scipy import sparse

from benchmarks import referee
from benchmarks.data import Data

OURS = "riskbound"
FOLDS = 5


@dataclass(frozen=True)
class Setting:
    """One way to run a contender. `ladder` holds stopping rules to try, the loosest first."""

    contender: str
    estimator: str
    form: str
    params: Mapping[str, Any] = field(default_factory=dict)
    ladder: Sequence[Mapping[str, Any]] = ({},)

    def build(self) -> Any:
        return resolve_name(self.estimator)(**self.params)

    def having(self, **params: Any) -> "Setting":
        return replace(self, params={**self.params, **params})

    def __str__(self) -> str:
        shown = ("solver", "dual", "n_jobs", "gcv_mode", "tol", "max_iter")
        choices = [f"{name} {self.params[name]}" for name in shown if name in self.params]
        return ", ".join([self.form, *choices])


class Task(ABC):
    """`start` and `answer` run in the contender's process, off the clock."""

    def start(self, setting: Setting, data: Data) -> Callable[[], Any]:
        """Return the call to time, which returns the estimator."""
        return lambda: setting.build().fit(*data)

    def for_warming_up(self) -> "Task":
        """A version that runs the same code cheaply, on a few rows."""
        return self

    @abstractmethod
    def answer(self, model: Any, data: Data) -> Any:
        """Reduce what the timed call left behind to plain arrays."""


class Minimisation(Task):
    """A fit that the referee scores."""

    @abstractmethod
    def objective(self, answer: Any, data: Data) -> float: ...


@dataclass(frozen=True)
class LinearFit(Minimisation):
    loss: str
    C: float
    l1: bool = False

    def answer(self, model: Any, data: Data) -> referee.Hyperplanes:
        return referee.Hyperplanes(_dense(model.coef_), np.ravel(model.intercept_))

    def objective(self, answer: Any, data: Data) -> float:
        return referee.linear_objective(answer, *data, self.loss, self.C, self.l1)


@dataclass(frozen=True)
class KernelFit(Minimisation):
    C: float
    gamma: float
    epsilon: float | None = None

    def answer(self, model: Any, data: Data) -> list[referee.Machine]:
        if hasattr(model, "machines"):
            return model.machines()
        support = np.ravel(model.support_).astype(int)
        coef, intercepts = _dense(model.dual_coef_), np.ravel(model.intercept_)
        if self.epsilon is not None:
            return [referee.Machine(support, coef[0], intercepts[0])]
        if len(model.classes_) == 2:
            return [referee.Machine(support, coef[0], intercepts[0], positive=1, negative=0)]
        sizes = np.bincount(data.y[support])
        return list(referee.one_against_one(model.classes_, sizes, support, coef, intercepts))

    def objective(self, answer: Any, data: Data) -> float:
        mostly_zero = sparse.issparse(data.X) and data.X.nnz < 0.05 * np.prod(data.X.shape)
        X, y = data.stored_as("sparse64" if mostly_zero else "dense64")
        return referee.rbf_objective(answer, X, y, self.C, self.gamma, self.epsilon or 0)


@dataclass(frozen=True)
class KernelRidgeFit(Minimisation):
    alpha: float
    gamma: float

    def answer(self, model: Any, data: Data) -> np.ndarray:
        return np.ravel(model.dual_coef_).astype(np.float64)

    def objective(self, answer: Any, data: Data) -> float:
        return referee.kernel_ridge_objective(answer, *data, self.alpha, self.gamma)


class Comparison(Task):
    """A job with no objective, whose results must agree with a peer's."""

    #: The most by which two results may differ and still agree.
    allowance = 2e-3

    def difference(self, answer: np.ndarray, other: np.ndarray) -> float:
        """The share of labels that differ, or the upper quartile of the scores' differences.

        Not their mean: at the largest C the peers' hinge solvers end at their cap on iterations,
        far from the optimum, and that should not stop them from counting.
        """
        if np.issubdtype(answer.dtype, np.integer):
            return float(np.mean(answer != other))
        return float(np.quantile(np.abs(answer / other - 1), 0.75))


class Boosting(Comparison):
    def answer(self, model: Any, data: Data) -> np.ndarray:
        return model.predict(data.X)


class Epochs(Comparison):
    """Each library shuffles in its own way, so only the training accuracy can agree."""

    allowance = 1e-2

    def answer(self, model: Any, data: Data) -> np.ndarray:
        return np.array([np.mean(model.predict(data.X) == data.y)])


@dataclass(frozen=True)
class Prediction(Comparison):
    """Fitting to the `support` rows alone gives the same model, and spares the peers minutes."""

    rows: int
    support: np.ndarray | None = field(default=None, compare=False)

    def start(self, setting: Setting, data: Data) -> Callable[[], Any]:
        model = setting.build().fit(*(data if self.support is None else data.take(self.support)))
        X = data.X[: self.rows]

        def predict() -> Any:
            single_threaded = setting.contender == "scikit-learn"
            model.labels_ = on_all_cores(model.predict, X) if single_threaded else model.predict(X)
            return model

        return predict

    def for_warming_up(self) -> Task:
        return Prediction(self.rows)

    def answer(self, model: Any, data: Data) -> np.ndarray:
        return model.labels_.astype(int)


@dataclass(frozen=True)
class Search(Comparison):
    """Cross-validation of a grid on the same shuffled folds, then a refit at its best point."""

    grid: Mapping[str, Sequence[float]]

    def start(self, setting: Setting, data: Data) -> Callable[[], Any]:
        from sklearn.model_selection import GridSearchCV, StratifiedKFold

        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
        model = setting.build()
        if setting.contender == OURS:
            search = resolve_name("riskbound:PathSearchCV")(model, self.grid, cv=folds)
            search.set_params(n_jobs=setting.params.get("n_jobs"))
        elif hasattr(model, "Cs"):
            search = model.set_params(Cs=self.grid["C"], cv=folds, scoring="accuracy", n_jobs=-1)
        else:
            search = GridSearchCV(model, self.grid, cv=folds, n_jobs=-1)
        return lambda: search.fit(*data)

    def for_warming_up(self) -> Task:
        return Search({name: values[:2] for name, values in self.grid.items()})

    def answer(self, model: Any, data: Data) -> np.ndarray:
        if hasattr(model, "Cs"):
            return np.reshape(model.scores_, (FOLDS, -1)).mean(axis=0)
        return np.asarray(model.cv_results_["mean_test_score"])


@dataclass(frozen=True)
class LeaveOneOut(Comparison):
    """Ridge's leave-one-out error at each penalty, then a refit at the best."""

    alphas: Sequence[float]

    def start(self, setting: Setting, data: Data) -> Callable[[], Any]:
        from sklearn import model_selection

        search = setting.build()
        if setting.contender == OURS:
            search = resolve_name("riskbound:PathSearchCV")(
                search,
                {"alpha": self.alphas},
                cv=model_selection.LeaveOneOut(),
                scoring="neg_mean_squared_error",
                n_jobs=setting.params.get("n_jobs"),
            )
        else:
            search.set_params(alphas=self.alphas)
        return lambda: search.fit(*data)

    def answer(self, model: Any, data: Data) -> np.ndarray:
        return np.array([model.best_score_], dtype=float)


def _dense(values: Any) -> np.ndarray:
    return np.atleast_2d(values.toarray() if sparse.issparse(values) else np.array(values))


def on_all_cores(predict: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    with ThreadPoolExecutor(cpu_count()) as pool:
        return np.concatenate(list(pool.map(predict, np.array_split(X, cpu_count()))))
