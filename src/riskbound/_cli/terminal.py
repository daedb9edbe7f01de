"""Everything that reaches the terminal: results on stdout, progress and warnings on stderr."""

import json
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from riskbound._runtime.errors import escape_controls
from riskbound._runtime.progress import COMPILING, hearing_forecasts, listening


def say(text: str) -> None:
    """Print a result, as plain text."""
    print(escape_controls(text))


def say_json(value: Any) -> None:
    """Print a result as one JSON object."""
    print(json.dumps(value, indent=2, allow_nan=False))


def tell(text: str) -> None:
    """Print something that is not a result."""
    print(escape_controls(text), file=sys.stderr, flush=True)


@contextmanager
def warnings_told() -> Iterator[None]:
    """Print the block's warnings as plain lines once it has succeeded, each one once."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        tell(f"Warning: {message}")


@contextmanager
def progress() -> Iterator[None]:
    """Show the block's `announce` calls as a bar. In a log, mention only the wait to compile."""
    if not sys.stderr.isatty():
        first = threading.Lock()

        def mention(step: str, done: float | None) -> None:
            if step == COMPILING and first.acquire(blocking=False):
                tell(f"{step}...")

        with listening(mention):
            yield
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    class Forecast:
        """Rich formats it anew at each refresh, so that the seconds count down."""

        result, end = "", 0.0

        def hear(self, result: str, seconds: float) -> None:
            self.result, self.end = result, time.monotonic() + seconds

        def __str__(self) -> str:
            left = self.end - time.monotonic()
            return "; ".join(filter(None, [f"about {left:.0f} s left" * (left >= 1), self.result]))

    bar = Progress(
        BarColumn(bar_width=24),
        TimeElapsedColumn(),
        TextColumn("{task.fields[forecast]!s}", markup=False),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("Starting", total=1.0, forecast=(forecast := Forecast()))

    def show(step: str, done: float | None) -> None:
        bar.update(task, description=escape_controls(step), completed=done)

    with bar, listening(show), hearing_forecasts(forecast.hear):
        yield
