"""Rows that were derived from others before the user split a test file off the table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.encode.target import missing_rows
from riskbound._tables.table import Table, row_numbers
from riskbound._workflow.sources.dependence.derived import MADE_UP, are_derived
from riskbound._workflow.sources.dependence.find import Dependence, find_originals
from riskbound._workflow.sources.dependence.similarity import Similarity
from riskbound._workflow.sources.roles import Roles


class Derived(NamedTuple):
    """Masks: the made-up rows of the training table, and the test rows that are no fair test."""

    made_up: Array
    unfair: Array


def derived_across(table: Table, test: Table, roles: Roles, dependence: Dependence) -> Derived:
    """What the two tables show together. Alone, each may hold too few of a row's relatives."""
    found = Derived(np.zeros(len(table), bool), np.zeros(len(test), bool))
    shared = [name for name in roles.features if name in test.names]
    comparable = shared and roles.target in test.names
    if dependence.subject_columns or dependence.in_time or not comparable:
        return found
    *features, target = names = Similarity(table, [*shared, roles.target]).columns[::-1]
    labelled = np.flatnonzero(~missing_rows(test.column(target), None))
    rows = np.append(np.arange(len(table)), len(table) + labelled)
    # Shuffled, or a test file that is sorted by class would look like rows added by oversampling.
    rows = np.random.default_rng(0).permutation(rows)
    frame = pl.DataFrame({name: _joined(table.column(name), test.column(name)) for name in names})
    both = Table(frame[rows], row_numbers(len(rows)), table.origin)
    if (origins := find_originals(both, replace(roles, features=features), dependence)) is None:
        return found
    trained = rows < len(table)
    found.made_up[rows[trained & (origins == MADE_UP)]] = True
    unfair = are_derived(origins) | np.isin(origins, origins[trained])
    found.unfair[rows[~trained & unfair] - len(table)] = True
    return found


def _joined(first: pl.Series, second: pl.Series) -> pl.Series:
    numeric = first.dtype.is_numeric() and second.dtype.is_numeric()
    kind = pl.Float64 if numeric else pl.String
    return pl.concat([column.alias("").cast(kind) for column in (first, second)])
