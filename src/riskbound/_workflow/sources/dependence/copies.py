"""Telling copied rows from rows that repeat by nature."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.distinct import distinct
from riskbound._tables.read.numbers import as_text, numbers
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import bits, mix

# A repeat is unexplained if chance would give its row fewer twins than this.
_UNLIKELY = 0.05
# Related columns, such as one category's flags, tend to stand this close together.
_CONTEXT = 3
# Copies matter once they are this share of all the rows, or of one class.
_SHARE_OF_ROWS, _SHARE_OF_CLASS = 0.01, 0.05
_FEWEST_COPIES = 3
_TIMES_CHANCE = 3
# Copies share their label. Rows that are equal by nature differ in it this often, or more, as a
# share of how often any two rows do: for classes, and for a quantity.
_NATURAL_DISAGREEMENT = {True: 0.2, False: 0.5}
_FEWEST_MULTIPLES = 20
_MOST_ROWS, _MOST_COLUMNS = 20_000, 300
_MOST_IDENTIFIERS = 3
_HEAD_ROWS = 200
_WORDS = r"\p{L}\W* \W*\p{L}"


def row_keys(table: Table, columns: Sequence[str]) -> Array:
    """A uint64 for each row, equal where these columns and the sparse block are equal."""
    keys = np.zeros(len(table), np.uint64)
    if columns:
        keys = pl.DataFrame([table.text(name) for name in columns]).hash_rows().to_numpy()
    if (block := table.block) is None:
        return keys
    entries = bits(block.data) * mix(block.indices.astype(np.uint64) + np.uint64(1))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(mix(entries))])
    return mix(keys) + np.diff(sums[block.indptr])


def find_copies(
    table: Table, features: Sequence[str], target: str, sampled: float = 1.0
) -> tuple[str, ...] | None:
    """The columns in which copied rows are equal, or None if chance explains the repeats.

    `sampled` is the table's share of all the rows, and so of each row's copies.
    """
    ids = [name for name in features[:_MOST_COLUMNS] if names_rows(table, name)]
    # A copy often gets a row number or an id of its own.
    compared = [name for name in features if name not in ids[:_MOST_IDENTIFIERS]]
    if not compared and table.block is None:
        compared = list(features)
    keys = row_keys(table, compared)
    labels = distinct(table.text(target)).positions
    _, first, counts = np.unique(
        mix(keys) + labels.astype(np.uint64), return_index=True, return_counts=True
    )
    if len(table) - len(first) < _FEWEST_COPIES:
        return None
    columns = (*compared, target)
    if len(counts) >= _FEWEST_MULTIPLES and 1 < np.gcd.reduce(counts) == np.median(counts):
        return columns
    # Choosing by key keeps together the rows that differ only in the target.
    some = np.argsort(keys[first], kind="stable")[:_MOST_ROWS]
    first, counts = first[some], counts[some]
    patterns = np.unique(keys[first], return_inverse=True)[1]
    expected = _twins(table.take(first), compared, patterns, counts) * len(table) / counts.sum()
    if _labels_differ_by_nature(patterns, labels[first], counts, expected):
        return None
    # A class may well belong to one row's features alone, where a quantity's value would not.
    own = np.ones_like(counts) if are_classes(labels[first], counts) else counts
    expected *= _share_among_others(labels[first], counts, own)
    return columns if _too_many(counts, expected, labels[first], sampled) else None


def names_rows(table: Table, name: str) -> bool:
    """Whether every cell differs, as whole numbers, times or single words."""
    series = table.text(name)
    head = series.head(_HEAD_ROWS)
    if head.n_unique() < len(head):
        return False
    if not head.dtype.is_temporal() and (
        np.any(numbers(head, table.decimal) % 1 > 0) or as_text(head).str.contains(_WORDS).any()
    ):
        return False
    return series.n_unique() == len(series)


def _twins(rows: Table, columns: Sequence[str], patterns: Array, counts: Array) -> Array:
    """How many rows chance would give each row's features, judged from rows with other features.

    Each column multiplies the count by the share of its value given the last few columns. The
    count never falls below that of the rows which do agree so far.
    """
    own = np.bincount(patterns, counts)[patterns]

    def others(keys: Array) -> Array:
        codes = distinct(pl.Series(keys)).positions
        return np.asarray(np.bincount(codes, counts)[codes] - own)

    twins = counts.sum() * _chance_of_wide_block(rows, counts)
    prefix = np.zeros(len(rows), np.uint64)
    recent = deque([prefix], _CONTEXT)
    for position, codes in enumerate(_codes(rows, columns), 1):
        keys = mix(codes.astype(np.uint64) + np.uint64(position << 32))
        context, prefix = np.sum(recent, axis=0), prefix + keys
        alone = _share_among_others(codes, counts, own)
        given = (others(context + keys) + alone) / (others(context) + 1)
        twins = np.maximum(twins * np.maximum(alone, given), others(prefix))
        recent.append(keys)
    return np.asarray(twins)


def _share_among_others(codes: Array, counts: Array, own: Array) -> Array:
    """Each row's code's share of the rows, with the row's `own` repeats counted once."""
    return np.asarray((np.bincount(codes, counts)[codes] - own + 1) / (counts.sum() - own + 1))


def _codes(rows: Table, columns: Sequence[str]) -> Iterator[Array]:
    for name in columns[:_MOST_COLUMNS]:
        yield distinct(rows.text(name)).positions
    if rows.block is not None and rows.block.shape[1] <= _MOST_COLUMNS:
        for values in rows.block.T.toarray():
            yield distinct(pl.Series(values)).positions


def _chance_of_wide_block(rows: Table, counts: Array) -> Array:
    """The probability that a row uses all the sparse features that it does."""
    if (block := rows.block) is None or block.shape[1] <= _MOST_COLUMNS:
        return np.ones(len(rows))
    owners = np.repeat(np.arange(len(rows)), np.diff(block.indptr))
    features = np.unique(block.indices, return_inverse=True)[1]
    shares = np.bincount(features, counts[owners])[features] / counts.sum()
    return np.exp(np.bincount(owners, np.log(shares), len(rows)))


def _labels_differ_by_nature(
    patterns: Array, labels: Array, counts: Array, expected: Array
) -> bool:
    """Whether the rows whose features repeat unexpectedly often disagree in their labels."""
    sizes = np.bincount(patterns, counts)[patterns]
    odd = (sizes > 1) & (expected < _UNLIKELY)
    if not odd.any():
        return False
    differing = (sizes - counts)[odd] / (sizes[odd] - 1)
    at_random = 1 - (np.bincount(labels, counts) / counts.sum())[labels[odd]]
    natural = _NATURAL_DISAGREEMENT[are_classes(labels, counts)]
    return bool(counts[odd] @ differing > natural * counts[odd] @ at_random)


def are_classes(labels: Array, counts: Array) -> bool:
    return bool(len(np.unique(labels)) <= np.sqrt(counts.sum()))


def _too_many(counts: Array, expected: Array, labels: Array, sampled: float) -> bool:
    unlikely = expected < _UNLIKELY
    copies = (counts - 1) * unlikely
    if copies.sum() < max(_FEWEST_COPIES, _TIMES_CHANCE * expected[unlikely].sum() / 2):
        return False
    by_class, sizes = np.bincount(labels, copies), np.bincount(labels, counts)
    heavy = by_class >= np.maximum(_SHARE_OF_CLASS * sampled * sizes, 2 * _FEWEST_COPIES)
    overall = copies.sum() >= _SHARE_OF_ROWS * sampled * counts.sum()
    return bool(overall or (are_classes(labels, counts) and heavy.any()))
