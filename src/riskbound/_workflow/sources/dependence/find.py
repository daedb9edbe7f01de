"""How a table's rows depend on each other, settled before the split."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound._runtime.errors import listing
from riskbound._runtime.types import Array
from riskbound._tables.encode.target import group_keys, time_order
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted
from riskbound._workflow.sources.dependence.copies import find_copies, row_keys
from riskbound._workflow.sources.dependence.dates import direction, find_time, times_of
from riskbound._workflow.sources.dependence.derived import MADE_UP, originals
from riskbound._workflow.sources.dependence.points import Points
from riskbound._workflow.sources.dependence.series import is_series
from riskbound._workflow.sources.dependence.subjects import (
    find_stem,
    find_subject,
    holds_sentences,
    is_named_like_an_id,
    stems,
    subject_keys,
)
from riskbound._workflow.sources.dependence.traits import (
    find_traits,
    is_one_of_the_traits,
    trait_keys,
)
from riskbound._workflow.sources.roles import Roles

# Subjects can be held out by when they start if this share of them start late in the period.
_LATE_STARTERS = 0.25
_SERIES_ROWS = 20_000


@dataclass(frozen=True)
class Dependence:
    """The columns that name subjects and times, and those in which copied rows are equal.

    `found` is true if `group` and `time` come from the table and not from the options. Without a
    `group`, subjects may be known by their `traits`: columns that are equal in all their rows. Or
    by the `stem` column, whose row ids differ only in their last part. A `series` is in time
    order without a `time` column. `made_up` rows were left out, and `near_copies` were not.
    """

    group: str | None = None
    time: str | None = None
    copies: tuple[str, ...] | None = None
    found: bool = False
    traits: tuple[str, ...] = ()
    stem: str | None = None
    series: bool = False
    made_up: int = 0
    near_copies: int = 0

    @property
    def has_copies(self) -> bool:
        return self.copies is not None or self.near_copies > 0

    @property
    def in_time(self) -> bool:
        return self.series or self.time is not None

    @property
    def subject_columns(self) -> tuple[str, ...]:
        """Those that a subject's rows share; none if there are no subjects."""
        name = self.stem if self.group is None else self.group
        return self.traits if name is None else (name,)

    @property
    def unit(self) -> str:
        """What a certificate counts once."""
        return "group" if self.subject_columns else "distinct row" if self.has_copies else "row"

    def unit_keys(self, table: Table) -> Array | None:
        """A uint64 for each row, shared by the rows of one subject or by copies."""
        if any(name not in table.names for name in self.subject_columns):
            return None
        if self.group is not None:
            return (subject_keys if self.found else group_keys)(table, self.group)
        if self.stem is not None:
            return subject_keys(stems(table, self.stem), self.stem)
        if self.traits:
            return trait_keys(table, self.traits)
        if self.copies is not None:
            return row_keys(table, [name for name in self.copies if name in table.names])
        return None

    def times(self, table: Table) -> Array | None:
        """A number for each row that sorts them in time."""
        if self.time is None:
            return np.arange(len(table), dtype=float) if self.series else None
        return (times_of if self.found else time_order)(table, self.time)

    def shared(self) -> str:
        """The `subject_columns`, for a sentence."""
        names = listing(map(quoted, self.subject_columns))
        return f"{names} (up to its last part)" if self.stem and self.group is None else names

    def notes(self) -> list[str]:
        """A sentence for each kind of dependence, saying how it is handled."""
        notes, undo = [], " (--independent turns this off)" if self.found else ""
        if self.subject_columns:
            notes.append(f"Rows that share {self.shared()} are kept together{undo}.")
        if self.time is not None:
            notes.append(f"The rows follow {quoted(self.time)}, so the latest test the rest{undo}.")
        elif self.series:
            notes.append(f"Each row follows on from the last, so the latest test the rest{undo}.")
        if self.made_up:
            notes.append(
                "Rows that oversampling made up from others are left out: "
                f"{self.made_up:,} (--independent turns this off)."
            )
        if self.near_copies:
            notes.append(
                "Near copies are kept with their originals and not tested on: "
                f"{self.near_copies:,} (--independent turns this off)."
            )
        if self.copies is not None:
            notes.append(
                "More rows are equal than chance explains, so copies are kept together and tested "
                "once (--independent turns this off)."
            )
        return notes


def find_dependence(table: Table, roles: Roles, sampled: float = 1.0) -> Dependence:
    """What the options say, or else what the labelled rows show, in the source's order.

    `sampled` is the share of all the rows that the table holds.
    """
    if roles.group is not None:
        return Dependence(roles.group, roles.time)
    copies = find_copies(table, roles.features, roles.target, sampled)
    if roles.time is not None:
        return Dependence(None, roles.time, copies)
    if copies is not None:
        table = table.take(np.sort(np.unique(row_keys(table, copies), return_index=True)[1]))
    # Dropping a column does not make its rows independent.
    columns = [*roles.features, *roles.dropped]
    found = _find_subjects(table, roles, columns, sampled)
    time = find_time(table, [name for name in columns if name != found.group], roles.target)
    found = replace(found, time=time, found=True)
    if found.subject_columns and time is not None:
        found = _reconcile(table, found)
    if found.subject_columns:
        return found
    head = table.take(slice(_SERIES_ROWS))
    series = found.time is None and is_series(Points.of(head, roles.features, roles.target))
    return replace(found, copies=copies, series=series)


def find_originals(table: Table, roles: Roles, dependence: Dependence) -> Array | None:
    """The rows' `originals`, unless the split keeps similar rows together anyway.

    Exact copies of an original count as originals, since `Dependence.copies` deals with them.
    """
    rows = np.arange(len(table))
    if dependence.subject_columns or dependence.in_time:
        return rows
    if (keys := dependence.unit_keys(table)) is None:
        return originals(table, roles.features, roles.target)
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    distinct, first = np.sort(first), first[copies]
    if (found := originals(table.take(distinct), roles.features, roles.target)) is None:
        return None
    found = np.where(found == MADE_UP, MADE_UP, distinct[found])[np.searchsorted(distinct, first)]
    return np.where(found == first, rows, found)


def _find_subjects(table: Table, roles: Roles, columns: list[str], sampled: float) -> Dependence:
    """An id is no feature, so a column that says something of the subject counts as a trait."""
    group = find_subject(table, columns, roles.target, roles.categorical, sampled)
    if group is not None and holds_sentences(table, group):
        return Dependence(traits=(group,))
    if group is not None and is_named_like_an_id(group):
        return Dependence(group)
    traits = find_traits(table, roles.features, roles.target, sampled)
    if traits and (group is None or is_one_of_the_traits(table, group, traits)):
        return Dependence(traits=traits)
    if group is not None:
        return Dependence(group)
    return Dependence(stem=find_stem(table, columns, roles.target, sampled))


def _reconcile(table: Table, both: Dependence) -> Dependence:
    """Both if new subjects keep arriving; otherwise whichever the rows are sorted by."""
    times, keys = both.times(table), both.unit_keys(table)
    assert times is not None
    assert keys is not None
    subjects = np.unique(keys, return_inverse=True)[1]
    starts = np.full(subjects.max() + 1, np.inf)
    np.minimum.at(starts, subjects, times)
    if np.mean(starts > np.quantile(times, 0.25)) >= _LATE_STARTERS:
        return both
    in_order = abs(direction(times)) == 1
    return replace(both, group=None, traits=(), stem=None) if in_order else replace(both, time=None)
