"""Keeping the rows of Dask collections in step. Dask is imported only once one is given.

After `shuffle`, `merge`, `sort_values` or `set_index`, a frame's rows come in another order each
time that it is computed, so X and y agree only if one run of one graph makes both.
"""

import re
from typing import Any

from riskbound._runtime.errors import InputError

# The tasks of Dask's disk and peer-to-peer shuffles, which keep rows in their order of arrival.
_SHUFFLE = re.compile(r"(?:diskshuffle|shuffle-transfer|hash-join-transfer)-[0-9a-f]+")

UNFIXED_ORDER = (
    "A Dask frame has no fixed row order after shuffle, merge, sort_values or set_index. Call "
    "frame = frame.persist() or frame.compute() first, and take X and y from the result."
)


def is_dask(values: Any) -> bool:
    """Whether this is a Dask collection."""
    return hasattr(values, "__dask_graph__")


def shuffles(values: Any) -> set[str]:
    """The names of the shuffles on which the row order depends; none for data in memory."""
    if not is_dask(values):
        return set()
    names = {key[0] if isinstance(key, tuple) else key for key in values.__dask_graph__()}
    return {found for name in names for found in _SHUFFLE.findall(str(name))}


def check_in_step(X: Any, values: Any, name: str) -> None:
    """Refuse a value for each row that does not pass through the same shuffles as X."""
    if shuffles(values) != shuffles(X):
        raise InputError(f"The rows of {name} cannot be paired with those of X. {UNFIXED_ORDER}")


def row_blocks(values: Any) -> list[Any]:
    """A delayed object for each run of rows.

    The graph is not optimised, which would give X and y each its own shuffle and partitions.
    """
    if not hasattr(values, "chunks"):
        return list(values.to_delayed(optimize_graph=False))
    whole_rows = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())
