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
from matplotlib.figure import Figure
from scipy.stats import gmean

from benchmarks.data import CACHE
from benchmarks.panel_tables import PANEL, TARGET, Split, split

DEFAULT, REFERENCE = "riskbound", "CatBoost"
# It searches for as many seconds as the default fit took.
SEARCHER = "FLAML"

_WIDEST = 1.3

# Trains, and returns the function that gives the test rows' probabilities or predictions.
Method = Callable[[Split], Callable[[], np.ndarray]]


class Score(NamedTuple):
    loss: float
    cpu_seconds: float
    seconds: float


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


def _flaml(seconds: float, data: Split) -> Callable[[], np.ndarray]:
    from flaml import AutoML

    task, metric = ("classification", "log_loss") if data.classes else ("regression", "mse")
    search = AutoML(task=task, metric=metric, time_budget=seconds, verbose=0)
    return _fitted(search, data, _missing_as_text(data))


def _riskbound(model: str, hold_out: bool, data: Split) -> Callable[[], np.ndarray]:
    import riskbound

    fitted = riskbound.fit(
        data.train,
        target=TARGET,
        task="classification" if data.classes else "regression",
        test=None if hold_out else data.test,
        model=model,
    )
    rows = data.test.drop(columns=TARGET)
    return partial(fitted.predict_proba if data.classes else fitted.predict, rows)


OURS: dict[str, Method] = {
    DEFAULT: partial(_riskbound, "auto", False),
    "holding out": partial(_riskbound, "auto", True),
    "trees": partial(_riskbound, "trees", False),
}
PEERS: dict[str, Method] = {
    REFERENCE: _catboost,
    "LightGBM": _lightgbm,
    "ChimeraBoost": _chimeraboost,
}


def measure(method: Method, data: Split) -> Score:
    start = np.array([time.process_time(), time.perf_counter()])
    with warnings.catch_warnings(action="ignore"):
        predict = method(data)
        times = np.array([time.process_time(), time.perf_counter()]) - start
        return Score(data.loss(np.asarray(predict())), *times.tolist())


@cache
def _warm_up(method: Method) -> None:
    """Keep imports and compiling out of the first table's time."""
    for name in ("titanic", "saratoga"):
        measure(method, split(PANEL[name], 0))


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


def _figure(tables: list[str], shares: dict[str, np.ndarray]) -> Figure:
    """A mark for each table and method, with the tables in the order of the default's share."""
    order = np.argsort(-shares[DEFAULT])
    figure = Figure(figsize=(8, 1.4 + 0.28 * len(tables)), layout="constrained")
    ax = figure.subplots()
    others = [name for name in shares if name not in (*OURS, REFERENCE)]
    for name, marker in zip([DEFAULT, *others], "os^D", strict=False):
        style = {"markersize": 8, "zorder": 3} if name == DEFAULT else {"markerfacecolor": "none"}
        shown = shares[name][order].clip(max=_WIDEST)
        ax.plot(shown, range(len(tables)), marker, label=name, **style)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_yticks(range(len(tables)), np.array(tables)[order])
    ax.set_xlabel(f"Loss as a share of CatBoost's; above {_WIDEST} is drawn at {_WIDEST}")
    ax.grid(axis="y", color="0.9")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.panel", description=__doc__, epilog=f"Tables: {', '.join(PANEL)}."
    )
    add, methods = parser.add_argument, [*OURS, *PEERS, SEARCHER]
    add("tables", nargs="*", help="the default is all")
    add("--methods", nargs="*", default=methods, choices=methods)
    add("--shuffles", type=int, default=3)
    add("--cache", type=Path, default=CACHE / "panel", help="the folder of the peers' results")
    add("--figure", type=Path, help="draw the losses here")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if unknown := set(options.tables) - set(PANEL):
        parser.error(f"no table is called {', '.join(sorted(unknown))}; --help lists them")
    if DEFAULT not in options.methods and (SEARCHER in options.methods or options.figure):
        parser.error(f"{SEARCHER} and --figure need the method {DEFAULT}")
    names = [name for name in [*OURS, *PEERS, SEARCHER] if name in (*options.methods, REFERENCE)]
    tables = options.tables or list(PANEL)

    def scores(table: str, shuffle: int) -> list[Score]:
        data, found = split(PANEL[table], shuffle), {}
        for name in names:
            if name in PEERS:
                found[name] = peer_score(name, table, shuffle, options.cache)
            elif name in OURS:
                _warm_up(OURS[name])
                found[name] = measure(OURS[name], data)
            else:
                found[name] = measure(partial(_flaml, found[DEFAULT].seconds), data)
        return list(found.values())

    _row("table", *names)
    _row(*["---"] * (1 + len(names)))
    ratios = []
    for table in tables:
        means = np.mean([scores(table, shuffle) for shuffle in range(options.shuffles)], axis=0)
        ratios.append(means / means[names.index(REFERENCE)])
        pairs = zip(ratios[-1][:, 0], means[:, 1], strict=True)
        _row(table, *[f"{share:.3f}; {seconds:.1f} s" for share, seconds in pairs])
    shares, times, _ = np.transpose(ratios)
    _row("median share", *[f"{np.median(each):.3f}" for each in shares])
    _row("worst share", *[f"{each.max():.3f}" for each in shares])
    _row("tables won", *[str(np.sum(each < 1)) for each in shares])
    _row("CPU time, geometric mean", *[f"{gmean(each):.2f}" for each in times])
    if options.figure:
        _figure(tables, dict(zip(names, shares, strict=True))).savefig(options.figure, dpi=110)


if __name__ == "__main__":
    main()
