"""Split a table, then learn the labels and the encoding from the training part alone."""

import math
from dataclasses import dataclass

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.encoder import Encoder
from riskbound._tables.layout import Layout
from riskbound._tables.table import Table
from riskbound._tables.target import (
    MOST_NUMERIC_CLASSES,
    ClassNames,
    group_codes,
    target_numbers,
    time_order,
)
from riskbound._workflow.options import CLASSIFICATION, METRICS, FitOptions
from riskbound._workflow.roles import (
    Roles,
    labelled_rows,
    require_enough,
    settle_task,
    warn_unlabelled,
)
from riskbound._workflow.split import DEFAULT_HOLDOUT, Split, held_out_count, split_rows
from riskbound._workflow.training import Training
from riskbound.bounds._certificate import fewest_rows

_FEWEST_TRAINING_ROWS = 5


@dataclass(frozen=True)
class Prepared:
    """`train` has the cells that `training` encodes. `held_out` is empty with --test or --refit."""

    layout: Layout
    roles: Roles
    task: str
    metric: str
    train: Table
    held_out: Table
    encoder: Encoder
    classes: ClassNames | None
    training: Training
    positive: int | None


def prepare(table: Table, options: FitOptions) -> Prepared:
    """Nothing that this learns depends on a held-out row."""
    roles = Roles.of(table, options)
    table, unlabelled = labelled_rows(table, roles.target)
    if not len(table):
        raise InputError(f"No row has a value in the target column {roles.target!r}.")
    warn_unlabelled([unlabelled], roles.target)
    task = settle_task(table, roles.target, options)
    _check_target(table, roles.target, task, "")

    groups = None if roles.group is None else group_codes(table, roles.group)
    times = None if roles.time is None else time_order(table, roles.time)
    weights = row_weights(table, roles.weight)
    split = _split(len(table), task, options, groups, times)
    rows = split.train[weights[split.train] > 0]
    if len(rows) < _FEWEST_TRAINING_ROWS:
        raise InputError(
            f"Too few rows to train on: {len(rows)}, and {_FEWEST_TRAINING_ROWS} are needed."
        )
    train = table.take(rows)
    _check_target(train, roles.target, task, " in the training part")

    classes = ClassNames.fit(train.column(roles.target)) if task == CLASSIFICATION else None
    encoder = Encoder.fit(train, roles.features, categorical=roles.categorical)
    training = Training(
        encoder.transform(train).X,
        encode_target(train, roles.target, classes),
        0 if classes is None else len(classes.names),
        weights[rows] / weights[rows].mean(),
        None if groups is None else groups[rows],
        None if times is None else times[rows],
    )
    metric = options.metric or METRICS[task][0]
    return Prepared(
        train.layout(roles.target),
        roles,
        task,
        metric,
        train,
        table.take(split.held_out),
        encoder,
        classes,
        training,
        _positive(classes, options.positive),
    )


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


def _split(
    n_rows: int, task: str, options: FitOptions, groups: Array | None, times: Array | None
) -> Split:
    count = 0
    if options.test is None and not options.refit:
        unit, units = ("row", n_rows) if groups is None else ("group", int(groups.max()) + 1)
        count = held_out_count(units, options.holdout)
        share = options.holdout or DEFAULT_HOLDOUT
        enough = math.floor((fewest_rows(task, options.confidence) - 1) / share) + 1
        remedy = (
            f"The table has {units:,} {unit}s and needs {enough:,}. Add more, raise --holdout, "
            "or use --refit for a model with no certificate."
        )
        require_enough(count, unit, task, options.confidence, remedy)
    return split_rows(n_rows, count, options.seed, groups, times)
