"""Packed rows must unpack to exactly the features that `transform` gives."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from riskbound._runtime.spill import Spill
from riskbound._tables.encode.base import CellWarnings
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.read.reader import read_table

ROWS = 1500


def columns():
    rng = np.random.default_rng(0)
    measured, counts = rng.normal(size=ROWS), rng.integers(0, 200, ROWS)
    late = np.arange(ROWS) == ROWS - 2
    return {
        "double": measured,
        "single": measured.astype(np.float32),
        "small": counts,
        "negative at the end": np.where(late, -1, counts),
        "too long for a single at the end": np.where(late, 2**24 + 1, counts),
        "too long for a double": counts * 2**53 + 1,
        "gaps": pl.Series(np.where(counts < 20, np.nan, measured), nan_to_null=True),
        "whole with gaps": pl.Series(counts).scatter([3, 4, 900], None),
        "infinite": np.where(counts == 7, np.inf, measured).astype(np.float32),
        "written": [f"{value:.2f}" for value in measured[:-3]] + ["oops"] * 3,
        "flag": counts > 100,
        "site": pl.Series(rng.choice(["north", "south", "east"], ROWS)).scatter([5, 6], None),
        "shop": [f"shop {row % 290}" for row in range(ROWS)],
        "when": [datetime(2020, 1, 1) + timedelta(hours=13 * int(count)) for count in counts],
        "constant": np.ones(ROWS),
    }


@pytest.mark.parametrize("as_sparse", [False, True])
@pytest.mark.parametrize("names", [["double", "single", "flag"], ["site"], list(columns())])
def test_unpacking_gives_the_same_features_and_warnings(names, as_sparse):
    table = read_table(columns())
    encoder = Encoder.fit(table, names, categorical=["shop"])
    kept = np.arange(ROWS) % 7 != 1
    expected, warnings = encoder.transform(table.take(kept))
    expected = sparse.csr_array(expected).toarray()
    packed = encoder.pack(table, kept, tally := CellWarnings())
    with Spill() as spill:
        stored = replace(packed, stacks=spill.write(packed.stacks).read())
        parts = [stored.unpack(as_sparse, rows) for rows in (slice(0, 701), slice(701, ROWS))]
    for X in (packed.unpack(as_sparse), sparse.vstack(parts) if as_sparse else np.vstack(parts)):
        assert sparse.issparse(X) == as_sparse
        assert np.array_equal(X.toarray() if as_sparse else X, expected)
    assert list(tally) == list(warnings)


@pytest.mark.parametrize(
    ("name", "size"),
    [("double", 8), ("single", 4), ("small", 1), ("gaps", 9), ("site", 1), ("shop", 4)],
)
def test_a_column_takes_the_fewest_bytes_that_hold_it(name, size):
    table = read_table(columns())
    encoder = Encoder.fit(table, [name], categorical=["shop"])
    packed = encoder.pack(table, np.ones(ROWS, dtype=bool), CellWarnings())
    assert sum(column.nbytes for stack in packed.stacks for column in stack) == size * ROWS


def test_a_row_that_is_not_kept_cannot_change_how_dates_are_read():
    written = [f"{day:02}/03/2024" for day in range(1, 29)]
    encoder = Encoder.fit(read_table({"when": written}), ["when"])
    table, kept = read_table({"when": ["02/03/2024", "03/25/2024"]}), np.array([True, False])
    X = encoder.pack(table, kept, CellWarnings()).unpack(False)
    assert np.array_equal(X, encoder.transform(table.take(kept)).X)
