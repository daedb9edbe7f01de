"""riskbound reproduce"""

from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer

from riskbound._cli.terminal import progress, say
from riskbound._runtime.files import free_name

_WIDTH = 100


def command(
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder of the UCI files. Default: RISKBOUND_DATA, or else a cached download.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where to write. Default: reproduction, or the next free name."
        ),
    ] = None,
    splits: Annotated[int, typer.Option(metavar="N", help="Random splits to average.")] = 20,
) -> None:
    """Rerun the experiments of Munoz's paper, and say which of its claims held."""
    from riskbound._studies.reproduction import REPORT, TABLE, reproduce

    out = out or free_name(Path("reproduction"))
    with progress():
        claims = reproduce(data, out, splits)
    for claim in claims:
        verdict = f"{'held' if claim.held else 'did not hold':<14}"
        indent = " " * len(verdict)
        say(fill(claim.statement, _WIDTH, initial_indent=verdict, subsequent_indent=indent))
        say(fill(claim.evidence, _WIDTH, initial_indent=indent, subsequent_indent=indent))
    say(f"\n{sum(claim.held for claim in claims)} of {len(claims)} claims held.")
    say(f"Wrote {out / REPORT}, with its pictures and {TABLE} beside it.")
