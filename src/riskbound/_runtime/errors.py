"""The errors and warnings that are meant for the user."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)
# Control and direction-changing characters in a user's text could rewrite the screen.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""

    def __str__(self) -> str:
        return escape_controls(super().__str__())


class DataWarning(UserWarning):
    """Something about the data that the user should know, with the remedy."""


class DriftWarning(DataWarning):
    """New rows do not resemble the training rows, so the certificate may not cover them."""


class _Collected(str):
    """The text of a collected warning, with its category."""

    category: type[Warning]


def warn(message: str, category: type[Warning] | None = None) -> None:
    """Warn the caller of the function that calls this, unless `collecting_warnings` is on.

    The category defaults to the one that `message` was collected with, or else to `DataWarning`.
    """
    category = category or (message.category if isinstance(message, _Collected) else DataWarning)
    if (collected := _collected.get()) is None:
        warnings.warn(escape_controls(str(message)), category, stacklevel=3)
    else:
        kept = _Collected(message)
        kept.category = category
        collected.append(kept)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Gather the block's `warn` messages. Unlike `catch_warnings`, this is safe on threads.

    Each is a `str` that `warn` raises again in its own category; `str(message)` is the bare text.
    """
    collected: list[str] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def escape_controls(text: str) -> str:
    """Spell out the characters that a terminal would obey rather than show."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items for a message."""
    every = list(items)
    shown = ", ".join(map(str, every[:most]))
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"
