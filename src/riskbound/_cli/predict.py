"""`riskbound predict`."""

from pathlib import Path
from typing import Annotated

import typer

from riskbound._cli.options import Data, ModelFile, reads_table
from riskbound._cli.outputs import check_outputs
from riskbound._cli.terminal import tell
from riskbound._tables.options import ReadOptions


@reads_table
def command(
    model: ModelFile,
    data: Data,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Copy a column, such as an id; repeat.")
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Write a CSV row for each input row: the prediction, with probabilities or an interval."""
    from riskbound._tables.write import write_csv
    from riskbound._workflow import model_file
    from riskbound._workflow.prediction_table import prediction_frames

    out = None if str(out) == "-" else out
    check_outputs([out], [model, data])
    rows = write_csv(prediction_frames(model_file.read(model), data, reading, keep or []), out)
    if out is not None:
        tell(f"Wrote {rows:,} predictions to {out}.")
