"""The experiments of Munoz's "Machine Learning and Optimization" and Liang's "Lecture 4: SVM I"."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riskbound._estimators.boosting.adaboost import AdaBoostClassifier
from riskbound._estimators.kernel.hard_margin import HardMarginSVC
from riskbound._runtime.errors import collecting_warnings, warn
from riskbound._runtime.files import PathLike
from riskbound._runtime.progress import announce
from riskbound._runtime.types import Array
from riskbound._selection.search import PathSearchCV
from riskbound._studies.curves import (
    RAW,
    TUNED,
    Curve,
    Figures,
    Split,
    Trace,
    measure,
    over_splits,
    raw_model,
    regularised_model,
)
from riskbound.datasets import Dataset, load_arrhythmia, load_coil2000, load_communities

# FIXED has the paper's penalty, and TUNED here has one tuned on the smallest sample. NUDGED is
# least squares as the paper solved it, with a small multiple of I added to the Hessian.
FIXED, NUDGED, ADABOOST, WIDEST = "fixed", "nudged", "adaboost", "widest-margin"

# The paper stops after 8 rounds; the rest show what it would have seen.
ROUNDS = 50
RIDGE_PENALTIES = (0, 16, 32)
_NUDGE = 1e-4
_NORMAL = 1
_DISC_SIZES, _DISC_TEST_ROWS = (6, 12, 24), 2000
# The penalties that tuning tries, strongest first so that it wins a tie.
_PENALTIES = 2.0 ** np.arange(16, -7, -1)


@dataclass(frozen=True)
class ExperimentSpec:
    """One experiment's training sizes, test rows and lambda."""

    sizes: Sequence[int]
    test_rows: int
    penalty: float
    classify: bool = False


ARRHYTHMIA = ExperimentSpec((58, 116, 174, 232, 290, 352), 100, 16, classify=True)
COMMUNITIES = ExperimentSpec(range(400, 1801, 200), 194, 6)
# The paper gives no lambda here; this one makes w "really close to 0", as it describes.
COIL = ExperimentSpec((400, 600, 800, 1000, 1400, 1800, 2500, 3500, 4500, 5500), 1000, 1000)


@dataclass(frozen=True)
class Results:
    """The curves by experiment and model, and the data they came from."""

    curves: dict[str, dict[str, Curve]]
    datasets: list[Dataset]
    splits: int


def load_datasets(data_dir: PathLike | None) -> list[Dataset]:
    """The three data sets, in the paper's order."""
    announce("Reading the data")
    return [load(data_dir) for load in (load_arrhythmia, load_communities, load_coil2000)]


def run_experiments(datasets: list[Dataset], splits: int) -> Results:
    """Run everything on the splits with seeds 0, 1, and so on."""
    arrhythmia, communities, coil = datasets
    experiments: dict[str, Callable[[int], Trace]] = {
        "arrhythmia": partial(_compare, arrhythmia, ARRHYTHMIA),
        "boosting": partial(_boost, arrhythmia),
        "communities": partial(_compare, communities, COMMUNITIES),
        "coil2000": partial(_compare, coil, COIL),
        "separators": _separate,
    }
    curves = {}
    for index, (name, run) in enumerate(experiments.items()):
        announce(f"Experiment: {name}", index / len(experiments))
        curves[name] = over_splits(run, range(splits))
    return Results(curves, datasets, splits)


def _split(data: Dataset, spec: ExperimentSpec, seed: int) -> Split:
    order = np.random.default_rng(seed).permutation(len(data.y))
    test, train = order[: spec.test_rows], order[spec.test_rows :]
    y = np.where(data.y == _NORMAL, 1, -1) if spec.classify else data.y.astype(np.float64)
    return Split(data.X[train], y[train], data.X[test], y[test])


