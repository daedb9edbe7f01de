import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from riskbound._matrices.containers import take_columns, take_rows

SQUARE = np.arange(9).reshape(3, 3)
TABLES = {
    "array": SQUARE,
    "sparse": sparse.csr_array(SQUARE),
    # Labels that are not positions.
    "pandas": pd.DataFrame(SQUARE, index=[2, 1, 0], columns=[2, 1, 0]),
    "polars": pl.DataFrame(SQUARE),
    "arrow": pa.table(dict(zip("abc", SQUARE.T, strict=True))),
}
COLUMNS = {
    "list": [0, 1, 2],
    "pandas column": pd.Series([0, 1, 2], index=[2, 1, 0]),
    "polars column": pl.Series([0, 1, 2]),
    "arrow column": pa.array([0, 1, 2]),
}
CHOICES = [np.array([2, 0]), np.array([True, False, True])]


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


@pytest.mark.parametrize("rows", [*CHOICES, slice(1, 5)])
@pytest.mark.parametrize("kind", TABLES | COLUMNS)
def test_rows_are_taken_by_position_and_keep_their_container(kind, rows):
    values = (TABLES | COLUMNS)[kind]
    taken = take_rows(values, rows)
    assert type(taken) is type(values)
    assert np.array_equal(dense(taken), dense(values)[rows])


@pytest.mark.parametrize("columns", CHOICES)
@pytest.mark.parametrize("kind", TABLES)
def test_columns_are_taken_by_position_and_keep_their_container(kind, columns):
    taken = take_columns(TABLES[kind], columns)
    assert type(taken) is type(TABLES[kind])
    assert np.array_equal(dense(taken), SQUARE[:, columns])


def test_a_list_has_no_columns():
    with pytest.raises(ValueError, match="precomputed kernel"):
        take_columns(SQUARE.tolist(), CHOICES[0])
