"""`riskbound.fit`: split, encode, tune, fit and certify."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from riskbound._runtime import deadline
from riskbound._runtime.cluster import connected
from riskbound._runtime.errors import InputError, collecting_warnings, warn
from riskbound._runtime.progress import announce
from riskbound._runtime.threads import use_threads
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_table
from riskbound._tables.table import Table
from riskbound._workflow.diagnostics import checks
from riskbound._workflow.diagnostics.details import fit_details, summarise
from riskbound._workflow.evaluation.certify import evaluate
from riskbound._workflow.evaluation.fingerprint import Fingerprint, row_hashes
from riskbound._workflow.evaluation.outcomes import EvaluationSpec, observe
from riskbound._workflow.families.partitioned import learn_partitioned
from riskbound._workflow.model.drift import Profile
from riskbound._workflow.model.model import Model
from riskbound._workflow.model.model_file import SavedModel
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.options import Column, FitOptions, describe_source
from riskbound._workflow.search.learn import LearntModel, learn
from riskbound._workflow.sources.prepare import PreparedData, prepare
from riskbound._workflow.sources.stream.prepare import StreamedData, prepare_streamed


def fit(
    data: Any,
    y: Any = None,
    *,
    target: Column | None = None,
    task: str | None = None,
    model: str = "auto",
    metric: str | None = None,
    positive: Any = None,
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
        By default text, or whole numbers with at most 20 values, are classes.
    model : {"auto", "svm", "linear-svm", "logistic", "ridge", "kernel-ridge", "adaboost"}
        "auto" compares the families by cross-validation.
    metric : {"error", "balanced-error", "mse"}, optional
        What the tuning minimises.
    positive : label, optional
        Which of two classes the threshold, coefficients and ROC curve speak of.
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
        `format`, `separator`, `decimal`, `encoding`, `header`, `skip_rows`, `missing` and `sheet`
        each override a guess about a file.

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
    options = FitOptions(
        target=target,
        task=task,
        model=model,
        metric=metric,
        positive=positive,
        group=group,
        time=time,
        independent=independent,
        weight=weight,
        drop=_columns(drop),
        categorical=_columns(categorical),
        holdout=holdout,
        test=test,
        confidence=confidence,
        refit=refit,
        time_limit=time_limit,
        seed=seed,
        jobs=jobs,
        stream=stream,
        scheduler=scheduler,
        reading=ReadOptions(**reading),
    )
    return fit_with(data, y, options, [describe_source(data)])


def _columns(columns: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    if columns is None:
        return ()
    return (columns,) if isinstance(columns, str | int) else tuple(columns)


def fit_with(data: Any, y: Any, options: FitOptions, source: list[str]) -> Model:
    """Run the whole job. `source` is the command line's words for the data."""
    with (
        use_threads(options.jobs),
        deadline.time_limit(options.time_limit),
        collecting_warnings() as warnings,
        connected(options.scheduler),
    ):
        announce("Reading the table", 0.0)
        if y is not None or not options.stream:
            data = read_table(data, options.reading)
        if y is not None:
            if options.target is not None:
                raise InputError("Give either y or target=, not both.")
            name = _name_for(y, data)
            data, options = data.with_column(name, y), replace(options, target=name)
        run = _fit_streamed if options.stream else _fit_in_memory
        contents = run(data, options, source, warnings)
    for message in dict.fromkeys(warnings):
        warn(message)
    return Model(contents)


def _fit_in_memory(
    table: Table, options: FitOptions, source: list[str], warnings: list[str]
) -> SavedModel:
    announce("Encoding the columns", 0.02)
    prepared = prepare(table, options)
    held_out = _held_out(prepared, options)
    checks.check_columns(prepared)
    learner = learn if options.scheduler is None else learn_partitioned
    learnt = learner(prepared.training, options.model, prepared.metric)
    return certify_fit(prepared, learnt, held_out, options, source, warnings)


def _fit_streamed(
    data: Any, options: FitOptions, source: list[str], warnings: list[str]
) -> SavedModel:
    with ExitStack() as scratch:
        streamed = prepare_streamed(data, options, scratch)
        prepared = streamed.prepared
        checks.check_columns(prepared)
        learnt = learn_partitioned(prepared.training, options.model, prepared.metric, streamed.rows)
        return certify_fit(prepared, learnt, streamed.held_out, options, source, warnings, streamed)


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


def _held_out(prepared: PreparedData, options: FitOptions) -> list[Table] | None:
    """The rows to certify on. A test file is read now, so that a fault in it costs no fit."""
    if options.test is None:
        return None if prepared.uncertified else [prepared.held_out]
    test = read_table(options.test, options.reading, like=prepared.layout)
    test.require([*prepared.encoder.inputs, prepared.roles.target])
    for note in test.notes:
        warn(note)
    return [test]


def certify_fit(
    prepared: PreparedData,
    learnt: LearntModel,
    held_out: Iterable[Table] | None,
    options: FitOptions,
    source: list[str],
    warnings: list[str],
    streamed: StreamedData | None = None,
) -> SavedModel:
    """Freeze the model, score the held-out rows once, and record it all.

    `warnings` is the list that is collecting the job's warnings. With `streamed`, `prepared` holds
    only a sample of the training rows.
    """
    roles, training, dependence = prepared.roles, prepared.training, prepared.dependence
    predictor = Predictor(
        prepared.layout,
        prepared.encoder,
        learnt.fitted.function,
        prepared.classes,
        learnt.decision,
        prepared.floor,
        Profile.of(prepared.encoder, prepared.train, training, dependence.time),
        dependence.group,
    )
    if streamed is None:
        hashes, places = row_hashes(training.X, training.y), prepared.train.places
        groups = dependence.unit_keys(prepared.train) if dependence.group else None
    else:
        hashes, places, groups = streamed.hashes, None, streamed.groups
    spec = EvaluationSpec(
        roles.target,
        prepared.metric,
        float(options.confidence),
        int(options.seed),
        _best_guess(prepared),
        learnt.clip,
        prepared.positive,
        roles.weight,
        None if options.independent else dependence,
        Fingerprint.of(hashes, natural=dependence.copies is None, places=places),
        None if groups is None else Fingerprint.of(groups, natural=False),
    )
    outcomes = evaluation = None
    if held_out is not None:
        announce("Scoring the held-out rows", 0.93)
        outcomes = observe(predictor, spec, held_out, new=options.test is not None)
        evaluation = evaluate(predictor, spec, outcomes)
        checks.check_result(evaluation)
    announce("Explaining the model", 0.96)
    n_scored = 0 if outcomes is None else len(outcomes.truth)
    summary = summarise(prepared, learnt, options, evaluation, n_scored, warnings)
    details = fit_details(prepared, learnt, options, summary, outcomes, source)
    return SavedModel(predictor, spec, summary, details)


def _best_guess(prepared: PreparedData) -> float:
    """The heaviest class or the weighted mean: with copies counted once, and of the latest rows."""
    training = prepared.training
    rows = training.once() if prepared.dependence.copies else np.arange(len(training))
    if (times := training.times) is not None:
        # A third of the training rows is as many as are held out.
        rows = rows[times[rows] >= np.quantile(times[rows], 2 / 3)]
    y, weights = training.y[rows], training.weights[rows]
    return float(
        np.bincount(y, weights).argmax() if training.n_classes else np.average(y, None, weights)
    )
