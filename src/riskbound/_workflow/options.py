"""The options of `riskbound fit`, checked once."""

import math
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

from riskbound._estimators.parameters import (
    check_choice,
    check_flag,
    check_integer,
    check_jobs,
    check_number,
    check_time_limit,
)
from riskbound._runtime.errors import InputError
from riskbound._tables.read.options import ReadOptions

Column: TypeAlias = str | int

CLASSIFICATION, REGRESSION = TASKS = ("classification", "regression")
CLASSES, QUANTITIES = frozenset({CLASSIFICATION}), frozenset({REGRESSION})
METRICS = {CLASSIFICATION: ("error", "balanced-error", "log-loss"), REGRESSION: ("mse", "mae")}
_OPERATING_POINTS = ("precision", "recall", "cost", "threshold")


@dataclass(frozen=True)
class FitOptions:
    """See `riskbound.fit` for their meanings."""

    target: Column | None = None
    task: str | None = None
    model: tuple[str, ...] = ("auto",)
    metric: str | None = None
    positive: Any = None
    precision: float | None = None
    recall: float | None = None
    cost: str | None = None
    threshold: float | None = None
    max_error: float | None = None
    coverage: float | None = None
    by: Column | None = None
    group: Column | None = None
    time: Column | None = None
    independent: bool = False
    weight: Column | None = None
    drop: tuple[Column, ...] = ()
    categorical: tuple[Column, ...] = ()
    holdout: float | None = None
    test: Any = None
    confidence: float = 0.95
    refit: bool = False
    time_limit: float | None = None
    seed: int = 0
    jobs: int | None = None
    stream: bool = False
    scheduler: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if self.task is not None:
            check_choice("--task", self.task, TASKS)
        if self.metric is not None:
            check_choice("--metric", self.metric, sum(METRICS.values(), ()))
        _check_fraction("--confidence", self.confidence)
        if self.holdout is not None:
            _check_fraction("--holdout", self.holdout)
        check_flag("--refit", self.refit)
        check_flag("--stream", self.stream)
        check_flag("--independent", self.independent)
        for flag, column in (("--group", self.group), ("--time", self.time)):
            if self.independent and column is not None:
                raise InputError(
                    f"--independent and {flag} cannot be combined: {flag} says that rows depend "
                    "on each other."
                )
        check_time_limit(self.time_limit, "--time-limit")
        check_integer("--seed", self.seed, at_least=0)
        check_jobs(self.jobs, "--jobs")
        ways = {"--holdout": self.holdout, "--test": self.test, "--refit": self.refit or None}
        if len(given := [flag for flag, value in ways.items() if value is not None]) > 1:
            raise InputError(
                f"{' and '.join(given)} cannot be combined: each says which rows are held out."
            )
        self._check_decisions()

    def _check_decisions(self) -> None:
        for name in ("precision", "recall", "threshold", "max_error", "coverage"):
            if (value := getattr(self, name)) is not None:
                _check_fraction(_flag(name), value)
                object.__setattr__(self, name, float(value))
        if self.cost is not None:
            _costs(self.cost)
        rules = self._given(*_OPERATING_POINTS, "max_error")
        if self.metric == "balanced-error" and self.operating_point:
            rules.append("--metric balanced-error")
        if len(rules) > 1:
            raise InputError(
                f"{' and '.join(rules)} cannot be combined: each sets the rule for deciding."
            )

    def check_refit(self) -> None:
        """Refuse to certify a decision on no rows. A streamed sample is prepared as a refit is."""
        if self.refit and (flags := self.needing_held_out_rows()):
            raise InputError(
                f"--refit and {flags[0]} cannot be combined: {flags[0]} is certified on held-out "
                "rows, and --refit leaves none."
            )

    @property
    def operating_point(self) -> str | None:
        """The name of the option that sets the threshold, if one does."""
        return next((name for name in _OPERATING_POINTS if getattr(self, name) is not None), None)

    @property
    def costs(self) -> tuple[float, float] | None:
        """Of a false positive and of a false negative."""
        return None if self.cost is None else _costs(self.cost)

    def needing_held_out_rows(self) -> list[str]:
        """The flags given that mean little without a certificate."""
        return self._given("precision", "recall", "max_error", "coverage", "by")

    def _given(self, *names: str) -> list[str]:
        return [_flag(name) for name in names if getattr(self, name) is not None]

    def check_against(self, task: str, target: str) -> None:
        """Refuse the options that the task has no use for."""
        self.check_suits("--metric", self.metric, METRICS[task], task, target)
        if self.positive is not None and task == REGRESSION:
            remedy = "" if self.task else f" If that is wrong, pass --task {CLASSIFICATION}."
            raise InputError(f"--positive names a class, but {target!r} is a quantity.{remedy}")
        if task == REGRESSION and (flags := self._given(*_OPERATING_POINTS, "max_error")):
            remedy = "" if self.task else f" If that is wrong, pass --task {CLASSIFICATION}."
            raise InputError(f"{flags[0]} is for classes, but {target!r} is a quantity.{remedy}")

    def check_suits(
        self, flag: str, value: Any, allowed: Sequence[str], task: str, target: str
    ) -> None:
        """Refuse a value that only the other task takes."""
        if value is not None and value not in allowed:
            other = REGRESSION if task == CLASSIFICATION else CLASSIFICATION
            remedy = "" if self.task else f" If that is wrong, pass --task {other}."
            raise InputError(
                f"{flag} {value} is for {other}, but predicting {target!r} is {task}, "
                f"which takes {', '.join(allowed)}.{remedy}"
            )

    def command(self, source: list[str]) -> str:
        """The command line that repeats this run."""
        words = ["riskbound", "fit", *source]
        for options, default in ((self, FitOptions()), (self.reading, ReadOptions())):
            for option in fields(options):
                value = getattr(options, option.name)
                if option.name == "test" and value is not None:
                    value = describe_source(value)
                if option.name != "reading" and value != getattr(default, option.name):
                    words += _flags(option.name.replace("_", "-"), value)
        return shlex.join(words)


def describe_source(data: Any) -> str:
    """A file's name, or a placeholder for data that is in memory."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else "DATA"


def _flags(name: str, value: Any) -> list[str]:
    if isinstance(value, bool) and name != "positive":
        return [f"--{name}" if value else f"--no-{name}"]
    values = value if isinstance(value, tuple) else (value,)
    return [word for each in values for word in (f"--{name}", str(each))]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _costs(text: str) -> tuple[float, float]:
    try:
        first, second = map(float, str(text).split(":"))
    except ValueError:
        first = second = math.nan
    if not (first > 0 and second > 0 and first + second < math.inf):
        raise InputError(
            "--cost takes the costs of a false positive and of a false negative, both above 0, "
            f"as in 1:5; got {text!r}."
        )
    return first, second


def _check_fraction(flag: str, value: Any) -> None:
    if not 0 < check_number(flag, value) < 1:
        raise InputError(f"{flag} must be a fraction between 0 and 1; got {value!r}.")
