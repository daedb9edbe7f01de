"""Split a table, then learn the labels and the encoding from the training part alone."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import UNSEEN_CATEGORY, CellWarnings
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.target import (
    MOST_NUMERIC_CLASSES,
    ClassNames,
    label_notes,
    target_numbers,
)
from riskbound._tables.layout import Layout
from riskbound._tables.table import Table
from riskbound._workflow.options import CLASSIFICATION, METRICS, FitOptions
from riskbound._workflow.sources.dependence.derived import CANNOT_PICK_OUT, MADE_UP, are_derived
from riskbound._workflow.sources.dependence.find import Dependence, find_dependence, find_originals
from riskbound._workflow.sources.dependence.given_test import derived_across
from riskbound._workflow.sources.roles import (
    Roles,
    labelled_rows,
    require_enough,
    settle_task,
    warn_unlabelled,
)
from riskbound._workflow.sources.split import held_out_count, split_rows
from riskbound._workflow.sources.training import Dataset
from riskbound.bounds._certificate import fewest_rows

_LEAST_RANGE = 1e-100
_FEWEST_TRAINING_ROWS = 5


@dataclass(frozen=True)
class PreparedData:
    """`train` has the cells that `training` encodes. With --test, `held_out` has its fair rows.

    `uncertified` says why there will be no certificate, if so. No prediction is below `floor`.
    `tally` counts the training cells that could not be used as they stood. `made_up` has the rows
    that were left out as the work of oversampling.
    """

    layout: Layout
    roles: Roles
    task: str
    metric: str
    train: Table
    held_out: Table
    made_up: Table
    encoder: Encoder
    classes: ClassNames | None
    training: Dataset
    positive: int | None
    dependence: Dependence
    floor: float | None
    uncertified: str | None
    tally: CellWarnings


def prepare(
    table: Table,
    options: FitOptions,
    dependence: Dependence | None = None,
    test: Table | None = None,
) -> PreparedData:
    """The task, the target's sign and the kind of split come from all the rows; nothing else does.

    `dependence` is found unless it is given. `test` has the rows of --test, if they are at hand.
    """
    roles = Roles.of(table, options)
    if roles.target in roles.categorical:
        exact = table.text(roles.target).cast(pl.String).cast(pl.Categorical)
        table = table.with_column(roles.target, exact)
    table, unlabelled = labelled_rows(table, roles.target)
    if not len(table):
        raise InputError(f"No row has a value in the target column {roles.target!r}.")
    warn_unlabelled([unlabelled], roles.target)
    task = settle_task(table, roles.target, options)
    _check_target(table, roles.target, task, "")

    origins: Array | None = np.arange(len(table))
    made_up = table.take(slice(0))
    if dependence is None and not options.independent:
        dependence = find_dependence(table, roles)
        origins = find_originals(table, roles, dependence)
        if origins is not None and test is not None:
            origins, test = _settle_test(table, test, roles, dependence, origins)
        if origins is not None:
            table, made_up, origins, dependence = _real_rows(table, roles, dependence, origins)
    dependence = dependence or Dependence()
    if dependence.group not in roles.categorical:
        roles = replace(roles, features=[n for n in roles.features if n != dependence.group])
    keys, times = dependence.unit_keys(table), dependence.times(table)
    near_copies = np.zeros(len(table), bool) if origins is None else are_derived(origins)
    if near_copies.any():
        keys = origins if keys is None else keys[origins]
    groups = None if keys is None else _numbered(keys)
    weights = row_weights(table, roles.weight)
    units = len(table) if groups is None else int(groups.max()) + 1
    count, uncertified = plan_holdout(units, dependence.unit, task, options)
    if origins is None and count:
        count, uncertified = 0, CANNOT_PICK_OUT
    split = split_rows(len(table), count, options.seed, groups, times)
    rows = split.train[weights[split.train] > 0]
    if len(rows) < _FEWEST_TRAINING_ROWS:
        raise InputError(
            f"Too few rows to train on: {len(rows)}, and {_FEWEST_TRAINING_ROWS} are needed."
        )
    train = table.take(rows)
    _check_target(train, roles.target, task, " in the training part")

    classes = ClassNames.fit(train.column(roles.target)) if task == CLASSIFICATION else None
    if classes is not None:
        train = train.noting(*label_notes(train, roles.target, classes))
    encoder = Encoder.fit(train, roles.features, categorical=roles.categorical)
    X, tally = encoder.transform(train)
    training = Dataset(
        X,
        encode_target(train, roles.target, classes),
        0 if classes is None else len(classes.names),
        weights[rows] / weights[rows].mean(),
        None if groups is None else groups[rows],
        None if times is None else times[rows],
    )
    metric = options.metric or METRICS[task][0]
    return PreparedData(
        train.layout(roles.target),
        roles,
        task,
        metric,
        train,
        table.take(split.held_out[~near_copies[split.held_out]]) if test is None else test,
        made_up,
        encoder,
        classes,
        training,
        _positive(classes, options.positive),
        dependence,
        0.0 if classes is None and target_numbers(table, roles.target).min() >= 0 else None,
        uncertified,
        tally,
    )


def _settle_test(
    table: Table, test: Table, roles: Roles, dependence: Dependence, origins: Array
) -> tuple[Array, Table]:
    """The origins with any more made-up rows, and the test rows that owe nothing to the table's."""
    made_up, unfair = derived_across(table, test, roles, dependence)
    if unfair.any():
        found = (
            f"{unfair.sum():,} of the {len(test):,} rows of {test.source} are near copies of "
            "other rows, or made up by oversampling"
        )
        if unfair.all():
            raise InputError(f"{found}. A certificate needs rows that the model has never seen.")
        warn(f"{found}, and are left out (--independent turns this off).")
        test = test.take(np.flatnonzero(~unfair))
    orphans = (origins != MADE_UP) & made_up[origins]
    return np.where(made_up, MADE_UP, np.where(orphans, np.arange(len(table)), origins)), test


