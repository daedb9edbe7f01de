"""Arguments that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from riskbound._tables.read.options import ReadOptions

_READING = "Reading the table (each overrides a guess)"


def _reading(kind: Any, flag: str, text: str, metavar: str | None = None) -> Any:
    option = typer.Option(flag, help=text, metavar=metavar, rich_help_panel=_READING)
    return Annotated[kind, option]


_READ_OPTIONS = {
    "format": _reading(str | None, "--format", "csv, excel, parquet, arff, libsvm or npz.", "NAME"),
    "separator": _reading(str | None, "--separator", "The character between cells.", "CHAR"),
    "decimal": _reading(str | None, "--decimal", "The decimal mark: . or ,", "CHAR"),
    "date_order": _reading(str | None, "--date-order", "day-first or month-first.", "ORDER"),
    "encoding": _reading(str | None, "--encoding", "Such as utf-8 or cp1252.", "NAME"),
    "header": _reading(bool | None, "--header/--no-header", "Whether a row names the columns."),
    "skip_rows": _reading(int | None, "--skip-rows", "Lines to skip at the top.", "N"),
    "missing": _reading(list[str] | None, "--missing", "Text of a missing cell; repeat.", "TEXT"),
    "sheet": _reading(str | None, "--sheet", "The Excel sheet, by name or position.", "SHEET"),
}

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `fit` saved.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A table, or - for standard input.")]
Target = Annotated[
    str | None,
    typer.Option(
        metavar="COL", help="The column to predict: a name or a position from 1. Default: the last."
    ),
]
Task = Annotated[
    str | None,
    typer.Option(
        metavar="classification|regression",
        help="Default: text, or up to 20 whole numbers that are no count, are classes.",
    ),
]
Drop = Annotated[list[str] | None, typer.Option(metavar="COL", help="Leave a column out; repeat.")]
Categorical = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="Read a column as categories; repeat.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every random choice.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Threads. Default: all usable cores.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the table options, which it receives as its keyword-only `reading`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _READ_OPTIONS}
        given["missing"] = tuple(given["missing"] or ())
        command(**arguments, reading=ReadOptions(**given))

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READ_OPTIONS.items()
    ]
    with_options.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in [*own, *added]}
    return with_options
