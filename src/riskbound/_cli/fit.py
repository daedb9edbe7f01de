"""`riskbound fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from riskbound._cli.options import (
    Categorical,
    Drop,
    Jobs,
    Json,
    Report,
    Seed,
    Target,
    Task,
    reads_table,
)
from riskbound._cli.outputs import MODEL, REPORT, check_outputs
from riskbound._cli.terminal import progress, say, say_json, tell
from riskbound._runtime.errors import InputError
from riskbound._runtime.files import free_name
from riskbound._tables.read.options import ReadOptions

_DEFAULT_OUT = Path("model.riskbound")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _decision(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The decision to certify")


@reads_table
def command(
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help="A table, or - for standard input.")
    ] = None,
    example: Annotated[
        str | None,
        _option("NAME", "A built-in table: breast-cancer, diabetes, digits, iris or wine."),
    ] = None,
    target: Target = None,
    task: Task = None,
    model: Annotated[
        list[str] | None,
        _option(
            "NAME",
            "auto, logistic, ridge, linear-svm, trees, laplace, svm, kernel-ridge or adaboost; "
            "repeat to blend.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        _option("NAME", "What to minimise: error, balanced-error, log-loss, mse or mae."),
    ] = None,
    positive: Annotated[str | None, _option("LABEL", "The positive class of two.")] = None,
    precision: Annotated[
        float | None, _decision("FRACTION", "Flag as many rows as this certified precision allows.")
    ] = None,
    recall: Annotated[
        float | None, _decision("FRACTION", "Flag as few rows as this certified recall allows.")
    ] = None,
    cost: Annotated[
        str | None,
        _decision("FP:FN", "Minimise and bound the cost of the two mistakes, as in 1:5."),
    ] = None,
    threshold: Annotated[
        float | None, _decision("FRACTION", "Flag the rows above this probability.")
    ] = None,
    max_error: Annotated[
        float | None,
        _decision("FRACTION", "Abstain on doubtful rows, to certify this on the rest."),
    ] = None,
    coverage: Annotated[
        float | None, _decision("FRACTION", "Of intervals and prediction sets. Default: 0.9.")
    ] = None,
    by: Annotated[str | None, _decision("COL", "Also certify each value of a column.")] = None,
    group: Annotated[
        str | None, _option("COL", "Keep rows that share this value together.")
    ] = None,
    time: Annotated[str | None, _option("COL", "Hold out the latest rows by this column.")] = None,
    independent: Annotated[
        bool, typer.Option("--independent", help="Look for no copies, subjects or time order.")
    ] = False,
    weight: Annotated[str | None, _option("COL", "Weight the training rows.")] = None,
    drop: Drop = None,
    categorical: Categorical = None,
    holdout: Annotated[
        float | None,
        _option("FRACTION", "The share to hold out. Default: 0.25, up to 20,000 rows."),
    ] = None,
    test: Annotated[str | None, _option("FILE", "Certify on this table instead.")] = None,
    confidence: Annotated[float, _option("FRACTION", "Of the bound.")] = 0.95,
    refit: Annotated[
        bool, typer.Option("--refit", help="Train on all rows, with no certificate.")
    ] = False,
    time_limit: Annotated[
        float | None, _option("SECONDS", "Then take the best model so far.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    stream: Annotated[
        bool, typer.Option("--stream", help="Read a table larger than memory in batches.")
    ] = False,
    scheduler: Annotated[
        str | None, _option("ADDRESS", "local, or a Dask scheduler's address.")
    ] = None,
    out: Annotated[
        Path | None, _option("FILE", f"Default: {_DEFAULT_OUT}, or the next free name.")
    ] = None,
    report: Report = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Split a table, tune and fit a model, bound its true error, and save it."""
    if (data is None) == (example is None):
        raise InputError(
            "Give either a table or --example, as in: riskbound fit --example breast-cancer"
        )
    check_outputs([(out or free_name(_DEFAULT_OUT), MODEL), (report, REPORT)], [data, test])
    with progress():
        from riskbound._workflow.fit import run_fit
        from riskbound._workflow.model.wording import aligned
        from riskbound._workflow.options import FitOptions

        options = FitOptions(
            target=target,
            task=task,
            model=tuple(model or ["auto"]),
            metric=metric,
            positive=positive,
            precision=precision,
            recall=recall,
            cost=cost,
            threshold=threshold,
            max_error=max_error,
            coverage=coverage,
            by=by,
            group=group,
            time=time,
            independent=independent,
            weight=weight,
            drop=tuple(drop or ()),
            categorical=tuple(categorical or ()),
            holdout=holdout,
            test=test,
            confidence=confidence,
            refit=refit,
            time_limit=time_limit,
            seed=seed,
            jobs=jobs,
            stream=stream,
            scheduler=scheduler,
            reading=reading,
        )
        if example is None:
            fitted = run_fit(data, options, [str(data)])
        else:
            from riskbound._workflow.examples import example_table

            fitted = run_fit(example_table(example), options, ["--example", example])
        written = [("Saved", str(_save(fitted, out)))]
        if report is not None:
            fitted.report(report)
            written.append(("Report", str(report)))
    if as_json:
        say_json(fitted.summary)
        tell("\n".join(aligned(written)))
    else:
        say("\n".join([str(fitted), *aligned(written)]))


def _save(model: Any, out: Path | None) -> Path:
    """Only a named file is ever replaced, even if another fit takes a free name first."""
    if out is not None:
        model.save(out)
        return out
    while True:
        try:
            (claimed := free_name(_DEFAULT_OUT)).touch(exist_ok=False)
            break
        except FileExistsError:
            continue
    try:
        model.save(claimed)
    except BaseException:
        claimed.unlink()
        raise
    return claimed
