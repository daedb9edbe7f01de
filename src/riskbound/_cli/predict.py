"""`riskbound predict`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from riskbound._cli.options import Data, ModelFile, reads_table
from riskbound._cli.outputs import check_outputs
from riskbound._cli.terminal import tell
from riskbound._runtime.errors import DriftWarning, warn
from riskbound._runtime.files import FileKind
from riskbound._tables.read.options import ReadOptions

_STANDARD_OUTPUT = ("-", "/dev/stdout")


@reads_table
def command(
    model: ModelFile,
    data: Data,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx. Default: CSV on standard output."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Copy a column, such as an id; repeat.")
    ] = None,
    sets: Annotated[
        bool, typer.Option("--sets", help="Add the labels that cannot be ruled out.")
    ] = False,
    explain: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Add the N columns that moved each prediction most."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1, after writing, if the rows have drifted.")
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Write a row for each input row: the prediction, with probabilities or an interval."""
    from riskbound._tables.write import holds_predictions, output_format, write_table
    from riskbound._workflow.model import model_file
    from riskbound._workflow.model.prediction_table import prediction_frames

    out = None if str(out) in _STANDARD_OUTPUT else out
    check_outputs([(out, FileKind("a table of predictions", holds_predictions))], [model, data])
    output_format(out)
    with warnings.catch_warnings(record=True) as caught:
        # Silencing warnings must not change the exit status.
        warnings.simplefilter("always", DriftWarning)
        frames = prediction_frames(
            model_file.read(model), data, reading, keep or [], explain or 0, sets
        )
        rows = write_table(frames, out)
    for warning in caught:
        warn(str(warning.message), warning.category)
    if out is not None:
        tell(f"Wrote {rows:,} predictions to {out}.")
    if strict and any(issubclass(warning.category, DriftWarning) for warning in caught):
        raise typer.Exit(1)