def _real_rows(
    table: Table, roles: Roles, dependence: Dependence, origins: Array
) -> tuple[Table, Table, Array, Dependence]:
    """The real rows, the made-up ones, the real rows' originals, and their dependence."""
    made_up = table.take(slice(0))
    if not (real := origins != MADE_UP).all():
        table, made_up = table.take(np.flatnonzero(real)), table.take(np.flatnonzero(~real))
        origins = (np.cumsum(real) - 1)[origins[real]]
        # The made-up rows may have hidden subjects or dates.
        dependence = find_dependence(table, roles)
        if dependence.subject_columns or dependence.in_time:
            origins = np.arange(len(table))
    dependence = replace(
        dependence, made_up=len(made_up), near_copies=int(are_derived(origins).sum())
    )
    return table, made_up, origins, dependence


def without_rare_categories(tally: CellWarnings) -> CellWarnings:
    """In the fit's own table, a category that the encoder does not know is just a rare one."""
    return CellWarnings(
        {key: count for key, count in tally.counts.items() if key[1] != UNSEEN_CATEGORY}
    )


def _numbered(keys: Array) -> Array:
    """Number the groups from 0 in order of appearance, so that the split ignores their hashes."""
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[groups])


def _positive(classes: ClassNames | None, label: object) -> int | None:
    """The positive class of two: the one named, or else the one that sorts last."""
    if classes is not None and len(classes) == 2:
        return 1 if label is None else classes.find(label)
    if classes is not None and label is not None:
        raise InputError(f"--positive needs two classes, and the target has {len(classes)}.")
    return None


def encode_target(table: Table, target: str, classes: ClassNames | None) -> Array:
    """Class indices, or the quantity."""
    if classes is None:
        return target_numbers(table, target)
    return classes.encode(table.column(target)).codes


def row_weights(table: Table, column: str | None) -> Array:
    """The --weight column, or ones."""
    if column is None:
        return np.ones(len(table))
    weights = target_numbers(table, column)
    if len(negative := np.flatnonzero(weights < 0)):
        row = int(negative[0])
        raise InputError(
            f"{table.where(row)}: the weight in column {column!r} is negative ({weights[row]:g})."
        )
    return weights


def _check_target(table: Table, target: str, task: str, where: str) -> None:
    """Refuse a target that leaves nothing to learn, or that is no set of classes."""
    if task != CLASSIFICATION:
        values = target_numbers(table, target)
        if values.min() == values.max():
            raise InputError(
                f"The target {target!r} is {values[0]:g} in every row{where}, so there is nothing "
                "to predict. Name another column with --target."
            )
        if np.ptp(values) < _LEAST_RANGE:
            raise InputError(
                f"The target {target!r} varies by less than {_LEAST_RANGE:g}{where}, too little "
                "to square its errors. Multiply it by a power of ten."
            )
        return
    names = ClassNames.fit(table.column(target)).names
    if len(names) == 1:
        remedy = "Add rows of the rarer classes." if where else "Name another column with --target."
        raise InputError(
            f"The target {target!r} has only one class{where}, {names[0]!r}, and a classifier "
            f"needs two. {remedy}"
        )
    if not where and len(names) > max(MOST_NUMERIC_CLASSES, len(table) / 2):
        raise InputError(
            f"The target {target!r} has {len(names):,} different values in {len(table):,} rows: "
            "too many to be classes. Name another column with --target, or pass --task regression."
        )


def plan_holdout(units: int, unit: str, task: str, options: FitOptions) -> tuple[int, str | None]:
    """How many of the rows or groups to hold out, and why there is no certificate, if so."""
    if options.refit:
        return 0, "--refit trained on every row, so none was left to test on"
    if options.test is not None:
        return 0, None
    count, needed = held_out_count(units, options.holdout), fewest_rows(task, options.confidence)
    if max(count, held_out_count(units, None)) < needed:
        return 0, (
            f"that takes {needed} held-out {unit}s, and a table of {units:,} cannot spare them"
        )
    require_enough(count, unit, task, options.confidence, "Raise --holdout.")
    return count, None
