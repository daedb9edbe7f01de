"""The default fit on tables of awkward shapes: python -m benchmarks.shapes [NAME ...]."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from resource import RUSAGE_SELF, getrusage
from typing import Any

import numpy as np
from sklearn.datasets import make_classification, make_friedman1

import riskbound
from benchmarks.data import locate

_TEST_ROWS = 50_000


def _timed(job: Callable[[], Any]) -> tuple[Any, str]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = job()
    return result, f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU s"


def _default(*data: Any, **options: Any) -> str:
    model, took = _timed(partial(riskbound.fit, *data, **options))
    members = ", ".join(
        f"{each['family']} {each['weight']:.2f}" for each in model.summary["members"]
    )
    return f"{took}; {model.summary['scores']['error']:.2%} error; {members}"


def _file(name: str, **options: Any) -> Callable[[], str]:
    return lambda: _default(locate(name), **options)


def _many_classes() -> str:
    shape = {"n_informative": 10, "n_redundant": 0, "n_clusters_per_class": 1}
    return _default(
        *make_classification(5000, 10, n_classes=50, random_state=0, **shape), task="classification"
    )


def _many_columns() -> str:
    return _default(*make_classification(2000, 500, n_informative=20, flip_y=0.2, random_state=0))


def _long() -> str:
    from catboost import CatBoostClassifier

    X, y = make_classification(
        500_000 + _TEST_ROWS,
        30,
        n_informative=15,
        n_clusters_per_class=8,
        flip_y=0.05,
        random_state=0,
    )
    train, test = slice(_TEST_ROWS, None), slice(_TEST_ROWS)
    peer = CatBoostClassifier(verbose=False, allow_writing_files=False)
    lines = []
    for name, fit in (("riskbound", riskbound.fit), ("CatBoost", peer.fit)):
        model, took = _timed(partial(fit, X[train], y[train]))
        brier = np.mean((model.predict_proba(X[test])[:, 1] - y[test]) ** 2)
        lines.append(f"{name} {took}, Brier score {brier:.4f}")
    return "; ".join(lines)


def _landmarks(model: str) -> str:
    """All of 200,000 rows on landmarks, beside the exact model on 12,000 of them."""
    X, y = make_friedman1(220_000, 20, noise=0.1, random_state=0)
    y += 4 * np.sin(2 * X[:, 5:].sum(axis=1))
    table = np.column_stack([X, y])
    lines, test = [], table[:20_000]
    for rows in (200_000, 12_000):
        fitted, took = _timed(partial(riskbound.fit, table[-rows:], model=model, test=test))
        error = fitted.summary["scores"]["rmse"] ** 2
        lines.append(f"{rows:,} rows {took}, squared error {error:.4f}")
    return f"{'; '.join(lines)}; peak {getrusage(RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


_LETTER = "dense/letter-recognition.data.gz"
SHAPES = {
    "many-classes": _many_classes,
    "many-columns": _many_columns,
    "letter": _file(_LETTER, target=1),
    "letter-4s": _file(_LETTER, target=1, time_limit=4),
    "arrhythmia": _file("paper/arrhythmia.data"),
    "colon-cancer": _file("libsvm/colon-cancer.gz"),
    "news20": _file("libsvm/news20.counts.gz"),
    "laplace": partial(_landmarks, "laplace"),
    "kernel-ridge": partial(_landmarks, "kernel-ridge"),
    "long": _long,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shapes", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(SHAPES)}; the default is all")
    warnings.simplefilter("ignore")
    for classes in (2, 3):  # Keeps imports and compiling out of the first time.
        riskbound.fit(*make_classification(400, n_informative=5, n_classes=classes, random_state=0))
    for name in parser.parse_args().names or SHAPES:
        print(f"{name}: {SHAPES[name]()}", flush=True)


if __name__ == "__main__":
    main()
