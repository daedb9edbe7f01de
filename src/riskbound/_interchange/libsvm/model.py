"""A LIBSVM model in LIBSVM's own class order and signs, and its rules for predicting."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from riskbound._functions.coupling import votes
from riskbound._functions.expansion import KernelExpansion
from riskbound._interchange.libsvm.coupling import libsvm_probabilities
from riskbound._interchange.libsvm.features import kernel_columns, without_unused_columns
from riskbound._kernels.kernel import Kernel
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import blocks, use_threads
from riskbound._runtime.types import Array, Features
from riskbound._tables.read.libsvm import LibsvmData

#: Each is in the order of its flag's numbers.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_TYPES = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")
CLASSIFIERS, REGRESSORS = SVM_TYPES[:2], SVM_TYPES[3:]

#: A one-class model keeps this many quantiles of its training scores.
DENSITY_MARKS = 10
_LEAST_DENSITY = 0.001
# With many classes, the scores of all pairs are held for this many values at a time.
_BLOCK_SCORES = 2**22


class Predictions(NamedTuple):
    """Labels or values, and on request a column of probabilities for each class."""

    values: Array
    probabilities: Array | None = None


class Pair(NamedTuple):
    """One binary machine: its positions among the model's vectors, and their coefficients."""

    classes: tuple[int, int]
    vectors: Array
    coef: Array


@dataclass(frozen=True)
class LibsvmModel:
    """The fields are the model file's. Column j of the CSR `vectors` holds index j.

    A precomputed kernel's vectors hold only their serial numbers, under index 0.
    """

    svm_type: str
    kernel_type: str
    vectors: Features
    coef: Array
    rho: Array
    degree: int = 3
    gamma: float = 0.0
    coef0: float = 0.0
    label: Array | None = None
    nr_sv: Array | None = None
    probA: Array | None = None
    probB: Array | None = None
    prob_density_marks: Array | None = None

    @property
    def kernel(self) -> Kernel:
        name = "poly" if self.kernel_type == "polynomial" else self.kernel_type
        return Kernel(name, self.gamma, self.coef0, self.degree)

    @property
    def has_probabilities(self) -> bool:
        if self.svm_type == "one_class":
            return self.prob_density_marks is not None
        return self.probA is not None and (self.probB is not None or self.svm_type in REGRESSORS)

    def pairs(self) -> list[Pair]:
        """Its machines, in the order of `rho`. A model without classes has one."""
        if self.nr_sv is None:
            return [Pair((0, 0), np.arange(self.coef.shape[1]), self.coef[0])]
        own = np.split(np.arange(self.coef.shape[1]), np.cumsum(self.nr_sv)[:-1])
        return [
            Pair(
                (i, j),
                np.concatenate([own[i], own[j]]),
                np.concatenate([self.coef[j - 1, own[i]], self.coef[i, own[j]]]),
            )
            for i, j in combinations(range(len(own)), 2)
        ]

    def scores(self, data: LibsvmData, source: str) -> Array:
        """LIBSVM's decision values: a column for each machine."""
        if self.coef.size == 0:
            return np.tile(-self.rho, (len(data.labels), 1))
        if self.kernel_type == "precomputed":
            values = kernel_columns(data, self.vectors.data.astype(np.int64), source)
            sums = [values[:, pair.vectors] @ pair.coef for pair in self.pairs()]
            return np.asarray(np.column_stack(sums) - self.rho)
        X, vectors = without_unused_columns(data.features, self.vectors)
        sizes = self.nr_sv if len(self.rho) > 1 else None
        with use_threads(None):
            return KernelExpansion(self.kernel, vectors, self.coef, -self.rho, sizes).scores(X)

    def predict(self, data: LibsvmData, source: str, probability: bool = False) -> Predictions:
        """Classes win by votes or, with `probability`, by being the likeliest."""
        parts = []
        for rows in blocks(len(data.labels), max(1, _BLOCK_SCORES // max(1, len(self.rho)))):
            scores = self.scores(take(data, rows), source)
            if (bad := ~np.isfinite(scores).all(axis=1)).any():
                line = data.lines[rows][bad.argmax()]
                raise InputError(f"{source}, line {line}: the kernel overflows. Scale the data.")
            parts.append(self._decide(scores, probability))
        values, chances = zip(*parts, strict=True)
        return Predictions(
            np.concatenate(values), None if chances[0] is None else np.vstack(chances)
        )

    def _decide(self, scores: Array, probability: bool) -> Predictions:
        if self.svm_type in REGRESSORS:
            return Predictions(scores[:, 0])
        if self.label is None:
            chances = self._densities(scores[:, 0]) if probability else None
            return Predictions(np.where(scores[:, 0] > 0, 1, -1), chances)
        if (count := len(self.label)) == 1:
            certain = np.ones((len(scores), 1)) if probability else None
            return Predictions(self.label.repeat(len(scores)), certain)
        if not probability:
            return Predictions(self.label[votes(scores, count).argmax(axis=1)])
        assert self.probA is not None
        assert self.probB is not None
        chances = libsvm_probabilities(scores, self.probA, self.probB, count)
        return Predictions(self.label[chances.argmax(axis=1)], chances)

    def _densities(self, scores: Array) -> Array:
        """The chances of being normal and an outlier, from the score's rank among the marks."""
        assert self.prob_density_marks is not None
        rank = np.searchsorted(self.prob_density_marks, scores, side="right") / DENSITY_MARKS
        normal = rank.clip(_LEAST_DENSITY, 1 - _LEAST_DENSITY)
        return np.column_stack([normal, 1 - normal])


def take(data: LibsvmData, rows: Array | slice) -> LibsvmData:
    """Some of a file's rows."""
    return LibsvmData(data.labels[rows], data.features[rows], data.lines[rows])
