"""Generated tables for the measurements of scale, each with a noisy binary label."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import normalize


def numbers(rows: int, seed: int = 0, curved: bool = False) -> pl.DataFrame:
    """Eight normal features, and labels drawn from a logistic model of them."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((8, rows))
    odds = np.linspace(-2, 2, 8) @ X
    if curved:
        odds = 3 * (X[0] * X[1] + np.sin(2 * X[2]) + X[3] ** 2 - 1)
    return pl.DataFrame({f"x{j}": X[j] for j in range(8)} | {"label": _labels(odds, rng)})


def _sorted(rows: int) -> pl.DataFrame:
    return numbers(rows).sort("label")


def _singles(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, rows), dtype=np.float32)
    label = _labels(np.linspace(-1, 1, 100, dtype=np.float32) @ X, rng)
    return pl.DataFrame({f"x{j}": X[j] for j in range(100)} | {"label": label})


def _categories(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    codes, odds = rng.integers(0, 12, (6, rows)), rng.standard_normal(rows)
    levels = pl.Series([f"level {code}" for code in range(12)])
    columns = {f"c{j}": levels[codes[j]] for j in range(6)} | {"x": odds}
    return pl.DataFrame(columns | {"label": _labels(odds + codes[0] / 3 - codes[1] / 3, rng)})


def _labels(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (odds + rng.logistic(size=len(odds)) > 0).astype(np.int8)


def _write_parquet(make: Callable[[int], pl.DataFrame], rows: int, path: Path) -> None:
    make(rows).write_parquet(path)


def _write_words(rows: int, path: Path) -> None:
    """Up to 40 of 200,000 features in a row, whose frequencies follow Zipf's law."""
    rng, width, each = np.random.default_rng(0), 200_000, 40
    features = (width ** rng.random(rows * each)).astype(np.int32) - 1
    starts = np.arange(0, rows * each + 1, each)
    X = sparse.csr_matrix((rng.random(rows * each) + 0.01, features, starts), (rows, width))
    X.sum_duplicates()
    X = normalize(X)
    X.data = X.data.round(4)
    odds = X @ rng.normal(size=width)
    label = _labels(5 * (odds - np.median(odds)) / odds.std(), rng)
    dump_svmlight_file(X, label, str(path), zero_based=False)


WRITERS: dict[str, Callable[[int, Path], None]] = {
    "8 float64": partial(_write_parquet, numbers),
    "8 float64, sorted": partial(_write_parquet, _sorted),
    "100 float32": partial(_write_parquet, _singles),
    "6 text categories": partial(_write_parquet, _categories),
    "sparse": _write_words,
}