def cleaned(split: Split, standardise: bool) -> Split:
    """Fill missing cells with medians, and maybe standardise, both from the training rows alone."""
    medians = np.zeros(split.X.shape[1])
    gappy = np.isnan(split.X).any(axis=0) | np.isnan(split.X_test).any(axis=0)
    gappy &= ~np.isnan(split.X).all(axis=0)
    medians[gappy] = np.nanmedian(split.X[:, gappy], axis=0)
    X, X_test = (np.where(np.isnan(part), medians, part) for part in (split.X, split.X_test))
    if standardise:
        mean, scale = X.mean(axis=0), np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        X, X_test = (X - mean) / scale, (X_test - mean) / scale
    return Split(X, split.y, X_test, split.y_test)


def _setting(penalty: Any, classify: bool) -> dict[str, Any]:
    """The paper's lambda as the estimator's parameter."""
    return {"C": 1 / (2 * penalty)} if classify else {"alpha": penalty}


def _model(penalty: float, classify: bool) -> Any:
    if penalty == 0:
        return raw_model(classify)
    return regularised_model(classify).set_params(**_setting(penalty, classify))


def _tuned_penalty(split: Split, classify: bool) -> float:
    search = PathSearchCV(
        regularised_model(classify),
        _setting(_PENALTIES, classify),
        scoring="accuracy" if classify else "neg_mean_squared_error",
        refit=False,
    )
    # The grid is part of the experiment, so a best value on its edge is nothing to act on.
    with collecting_warnings() as warnings:
        search.fit(split.X, split.y)
    for message in warnings:
        if "on the edge" not in message:
            warn(message)
    return float(_PENALTIES[search.best_index_])


def _compare(data: Dataset, spec: ExperimentSpec, seed: int) -> Trace:
    whole, classify = _split(data, spec, seed), spec.classify
    samples = [cleaned(whole.head(rows), standardise=classify) for rows in spec.sizes]
    penalties = {RAW: 0.0} if classify else {RAW: 0.0, NUDGED: _NUDGE}
    penalties |= {FIXED: spec.penalty, TUNED: _tuned_penalty(samples[0], classify)}
    trace: Trace = defaultdict(list)
    for name, penalty in penalties.items():
        for sample in samples:
            model = _model(penalty, classify)
            figures = {"penalty": penalty, **measure(model, sample)}
            if classify:
                hinge = np.maximum(0, 1 - sample.y * model.decision_function(sample.X))
                figures["train_surrogate"] = float(hinge.mean())
            trace[name].append(figures)
    return trace


def _boost(data: Dataset, seed: int) -> Trace:
    split = cleaned(_split(data, ARRHYTHMIA, seed), standardise=False)
    model = AdaBoostClassifier(n_estimators=ROUNDS, criterion="error").fit(split.X, split.y)
    stages = zip(model.staged_predict(split.X), model.staged_predict(split.X_test), strict=True)
    steps: list[Figures] = [
        {
            "rows": len(split.y),
            "round": rounds,
            "train_error": float(np.mean(train != split.y)),
            "test_error": float(np.mean(test != split.y_test)),
            # The product of the normalisers is the mean exponential loss.
            "train_surrogate": float(math.prod(model.normalisers_[:rounds])),
        }
        for rounds, (train, test) in enumerate(stages, 1)
    ]
    return {ADABOOST: steps}


def two_discs(rows: int, seed: int) -> Split:
    """Classes that take turns, each uniform on a unit disc, with a narrow gap between the discs."""
    random, total = np.random.default_rng(seed), rows + _DISC_TEST_ROWS
    y = np.resize([1, -1], total)
    angles, radii = random.uniform(0, 2 * np.pi, total), np.sqrt(random.uniform(size=total))
    X = np.outer(y, [0.9, 0.7]) + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def _separate(seed: int) -> Trace:
    whole = two_discs(max(_DISC_SIZES), seed)
    models = {RAW: raw_model(classify=True), WIDEST: HardMarginSVC(kernel="linear")}
    return {
        name: [measure(model, whole.head(rows)) for rows in _DISC_SIZES]
        for name, model in models.items()
    }


def line_with_outlier() -> tuple[Array, Array]:
    """Made-up x and y on the ranges of the paper's figure 2, whose data it does not give."""
    x = np.linspace(2, 5.5, 12)
    y = 2 * x + np.random.default_rng(0).normal(size=len(x))
    y[-1] = 50
    return x, y
