"""The errors and warnings that are meant for the user."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


class DataWarning(UserWarning):
    """Something about the data that the user should know, with the remedy."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn the caller of the function that calls this, unless `collecting_warnings` is on."""
    if (collected := _collected.get()) is None:
        warnings.warn(message, category, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gather the block's `warn` messages. Unlike `catch_warnings`, this is safe on threads."""
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items for a message."""
    every = list(items)
    shown = ", ".join(map(str, every[:most]))
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
