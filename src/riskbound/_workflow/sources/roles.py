"""What each column is for, and what the task is. Both are settled before the split."""

from dataclasses import dataclass

import numpy as np

from riskbound._runtime.errors import InputError, warn
from riskbound._tables.encode.target import ClassNames, missing_rows, target_task
from riskbound._tables.table import Table
from riskbound._workflow.options import Column, FitOptions
from riskbound.bounds._certificate import fewest_rows
from riskbound.bounds._wording import percent


@dataclass(frozen=True)
class Roles:
    """Column names. Of the columns with a role, only the time is a feature too."""

    target: str
    group: str | None
    time: str | None
    weight: str | None
    dropped: list[str]
    categorical: list[str]
    features: list[str]

    @classmethod
    def of(cls, table: Table, options: FitOptions) -> "Roles":
        taken: dict[str, str] = {}

        def claim(column: Column, flag: str) -> str:
            name = table.resolve(column, flag)
            if taken.setdefault(name, flag) != flag:
                raise InputError(f"Column {name!r} cannot be both {taken[name]} and {flag}.")
            return name

        if options.target is None:
            target = table.default_target
            taken[target] = "the target (the last column, unless --target says otherwise)"
        else:
            target = claim(options.target, "--target")
        group, time, weight = (
            None if column is None else claim(column, flag)
            for flag, column in (
                ("--group", options.group),
                ("--time", options.time),
                ("--weight", options.weight),
            )
        )
        dropped = [table.resolve(column, "--drop") for column in options.drop]
        taken.pop(time or "", None)
        dropped = [claim(name, "--drop") for name in dropped if name not in (group, weight)]
        features = [name for name in table.names if name not in taken]
        categorical = [table.resolve(column, "--categorical") for column in options.categorical]
        categorical = [
            name if name == target else claim(name, "--categorical") for name in categorical
        ]
        return cls(target, group, time, weight, dropped, categorical, features)


def settle_task(table: Table, target: str, options: FitOptions) -> str:
    """The task that was asked for, or else the one that the target's values suggest."""
    task = options.task or target_task(table, target)
    options.check_against(task, target)
    return task


def labelled_rows(
    table: Table, target: str, classes: ClassNames | None = None
) -> tuple[Table, Table]:
    """The rows that have a target, and those that do not."""
    missing = missing_rows(table.column(target), classes)
    left_out = table.take(np.flatnonzero(missing))
    return table.take(np.flatnonzero(~missing)) if len(left_out) else table, left_out


def warn_unlabelled(parts: list[Table], target: str) -> None:
    """Say how many rows were left out for lacking a target."""
    if count := sum(map(len, parts)):
        rows = "1 row has" if count == 1 else f"{count:,} rows have"
        warn(
            f"{rows} no value for {target!r} and {'was' if count == 1 else 'were'} left out "
            f"(first: {parts[0].where(0)}). The certificate covers rows that have one."
        )


def require_enough(held_out: int, unit: str, task: str, confidence: float, remedy: str) -> None:
    """Refuse to certify on so few rows, or groups, that the bound could say nothing."""
    if held_out < (needed := fewest_rows(task, confidence)):
        raise InputError(
            f"Too few {unit}s to certify: {task} at {percent(confidence)} confidence needs at "
            f"least {needed} held-out {unit}s, and there {'is' if held_out == 1 else 'are'} "
            f"{held_out}. {remedy}"
        )
