"""`riskbound.fit`: the job's options as keywords."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from riskbound._runtime.errors import InputError
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_table
from riskbound._tables.table import Table
from riskbound._workflow.fit import run_fit
from riskbound._workflow.model.model import Model
from riskbound._workflow.options import Column, FitOptions, describe_source


def fit(
    data: Any,
    y: Any = None,
    *,
    target: Column | None = None,
    task: str | None = None,
    model: str | Sequence[str] = "auto",
    metric: str | None = None,
    positive: Any = None,
    precision: float | None = None,
    recall: float | None = None,
    cost: str | tuple[float, float] | None = None,
    threshold: float | None = None,
    max_error: float | None = None,
    coverage: float | None = None,
    by: Column | None = None,
    group: Column | None = None,
    time: Column | None = None,
    independent: bool = False,
    weight: Column | None = None,
    drop: Column | Sequence[Column] = (),
    categorical: Column | Sequence[Column] = (),
    holdout: float | None = None,
    test: Any = None,
    confidence: float = 0.95,
    refit: bool = False,
    time_limit: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    stream: bool = False,
    scheduler: str | None = None,
    **reading: Any,
) -> Model:
    """Turn a table into a tuned model with a bound on its true error. Nothing is written.

    Rows are held out first. The encoding, the family and its regularisation are learnt on the
    rest, and that very model is then scored once on the held-out rows.

    Parameters
    ----------
    data : path, pandas or Polars frame, array or sparse matrix
    y : array-like, optional
        The target, if it is not a column of `data`.
    target : str or int, optional
        A column's name or its position from 1, as for every option that names a column. The
        default is the last.
    task : {"classification", "regression"}, optional
        By default text, codes, or up to 20 whole numbers that are no count, are classes.
    model : str or list of str, default="auto"
        "logistic", "ridge", "linear-svm", "trees", "laplace", "svm", "kernel-ridge" or "adaboost".
        Several are blended, and "auto" blends those that pay for their time.
    metric : {"error", "balanced-error", "log-loss", "mse", "mae"}, optional
        What the model should minimise.
    positive : label, optional
        Which of two classes the threshold, coefficients and ROC curve speak of.
    precision, recall : float, optional
        Choose the threshold so that this is certified for the positive class.
    cost : str or pair of floats, optional
        Of a false positive and a false negative, as "1:5" or (1, 5). The threshold minimises the
        mean cost, which is then bounded.
    threshold : float, optional
        Predict the positive class above this probability.
    max_error : float, optional
        Abstain on doubtful rows, so that this error is certified on the others. Only one of these
        five can be given.
    coverage : float, optional
        Of a regressor's intervals, or a classifier's prediction sets. The default is 0.9.
    by : str or int, optional
        Also certify each value of this column.
    group, time, weight : str or int, optional
        Columns that keep related rows together, hold out the latest rows, or weight the training.
    independent : bool, default=False
        Look for no copies, subjects or time order. By default the split respects those found.
    drop, categorical : column or list of columns
        Columns to leave out, and columns to read as categories.
    holdout : float, optional
        The share to hold out. The default is a quarter, up to 20,000 rows.
    test : path, frame or array, optional
        Labelled rows to certify on instead, so that all of `data` is trained on.
    confidence : float, default=0.95
    refit : bool, default=False
        Train on every row. The model then has no certificate, but a cross-validated estimate,
        as it has when the table is too small to certify.
    time_limit : float, optional
        Seconds after which the best model so far is taken.
    seed : int, default=0
    jobs : int, optional
        Threads; all usable cores by default.
    stream : bool, default=False
        Read a file that is larger than memory in batches.
    scheduler : str, optional
        "local", or the address of a Dask scheduler.
    **reading
        `format`, `separator`, `decimal`, `date_order`, `encoding`, `header`, `skip_rows`, `missing`
        and `sheet` each override a guess about a file.

    Returns
    -------
    Model

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fit(X, y, model="logistic")
    >>> model.certificate.rows, model.certificate.bound < 0.1
    (143, True)
    """
    given: dict[str, Any] = {k: value for k, value in locals().items() if k not in ("data", "y")}
    given |= {"drop": _as_tuple(drop), "categorical": _as_tuple(categorical)}
    given["model"] = _as_tuple(model) or ("auto",)
    if isinstance(cost, tuple | list):
        given["cost"] = ":".join(map(str, cost))
    given["reading"] = ReadOptions(**reading)
    options = FitOptions(**given)
    source = [describe_source(data)]
    if y is not None:
        if target is not None:
            raise InputError("Give either y or target=, not both.")
        table = read_table(data, options.reading)
        name = _name_for(y, table)
        data, options = table.with_column(name, y), replace(options, target=name)
    return run_fit(data, options, source)


def _as_tuple(columns: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    if columns is None:
        return ()
    return (columns,) if isinstance(columns, str | int) else tuple(columns)


def _name_for(y: Any, table: Table) -> str:
    """The name of a separate target, which must not be one of the features as well."""
    if isinstance(y, str):
        raise InputError(f"y holds the target's values. To name a column, pass target={y!r}.")
    name = getattr(y, "name", None)
    name = name if isinstance(name, str) and name else "target"
    if name in table.names:
        raise InputError(
            f"The data already has a column {name!r}, and y is given too. "
            f"Pass target={name!r} instead of y, or rename one of them."
        )
    return name
