"""riskbound curve"""

from pathlib import Path
from typing import Annotated

import typer

from riskbound._cli.options import (
    Categorical,
    Data,
    Drop,
    Jobs,
    Seed,
    Target,
    Task,
    reads_table,
)
from riskbound._cli.outputs import check_outputs
from riskbound._cli.terminal import progress, say
from riskbound._runtime.errors import InputError
from riskbound._runtime.files import PICTURES, atomic_write, free_name
from riskbound._tables.read.options import ReadOptions

_DEFAULT_OUT = Path("curve.png")


@reads_table
def command(
    data: Data,
    target: Target = None,
    task: Task = None,
    drop: Drop = None,
    categorical: Categorical = None,
    rows: Annotated[int, typer.Option(metavar="N", help="The largest training sample.")] = 2000,
    splits: Annotated[int, typer.Option(metavar="N", help="Random splits to average.")] = 5,
    seed: Seed = 0,
    jobs: Jobs = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A PNG, SVG or PDF. Default: curve.png, or the next free name."
        ),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Draw learning curves: raw minimisation of the loss beside the regularised model."""
    picture_format = "png" if out is None else out.suffix[1:].lower() or "png"
    if picture_format not in PICTURES:
        raise InputError(f"Cannot write {out}: the picture must be a .png, .svg or .pdf file.")
    check_outputs([(out or free_name(_DEFAULT_OUT), PICTURES[picture_format])], [data])

    from riskbound._studies.own_table import compare
    from riskbound._studies.own_table_views import as_figure, as_text
    from riskbound._tables.read.reader import read_table
    from riskbound._workflow.options import FitOptions
    from riskbound.plots._export import picture

    options = FitOptions(
        target=target,
        task=task,
        drop=tuple(drop or ()),
        categorical=tuple(categorical or ()),
        seed=seed,
        jobs=jobs,
    )
    with progress():
        comparison = compare(read_table(data, reading), options, rows, splits)
    say(as_text(comparison))
    out = out or free_name(_DEFAULT_OUT)
    with atomic_write(out) as scratch:
        scratch.write_bytes(picture(as_figure(comparison), picture_format))
    say(f"Wrote {out}.")
