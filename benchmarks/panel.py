"""The accuracy of the whole job beside untuned boosting libraries: python -m benchmarks.panel.

Every method trains on the same rows. Its loss is shown as a share of default CatBoost's, with the
CPU seconds of its fit, both averaged over the shuffles.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.data import CACHE
from benchmarks.panel_tables import PANEL, TARGET, Split, split

REFERENCE = "CatBoost"

# Trains, and returns the function that gives the test rows' probabilities or predictions.
Method = Callable[[Split], Callable[[], np.ndarray]]


class Score(NamedTuple):
    loss: float
    cpu_seconds: float


def _fitted(estimator, data: Split, prepare, **options) -> Callable[[], np.ndarray]:
    train, test = (prepare(part.drop(columns=TARGET)) for part in (data.train, data.test))
    estimator.fit(train, data.train[TARGET].to_numpy(), **options)
    return partial(estimator.predict_proba if data.classes else estimator.predict, test)


def _missing_as_text(data: Split) -> Callable[[pd.DataFrame], pd.DataFrame]:
    names = data.categorical
    return lambda X: X.fillna(dict.fromkeys(names, "missing")).astype(dict.fromkeys(names, object))


def _catboost(data: Split) -> Callable[[], np.ndarray]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if data.classes else CatBoostRegressor
    estimator = kind(verbose=False, allow_writing_files=False)
    return _fitted(estimator, data, _missing_as_text(data), cat_features=data.categorical)


def _lightgbm(data: Split) -> Callable[[], np.ndarray]:
    from lightgbm import LGBMClassifier, LGBMRegressor

    types = {name: data.train[name].astype("category").dtype for name in data.categorical}

    def prepare(X: pd.DataFrame) -> pd.DataFrame:
        known = {name: X[name].where(X[name].isin(types[name].categories)) for name in types}
        return X.assign(**known).astype(types)

    return _fitted((LGBMClassifier if data.classes else LGBMRegressor)(verbose=-1), data, prepare)


def _chimeraboost(data: Split) -> Callable[[], np.ndarray]:
    from chimeraboost import ChimeraBoostClassifier, ChimeraBoostRegressor

    kind = ChimeraBoostClassifier if data.classes else ChimeraBoostRegressor
    columns = [data.train.columns.get_loc(name) for name in data.categorical]
    return _fitted(kind(random_state=0), data, _missing_as_text(data), cat_features=columns or None)


def _riskbound(model: str, hold_out: bool, data: Split) -> Callable[[], np.ndarray]:
    import riskbound

    with warnings.catch_warnings(action="ignore"):
        fitted = riskbound.fit(
            data.train,
            target=TARGET,
            task="classification" if data.classes else "regression",
            test=None if hold_out else data.test,
            model=model,
        )
    rows = data.test.drop(columns=TARGET)
    return partial(fitted.predict_proba if data.classes else fitted.predict, rows)


PEERS: dict[str, Method] = {
    REFERENCE: _catboost,
    "LightGBM": _lightgbm,
    "ChimeraBoost": _chimeraboost,
}


def measure(method: Method, data: Split) -> Score:
    start = time.process_time()
    predict = method(data)
    seconds = time.process_time() - start
    return Score(data.loss(np.asarray(predict())), seconds)


@cache
def _warm_up(method: Method) -> None:
    """Keep imports and compiling out of the first table's time."""
    for name in ("titanic", "saratoga"):
        method(split(PANEL[name], 0))()


def peer_score(peer: str, table: str, shuffle: int, folder: Path) -> Score:
    """A peer's result, measured once for each of its versions and then read from `folder`."""
    path = folder / f"{peer}-{version(peer)}-{table}-{shuffle}.json"
    if not path.exists():
        if peer != REFERENCE:
            _warm_up(PEERS[peer])
        score = measure(PEERS[peer], split(PANEL[table], shuffle))
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(score._asdict()))
    return Score(**json.loads(path.read_text()))


def _row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def summary(shares: np.ndarray, time_ratios: np.ndarray) -> str:
    """One method's line of totals, from a loss share and a ratio of CPU times for each table."""
    return (
        f"median {np.median(shares):.3f}, worst {shares.max():.3f}, "
        f"{np.sum(shares < 1)} of {len(shares)} won, CPU x{gmean(time_ratios):.2f}"
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.panel", description=__doc__, epilog=f"Tables: {', '.join(PANEL)}."
    )
    add = parser.add_argument
    add("tables", nargs="*", help="the default is all")
    add("--models", nargs="*", default=["auto", "trees"], help="riskbound's --model values")
    add("--peers", nargs="*", default=list(PEERS), choices=list(PEERS))
    add("--shuffles", type=int, default=3)
    add("--hold-out", action="store_true", help="riskbound holds out its usual quarter")
    add("--cache", type=Path, default=CACHE / "panel", help="the folder of the peers' results")
    add("--json", type=Path, help="write every loss and time here")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if unknown := set(options.tables) - set(PANEL):
        parser.error(f"no table is called {', '.join(sorted(unknown))}; --help lists them")
    ours = {
        f"riskbound {one}": partial(_riskbound, one, options.hold_out) for one in options.models
    }
    names = [*ours, *dict.fromkeys([REFERENCE, *options.peers])]

    def score(name: str, table: str, shuffle: int) -> Score:
        if name in PEERS:
            return peer_score(name, table, shuffle, options.cache)
        _warm_up(ours[name])
        return measure(ours[name], split(PANEL[table], shuffle))

    _row("table", *names)
    _row(*["---"] * (1 + len(names)))
    results, ratios = {}, []
    for table in options.tables or PANEL:
        results[table] = {
            name: [score(name, table, shuffle) for shuffle in range(options.shuffles)]
            for name in names
        }
        means = np.mean(list(results[table].values()), axis=1)
        ratios.append(means / means[names.index(REFERENCE)])
        pairs = zip(ratios[-1][:, 0], means[:, 1], strict=True)
        _row(table, *[f"{share:.3f} in {seconds:.1f} s" for share, seconds in pairs])
    _row("all", *[summary(*one) for one in np.transpose(ratios, (1, 2, 0))])
    if options.json:
        options.json.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
