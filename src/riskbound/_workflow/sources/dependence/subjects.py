"""Finding a column that names repeated subjects, such as patients with several visits."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.encode.target import group_keys
from riskbound._tables.read.dates import date_share
from riskbound._tables.read.numbers import as_text, missing_cells, numbers
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import mix
from riskbound._workflow.sources.dependence.similarity import Similarity, comparable, mostly_alike

_WHO = (
    "patient|pat|subject|subj|participant|person|individual|respondent|volunteer|donor|user|"
    "customer|cust|client|member|student|pupil|employee|worker|speaker|writer|player|athlete|"
    "driver|borrower|applicant|account|household|family|animal|mouse|cow|device|machine|engine|"
    "session"
)
_ID = "id|uid|uuid|guid|no|nr|nbr|num|number|code|key|name"
# Matched against the name's words. Without a suffix it must be the whole name, as in "patient"
# but not "months as customer".
_SUBJECT = re.compile(rf"({_WHO}|id|uid|pid|mrn|ssn)|(.* )?(({_WHO}) ?({_ID})|mrn)|id ({_WHO})")
_IDENTIFIER = re.compile(r"(.* )?(id|uid|uuid|guid)|id .*")
# New rows will share these with the old ones, so they are features however small their groups.
_PLACE_OR_KIND = re.compile(
    r"\b(zip|post|neighbo|district|region|area|city|town|county|state|countr|tract|borough|suburb"
    r"|locat|grade|categor|type|class|level|status|model|brand|make|year)"
)
# A stem, and a last part that may end in a file's suffix.
_ROW_ID = r"^(\S+)[-_/#][^\s/#_-]+$"
_WORDS_IN_A_NAME = 4
_FEWEST_NAMED, FEWEST_UNNAMED = 8, 20
# The share of the rows that must repeat a value of a named column, and of any other.
_NAMED_REPEATS, UNNAMED_REPEATS = 0.02, 0.25
# An identifier's groups are small if they have at most this many rows on average.
_SMALL_GROUP = 25
# Rows that all but share their target give it away, whatever the other columns do.
_SAME_TARGET = 0.1
_MOST_CANDIDATES = 100
_HEAD_ROWS = 200


def words(name: str) -> str:
    """A column's name in lower case, with one space between its words."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_place_or_kind(name: str) -> bool:
    return bool(_PLACE_OR_KIND.search(words(name)))


def is_named_like_an_id(name: str) -> bool:
    return bool(_SUBJECT.fullmatch(words(name)) or _IDENTIFIER.fullmatch(words(name)))


def subject_keys(table: Table, name: str) -> Array:
    """A uint64 for each row's subject. A row that names none is a subject by itself."""
    keys = mix(table.places.astype(np.uint64))
    if (named := ~missing_cells(table.text(name))).any():
        keys[named] = group_keys(table.only([name]).take(named), name)
    return keys


def find_subject(
    table: Table, columns: Sequence[str], target: str, declared: Collection[str], sampled: float
) -> str | None:
    """One of `columns`, for a table without copies that holds the share `sampled` of the rows.

    A column that was `declared` a category is taken only if it is named like a subject.
    """
    named = [name for name in columns if _SUBJECT.fullmatch(words(name))]
    others = [
        name
        for name in columns
        if name not in named and name not in declared and not is_place_or_kind(name)
    ]
    others.sort(key=lambda name: not _IDENTIFIER.fullmatch(words(name)))
    similarity = Similarity(table, [*columns, target])
    for name in named + others[:_MOST_CANDIDATES]:
        if (groups := _groups(table, name)) is None:
            continue
        rows, sizes = groups
        repeats = (len(rows) - len(sizes)) / len(table) / sampled
        if name in named:
            if len(sizes) >= _FEWEST_NAMED and repeats >= _NAMED_REPEATS:
                return name
        elif repeats >= UNNAMED_REPEATS and _are_subjects(similarity, name, target, rows, sizes):
            return name
    return None


def find_stem(table: Table, columns: Sequence[str], target: str, sampled: float) -> str | None:
    """A column of row ids such as "P12_visit3", in which all but the last part names a subject."""
    similarity = Similarity(table, [*columns, target])
    for name in columns[:_MOST_CANDIDATES]:
        head = table.text(name).head(_HEAD_ROWS)
        if head.dtype != pl.String or not head.str.contains(_ROW_ID).all():
            continue
        if date_share(head.drop_nulls()) > 0.5 or is_place_or_kind(name):
            continue
        if (groups := _groups(stems(table, name), name)) is None:
            continue
        rows, sizes = groups
        repeats = (len(rows) - len(sizes)) / len(table) / sampled
        if repeats >= UNNAMED_REPEATS and _are_alike(similarity, name, target, rows, sizes):
            return name
    return None


def stems(table: Table, name: str) -> Table:
    """The column alone, with the last part of each cell taken off."""
    cells = as_text(table.text(name)).str.replace(_ROW_ID, "$1")
    return table.only([name]).with_column(name, cells)


def holds_sentences(table: Table, name: str) -> bool:
    """Whether the cells are too long for names, so that a model can learn from their words."""
    head = as_text(table.text(name).head(_HEAD_ROWS)).drop_nulls()
    return bool(np.median(head.str.count_matches(r"\S+").to_numpy()) > _WORDS_IN_A_NAME)


def _groups(table: Table, name: str) -> tuple[Array, Array] | None:
    """The rows sorted by value, and each value's count, if they are text or whole numbers."""
    series = table.text(name)
    head = series.head(_HEAD_ROWS)
    if head.dtype.is_temporal() or np.any(numbers(head, table.decimal) % 1 > 0):
        return None
    if not _FEWEST_NAMED <= series.n_unique() < len(series):
        return None
    values, ordered = comparable(table, name)
    if not ordered:
        if date_share(as_text(head).drop_nulls()) > 0.5:
            return None
        values = as_text(series).rank("dense").to_numpy()
    rows = np.flatnonzero(~missing_cells(series))
    rows = rows[np.argsort(values[rows], kind="stable")]
    return rows, np.unique(values[rows], return_counts=True)[1]


def _are_subjects(
    similarity: Similarity, name: str, target: str, rows: Array, sizes: Array
) -> bool:
    """Whether the groups are many and small, and named like ids or alike within."""
    named = are_many_and_small(sizes) and _IDENTIFIER.fullmatch(words(name))
    return bool(named) or _are_alike(similarity, name, target, rows, sizes)


def _are_alike(similarity: Similarity, name: str, target: str, rows: Array, sizes: Array) -> bool:
    if not _are_many(sizes):
        return False
    small = are_many_and_small(sizes)
    ends = np.cumsum(sizes)[sizes > 1]
    first, last = rows[ends - sizes[sizes > 1]], rows[ends - 1]
    # Against the next value's rows, not random ones, or a measurement such as age would qualify.
    ratios = similarity.ratios(np.array([first, last]), np.array([first[1:], last[:-1]]), name)
    return mostly_alike(ratios) or (small and ratios.get(target, 1) < _SAME_TARGET)


def _are_many(sizes: Array) -> bool:
    even = sizes.max() <= sizes.sum() / 10 and sizes.mean() <= 2 * len(sizes)
    return bool(even and np.sum(sizes > 1) >= FEWEST_UNNAMED)


def are_many_and_small(sizes: Array) -> bool:
    """Whether groups of these sizes could be subjects, on no better evidence than their targets."""
    return _are_many(sizes) and bool(sizes.mean() <= _SMALL_GROUP)
