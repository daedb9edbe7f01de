"""Dealing the folds into parts, each of which is predicted with a metric of its own.

A metric that has seen a row flatters that row's left-out output, and on a wide table by a lot. So
a part's metric is learnt from the rows that all its folds train on.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from riskbound._estimators.path import Fold
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array

# Smaller tables have three parts, so that a metric is not learnt from too few rows.
_TWO_PARTS_FROM = 1500


class Part(NamedTuple):
    """Some folds, the rows that all of them train on, and their test rows one after another.

    If the rows are `exchangeable`, a test row may be predicted from any rows outside its group.
    """

    folds: list[Fold]
    train: Array
    test: Array
    exchangeable: bool


def deal(folds: Sequence[Fold], n_rows: int) -> list[Part]:
    """Runs of folds, the longest last. There are none if a fold has nothing to train on."""
    folds = [fold for fold in folds if len(fold.test)]
    if not folds or not all(len(fold.train) for fold in folds):
        return []
    # Several folds that each train on every row they do not test cannot go forward in time.
    exchangeable = len(folds) > 1 and all(
        np.array_equal(np.sort(np.concatenate(fold)), np.arange(n_rows)) for fold in folds
    )

    def runs(length: int) -> list[Part]:
        return [_joined(folds[run], exchangeable) for run in blocks(len(folds), length)]

    parts = runs(-(-len(folds) // (2 if n_rows >= _TWO_PARTS_FROM else 3)))
    return parts if all(len(part.train) for part in parts) else runs(1)


def _joined(folds: list[Fold], exchangeable: bool) -> Part:
    train = reduce(np.intersect1d, [fold.train for fold in folds])
    return Part(folds, train, np.concatenate([fold.test for fold in folds]), exchangeable)
