"""Telling whoever is watching what a long job is doing. Silent unless someone listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# Called with the current step, and the share of the job that is done if that is known.
Listener: TypeAlias = Callable[[str, float | None], None]

COMPILING = "Compiling the solvers for this processor (first run only)"

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the block's progress to `listener`, which may be called from any thread."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(step: str, done: float | None = None) -> None:
    """Report the step that is starting."""
    if (listener := _listener.get()) is not None:
        listener(step, done)
