"""Turning `cv` into folds, whatever the classes' sizes."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, check_cv

from riskbound._estimators.path import Fold
from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.types import Array
from riskbound._selection.sample import Sample


class LeaveOneOutFolds(Sequence[Fold]):
    """A fold for each of the `tested` rows, made only when it is asked for."""

    def __init__(self, n_rows: int, tested: Array) -> None:
        self.n_rows = n_rows
        self.tested = tested

    def __len__(self) -> int:
        return len(self.tested)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LeaveOneOutFolds(self.n_rows, self.tested[index])
        row = self.tested[index]
        return Fold(np.delete(np.arange(self.n_rows), row), np.array([row]))


def make_folds(
    cv: Any, sample: Sample, groups: Any = None, *, classifier: bool, **metadata: Any
) -> Sequence[Fold]:
    """Split as scikit-learn does, but drop any fold whose test rows have no weight.

    `groups` and any other `metadata` go to the splitter.
    """
    weighted = np.ones(len(sample), bool) if sample.weights is None else sample.weights > 0
    if type(cv) is LeaveOneOut and len(sample) > 1:
        return LeaveOneOutFolds(len(sample), np.flatnonzero(weighted))
    splitter = check_cv(cv, sample.y, classifier=classifier)
    if classifier and type(splitter) is StratifiedKFold and len(sample) >= splitter.n_splits:
        folds = _stratified(splitter, sample, groups, repair=cv is None or isinstance(cv, Integral))
    else:
        rows = np.arange(len(sample))
        splits = splitter.split(sample.X, sample.y, groups=groups, **metadata)
        folds = [Fold(rows[train], rows[test]) for train, test in splits]
    folds = [fold for fold in folds if weighted[fold.test].any()]
    if not folds:
        raise InputError("cv gave no fold with rows to test. Is it an iterator that is used up?")
    return folds


def _stratified(splitter: Any, sample: Sample, groups: Any, repair: bool) -> list[Fold]:
    """Stratified folds that name the classes too small to appear in every one."""
    classes, codes, counts = np.unique(np.ravel(sample.y), return_inverse=True, return_counts=True)
    n_folds = splitter.n_splits
    if counts.min() >= n_folds:
        return [Fold(*split) for split in splitter.split(sample.X, sample.y, groups)]
    rare = [
        f"{name!r} ({count} row{'s' * (count > 1)})"
        for name, count in zip(classes.tolist(), counts.tolist(), strict=True)
        if count < n_folds
    ]
    warn(
        f"Some classes have fewer rows than the {n_folds} folds: {listing(rare)}. "
        "Cross-validation says little about them; collect more rows, or merge them."
    )
    if counts.max() >= n_folds:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            tests = [test for _, test in splitter.split(sample.X, sample.y, groups)]
    else:
        by_class = np.argsort(codes, kind="stable")
        tests = [np.sort(by_class[first::n_folds]) for first in range(n_folds)]
    if repair and len(classes) == 2:
        # Holding out the only row of a class would leave nothing to tell the other one from.
        tests = [test[counts[codes[test]] > 1] for test in tests]
    return [Fold(np.delete(np.arange(len(codes)), test), test) for test in tests]


def nested_order(n_rows: int, labels: Array | None, seed: int = 0) -> Array:
    """A random order of the rows in which every prefix has the classes in proportion.

    Each class's first row comes at the very start, so that no subsample lacks a class.
    """
    order = np.random.default_rng(seed).permutation(n_rows)
    if labels is None:
        return order
    _, codes, counts = np.unique(labels[order], return_inverse=True, return_counts=True)
    by_class = np.argsort(codes, kind="stable")
    within_class = np.empty(n_rows)
    within_class[by_class] = np.arange(n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    return order[np.argsort(within_class / counts[codes], kind="stable")]


def restrict(folds: Sequence[Fold], rows: Array, n_rows: int) -> list[Fold]:
    """The same folds within a subsample, so that groups and time order are still respected."""
    position = np.full(n_rows, -1)
    position[rows] = np.arange(len(rows))
    kept = [Fold(*(part[part >= 0] for part in (position[a], position[b]))) for a, b in folds]
    return [fold for fold in kept if len(fold.train) and len(fold.test)]
