"""The command line. Commands import their work lazily, so that `--help` is quick."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from riskbound._cli import curve, evaluate, export, fit, libsvm, predict, reproduce, show
from riskbound._cli.terminal import say, tell, warnings_told
from riskbound._runtime.errors import InputError
from riskbound._runtime.version import __version__

_STRICT_CHECK_FAILED = 1
_BAD_INPUT = 2
_COLLECT_AFTER = (50_000, 20, 100)

app = typer.Typer(
    help="Fit, tune and certify regularised models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _module in (fit, predict, evaluate, show, curve, reproduce, export):
    app.command(_module.__name__.rpartition(".")[2])(_module.command)
app.add_typer(libsvm.app, name="libsvm")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"riskbound {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Options that come before the command."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends in one message and exit status 2."""
    if arguments is None:
        # The process is ours, and at its defaults the collector takes a fifth of a short run.
        gc.set_threshold(*_COLLECT_AFTER)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status: str | int | None = 0
    try:
        with warnings_told():
            try:
                app(arguments, prog_name="riskbound")
            except SystemExit as end:
                if end.code and end.code != _STRICT_CHECK_FAILED:
                    raise
                status = end.code
    except (InputError, OSError, MemoryError) as error:
        tell(f"Error: {_explain(error)}")
        status = _BAD_INPUT
    if status:
        sys.exit(status)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. For a large table, try `riskbound fit --stream`."
    return str(error)
