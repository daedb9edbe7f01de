"""Which rows were made from others, so that testing on them would flatter any model."""

from collections.abc import Sequence

import numpy as np

from riskbound._runtime.types import Array
from riskbound._tables.table import Table
from riskbound._workflow.sources.dependence.appended import appended
from riskbound._workflow.sources.dependence.interpolated import interpolated, straight_classes
from riskbound._workflow.sources.dependence.near_copies import copy_radius, first_near_copy
from riskbound._workflow.sources.dependence.overlapping import has_overlapping_copies
from riskbound._workflow.sources.dependence.points import Points

MADE_UP = -1
# Picking such rows out compares all pairs, so a larger table is only sampled for them.
_MOST_COMPARED = 100_000
CANNOT_PICK_OUT = (
    "some rows are near copies of others, or made up from them, and cannot be picked out when "
    f"their noise is large, with --stream, or among over {_MOST_COMPARED:,}. Give the rows as they "
    "were collected"
)


def originals(table: Table, features: Sequence[str], target: str) -> Array | None:
    """For each row: itself, the row of which it is a near copy, or MADE_UP.

    None if some rows are derived, among too many to compare or with too much noise.
    """
    drawn = np.sort(np.random.default_rng(0).permutation(len(table))[:_MOST_COMPARED])
    whole, found = len(drawn) == len(table), np.arange(len(table))
    points = Points.of(table if whole else table.take(drawn), features, target)
    if added := appended(points):
        found[drawn[-added - 1] + 1 :] = MADE_UP
    rest = points.take(rows := np.arange(len(drawn) - added))
    if not whole:
        mixed = straight_classes(rest) or copy_radius(rest) or has_overlapping_copies(rest)
        return None if mixed else found
    if classes := straight_classes(rest):
        found[rows[interpolated(rest, classes)]] = MADE_UP
        rest = points.take(rows := np.flatnonzero(found != MADE_UP))
    if radius := copy_radius(rest):
        found[rows] = rows[first_near_copy(rest, radius)]
    elif has_overlapping_copies(rest):
        return None
    return found


def are_derived(originals: Array) -> Array:
    return np.asarray(originals != np.arange(len(originals)))
