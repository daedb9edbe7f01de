"""90% intervals beside MAPIE's: python -m benchmarks.intervals.

Every method gets the same rows, and sets a quarter of them aside to calibrate on. Winkler's score
(the width, plus twenty times any miss) is shown as a share of conformalised quantile regression's,
with the coverage of all the test rows and of their worst fifth by prediction.
"""

import argparse
import logging
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.panel_tables import PANEL, TARGET, Split, split

TABLES = ("diamonds", "housing", "hotel-rates", "saratoga", "abalone")
REFERENCE = "MAPIE, quantile regression"
COVERAGE = 0.9

# Gives the test rows' predictions, and their (rows, 2) intervals.
Method = Callable[[Split], tuple[np.ndarray, np.ndarray]]


def _mapie(quantiles: bool, data: Split) -> tuple[np.ndarray, np.ndarray]:
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor

    both = pd.concat([data.train, data.test]).drop(columns=TARGET)
    X, y = pd.get_dummies(both, dtype=float).to_numpy(), data.train[TARGET].to_numpy()
    cut = len(y) * 3 // 4
    if quantiles:
        trees = LGBMRegressor(objective="quantile", alpha=0.5, verbose=-1, n_jobs=1)
        method = ConformalizedQuantileRegressor(trees, COVERAGE)
    else:
        trees = LGBMRegressor(verbose=-1, n_jobs=1)
        method = SplitConformalRegressor(trees, COVERAGE, prefit=False)
    method.fit(X[:cut], y[:cut]).conformalize(X[cut : len(y)], y[cut:])
    predicted, ends = method.predict_interval(X[len(y) :])
    return predicted, np.sort(ends[:, :, 0], axis=1)


def _riskbound(data: Split) -> tuple[np.ndarray, np.ndarray]:
    import riskbound

    model = riskbound.fit(data.train, target=TARGET, task="regression")
    return model.predict(data.test), model.predict_interval(data.test)


METHODS: dict[str, Method] = {
    "riskbound": _riskbound,
    REFERENCE: partial(_mapie, True),
    "MAPIE, one width": partial(_mapie, False),
}


def measure(predicted: np.ndarray, ends: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Winkler's score, and then the coverage of each fifth of the rows, by prediction."""
    misses = np.maximum(ends[:, 0] - y, y - ends[:, 1]).clip(0)
    score = np.mean(ends[:, 1] - ends[:, 0] + 2 / (1 - COVERAGE) * misses)
    fifths = np.array_split(misses[np.argsort(predicted, kind="stable")] == 0, 5)
    return np.array([score, *map(np.mean, fifths)])


def _row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.intervals", description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"the default is {', '.join(TABLES)}")
    parser.add_argument("--shuffles", type=int, default=3)
    options = parser.parse_args()
    if unknown := [name for name in options.tables if name not in PANEL or PANEL[name].classes]:
        parser.error(f"no regression table is called {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)  # MAPIE reports each crossing of its quantiles.
    _row("table", *METHODS)
    _row(*["---"] * (1 + len(METHODS)))
    shares = []
    for table in options.tables or TABLES:
        splits = [split(PANEL[table], shuffle) for shuffle in range(options.shuffles)]
        found = {
            name: np.mean([measure(*run(s), s.test[TARGET].to_numpy()) for s in splits], axis=0)
            for name, run in METHODS.items()
        }
        shares.append([each[0] / found[REFERENCE][0] for each in found.values()])
        cells = zip(shares[-1], (each[1:] for each in found.values()), strict=True)
        _row(table, *[f"{share:.2f}; {c.mean():.1%}; {c.min():.1%}" for share, c in cells])
    _row("geometric mean", *[f"{share:.2f}" for share in gmean(shares)])


if __name__ == "__main__":
    main()
