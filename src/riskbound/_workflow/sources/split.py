"""Which rows are held out for the certificate, and the folds inside the rest."""

import math
from dataclasses import dataclass

import numpy as np

from riskbound._estimators.path import Fold
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array

DEFAULT_HOLDOUT = 0.25
# More held-out rows than this would tighten the bound by less than half a point.
MOST_HELD_OUT = 20_000


@dataclass(frozen=True)
class Split:
    """Row indices. Both parts are in random order, so that any prefix is a random sample."""

    train: Array
    held_out: Array


def held_out_count(units: int, fraction: float | None) -> int:
    """How many rows, or groups, to hold out."""
    if fraction is None:
        return min(math.ceil(units * DEFAULT_HOLDOUT), MOST_HELD_OUT)
    return math.ceil(round(units * fraction, 9))


def split_rows(
    n_rows: int, count: int, seed: int, groups: Array | None, times: Array | None
) -> Split:
    """Hold out `count` rows or groups: the latest if there are times, and else a random draw.

    The target is not looked at, because stratifying would void the certificate.
    """
    generator = np.random.default_rng(seed)
    order = generator.permutation(n_rows)
    if count == 0:
        return Split(order, order[:0])
    rank = _unit_ranks(order, groups, times, generator)
    units = rank if groups is None else rank[np.unique(groups, return_index=True)[1]]
    # Rows of the same moment stay together, so a tie at the cut is held out whole.
    held = rank[order] >= np.sort(units)[-count]
    if held.all():
        cause = "Their times are too much alike" if times is not None else "--holdout is too large"
        raise InputError(f"No rows are left to train on after holding some out. {cause}.")
    return Split(order[~held], order[held])


def _unit_ranks(
    order: Array, groups: Array | None, times: Array | None, generator: np.random.Generator
) -> Array:
    """A number for each row, shared by its group; the highest are held out."""
    if groups is None:
        return -np.argsort(order) if times is None else times
    if times is None:
        return generator.permutation(groups.max() + 1)[groups]
    starts = np.full(groups.max() + 1, np.inf)
    np.minimum.at(starts, groups, times)
    return starts[groups]


def make_folds(
    count: int,
    used: int,
    codes: Array | None,
    n_rows: int,
    groups: Array | None,
    times: Array | None,
) -> list[Fold]:
    """Cut rows that are already in random order into `count` parts, and test on `used` of them.

    Groups stay whole, and with times each part is predicted from the past. Otherwise the folds
    are stratified, which is harmless inside the training part.
    """
    if times is not None:
        starts = _unit_ranks(np.arange(n_rows), groups, times, np.random.default_rng(0))
        part = np.searchsorted(np.quantile(starts, np.arange(1, count + 1) / (count + 1)), starts)
        masks = [(part < k, part == k) for k in range(count, 0, -1)]
    else:
        part = _dealing_order(codes, n_rows, groups) % count
        masks = [(part != k, part == k) for k in range(count)]
    folds = [_with_every_class(train, test, codes) for train, test in masks]
    folds = [fold for fold in folds if len(fold.test) and len(fold.train) > 1][:used]
    if not folds:
        units = "times" if times is not None else "groups" if groups is not None else "rows"
        raise InputError(f"There are too few distinct {units} to choose the regularisation.")
    return folds


def _dealing_order(codes: Array | None, n_rows: int, groups: Array | None) -> Array:
    """Number the rows, or their groups, so that dealing them in turn balances the folds."""
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        return _dealing_order(None if codes is None else codes[first], len(first), None)[group]
    return np.arange(n_rows) if codes is None else np.argsort(np.argsort(codes, kind="stable"))


def _with_every_class(train: Array, test: Array, codes: Array | None) -> Fold:
    """Lend the fold one row of each class that it lacks, so that its scores cover all classes."""
    if codes is not None:
        classes, first = np.unique(codes, return_index=True)
        lent = first[~np.isin(classes, codes[train])]
        train[lent], test[lent] = True, False
    return Fold(np.flatnonzero(train), np.flatnonzero(test))
