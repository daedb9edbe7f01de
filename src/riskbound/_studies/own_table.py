"""The paper's comparison on the user's own table, with the penalty tuned afresh at each size."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from riskbound._estimators.parameters import check_integer
from riskbound._runtime.errors import InputError
from riskbound._runtime.progress import announce
from riskbound._runtime.threads import use_threads
from riskbound._selection.folds import nested_order
from riskbound._selection.sample import Sample
from riskbound._selection.tune import tune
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
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.table import Table
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData, prepare
from riskbound._workflow.sources.training import Dataset

_SIZES = 7
# Five folds need about this many rows, and this many of each class, to tell penalties apart.
_FEWEST_ROWS, _ROWS_PER_CLASS = 20, 3
_TEST_SHARE, _MOST_TEST_ROWS = 0.25, 5_000


@dataclass(frozen=True)
class Comparison:
    """The curves of the models RAW and TUNED, and notes on how the table was read."""

    target: str
    classify: bool
    test_rows: int
    curves: dict[str, Curve]
    notes: list[str]

    @property
    def metric(self) -> str:
        return "error" if self.classify else "mean squared error"


def compare(table: Table, options: FitOptions, most_rows: int, splits: int) -> Comparison:
    """Measure both models on nested samples of at most `most_rows` training rows."""
    check_integer("--splits", splits, at_least=2)
    # Nothing is held out here, because each split below sets aside its own test rows.
    prepared = prepare(table, replace(options, refit=True, independent=True))
    n_rows, n_classes = len(prepared.training), prepared.training.n_classes
    test_rows = min(int(_TEST_SHARE * n_rows), _MOST_TEST_ROWS)
    sizes = _sizes(n_rows - test_rows, most_rows, n_classes)
    finished = count(1)

    def run(seed: int) -> Trace:
        whole, trace = _split(prepared, sizes[-1], test_rows, seed), defaultdict(list)
        for rows in sizes:
            trace[RAW].append(measure(raw_model(n_classes > 0), whole.head(rows)))
            trace[TUNED].append(_measure_tuned(whole.head(rows), n_classes))
            announce(f"Fitted {rows:,} rows", next(finished) / (splits * len(sizes)))
        return trace

    with use_threads(options.jobs):
        curves = over_splits(run, range(options.seed, options.seed + splits))
    notes = [*table.notes, *prepared.encoder.notes]
    return Comparison(prepared.roles.target, n_classes > 0, test_rows, curves, notes)


def _sizes(available: int, most_rows: int, n_classes: int) -> list[int]:
    smallest = max(_FEWEST_ROWS, _ROWS_PER_CLASS * n_classes)
    if available <= smallest:
        raise InputError(
            f"Too few rows for a curve: it starts at {smallest:,} training rows, and setting the "
            f"test rows aside leaves {available:,}."
        )
    largest = min(available, check_integer("--rows", most_rows, at_least=smallest + 1))
    return sorted({round(size) for size in np.geomspace(smallest, largest, _SIZES)})


def _split(prepared: PreparedData, train_rows: int, test_rows: int, seed: int) -> Split:
    """Every sample has every class. The encoder sees the largest sample, and no test row."""
    y, roles = prepared.training.y, prepared.roles
    order = nested_order(len(y), y if prepared.training.n_classes else None, seed)
    train = order[:train_rows]
    test = np.random.default_rng(seed).choice(order[train_rows:], test_rows, replace=False)
    train_table, test_table = prepared.train.take(train), prepared.train.take(test)
    encoder = Encoder.fit(train_table, roles.features, categorical=roles.categorical)
    return Split(
        encoder.transform(train_table).X, y[train], encoder.transform(test_table).X, y[test]
    )


def _measure_tuned(split: Split, n_classes: int) -> Figures:
    model = regularised_model(n_classes > 0)
    training = Dataset(split.X, split.y, n_classes, np.ones(len(split.y)))
    tuning = tune(
        model,
        Sample(split.X, split.y),
        training.folds(),
        lambda fold, result: -training.mean_loss(fold.test, result.predictions),
    )
    return measure(model.set_params(**tuning.best.params), split)
