"""Finding subjects that have no id, by the columns that stay the same in all of a subject's rows.

A patient's height, weight at birth and age at diagnosis name them as well as an id would.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from riskbound._runtime.types import Array
from riskbound._tables.read.numbers import missing_cells
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import mix
from riskbound._workflow.sources.dependence.copies import row_keys
from riskbound._workflow.sources.dependence.similarity import Similarity
from riskbound._workflow.sources.dependence.subjects import (
    FEWEST_UNNAMED,
    UNNAMED_REPEATS,
    are_many_and_small,
    is_place_or_kind,
    subject_keys,
)

# A column goes with another if rows that share the other's value agree in it this much more often
# than rows of neighbouring values do, as a share of what is left to gain.
_GOES_WITH = 0.15
# A subject's rows differ this much less in the target than they do from the nearest other subject.
# Places and products have traits too, but those that are close in them are close in the target.
_ALIKE_IN_TARGET = 0.25
# An id has at least this many values for each subject, though some traits may be mistyped.
_OWN_VALUES = 0.9
_MOST_PAIRS = 1_000
_MOST_TRIED = 10


def trait_keys(table: Table, traits: Sequence[str]) -> Array:
    """A uint64 for each row, the same in every file for rows that agree in all the traits."""
    keys = np.zeros(len(table), np.uint64)
    for name in traits:
        keys = mix(keys + subject_keys(table, name) * ~missing_cells(table.text(name)))
    return keys


def find_traits(
    table: Table, features: Sequence[str], target: str, sampled: float
) -> tuple[str, ...] | None:
    """Two or more columns that repeat together, in small groups that are alike in the target.

    The table has no copies, and holds the share `sampled` of the rows.
    """
    similarity = Similarity(table, [*features, target])
    most_values = len(table) * (1 - UNNAMED_REPEATS * sampled)
    counts = {name: table.text(name).n_unique() for name in similarity.columns if name != target}
    repeating = [name for name in features if counts.get(name, len(table)) <= most_values]
    finest = sorted(repeating, key=counts.__getitem__, reverse=True)[:_MOST_TRIED]
    for name in finest:
        if counts[name] < FEWEST_UNNAMED or is_place_or_kind(name):
            continue
        order = np.argsort(similarity.values[name][0], kind="stable")
        traits = _going_with(similarity, name, repeating, order)
        # A subject always has some columns that change; otherwise its rows would be copies.
        if not 1 < len(traits) < len(features):
            continue
        keys = row_keys(table, traits)
        _, first, sizes = np.unique(keys, return_index=True, return_counts=True)
        places = any(is_place_or_kind(each) and 2 * counts[each] > len(sizes) for each in traits)
        if places or len(sizes) > most_values or not are_many_and_small(sizes):
            continue
        last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
        some = np.flatnonzero(sizes > 1)[:_MOST_PAIRS]
        controls = np.array([first[some], _nearest(similarity, traits, first, some)])
        ratios = similarity.ratios(np.array([first[some], last[some]]), controls, name)
        if ratios.get(target, 1) < _ALIKE_IN_TARGET:
            return traits
    return None


def is_one_of_the_traits(table: Table, name: str, traits: Sequence[str]) -> bool:
    """Whether subjects share this column's values, as they do an age but not an id."""
    subjects = len(np.unique(row_keys(table, traits)))
    return name in traits and table.text(name).n_unique() < _OWN_VALUES * subjects


def _nearest(similarity: Similarity, traits: Sequence[str], rows: Array, some: Array) -> Array:
    """For rows[some], the other of `rows` that is closest in the traits' ranks."""
    ranks = np.column_stack([pl.Series(similarity.values[name][0][rows]).rank() for name in traits])
    return np.asarray(rows[KDTree(ranks).query(ranks[some], [2])[1][:, 0]])


def _going_with(
    similarity: Similarity, name: str, columns: Sequence[str], order: Array
) -> tuple[str, ...]:
    """The columns that tend to repeat when this one does. `order` sorts the rows by it."""
    own = similarity.values[name][0][order]
    same = own[1:] == own[:-1]
    # Places in `order` where the next row has the same value, and where it has the next value.
    kinds = [np.flatnonzero(flags) for flags in (same, ~same)]
    kinds = [places[:: 1 + len(places) // _MOST_PAIRS] for places in kinds]
    if not all(map(len, kinds)):
        return ()

    def goes_with(other: str) -> bool:
        values = similarity.values[other][0]
        within, between = (np.mean(values[order[k]] == values[order[k + 1]]) for k in kinds)
        noise = 3 * np.sqrt(between * (1 - between) / min(map(len, kinds)))
        return bool(within - between > max(_GOES_WITH * (1 - between), noise))

    return tuple(filter(goes_with, columns))
