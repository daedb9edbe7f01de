"""The errors and warnings that are meant for the user."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


class DataWarning(UserWarning):
    """Something about the data that the user should know, with the remedy."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items for a message."""
    shown = [str(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")
