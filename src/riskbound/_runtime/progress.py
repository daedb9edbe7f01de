"""Telling whoever is watching what a long job is doing. Silent unless someone listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# Called with the current step, and the share of the job that is done if that is known.
Listener: TypeAlias = Callable[[str, float | None], None]

COMPILING = "Compiling the solvers for this processor (first run only)"

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_forecasts: ContextVar[Callable[[str, float], None] | None] = ContextVar("forecasts", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the block's progress to `listener`, which may be called from any thread."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def hearing_forecasts(listener: Callable[[str, float], None]) -> Iterator[None]:
    """Send the block's forecasts to `listener`: the result so far, and the seconds still needed."""
    token = _forecasts.set(listener)
    try:
        yield
    finally:
        _forecasts.reset(token)


def forecast(result: Callable[[], str], seconds: float) -> None:
    """Say how the job stands. `result` is worked out only if someone listens."""
    if (listener := _forecasts.get()) is not None:
        listener(result(), seconds)


def announce(step: str, done: float | None = None) -> None:
    """Report the step that is starting."""
    if (listener := _listener.get()) is not None:
        listener(step, done)
