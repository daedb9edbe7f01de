from datetime import date

import numpy as np
import polars as pl
import pytest

from riskbound._tables.distinct import distinct

DRAWS = np.random.default_rng(0).integers(0, 700, 1000)

COLUMNS = {
    "empty": pl.Series([], dtype=pl.String),
    "one cell": pl.Series(["a"]),
    "text that shares slots": pl.Series([f"level {draw}" for draw in DRAWS]),
    "null beside empty text": pl.Series(["", None, "null", "", None]),
    "a categorical": pl.Series(["b", "a", None, "b"], dtype=pl.Categorical),
    "booleans": pl.Series([True, False, True]),
    "booleans with a gap": pl.Series([True, None, False, None]),
    "all of a narrow type": pl.Series([-128, 127, 0, 127], dtype=pl.Int8),
    "either side of 2^63": pl.Series([2**63 - 1, 2**63, 2**63 - 1], dtype=pl.UInt64),
    "beyond a float's digits": pl.Series([2**60, 2**60 + 1, None, 2**60]),
    "integers far apart": pl.Series(DRAWS * 2**40),
    "both zeros": pl.Series([0.0, -0.0, 1.5, 0.0, None]),
    "dates": pl.Series([date(2024, 1, day) for day in (1, 2, 1)]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_each_distinct_cell_has_one_example(name):
    cells = COLUMNS[name]
    examples, positions = distinct(cells)
    written = cells.cast(pl.String).to_list()
    assert len(examples) == len(set(written))
    assert [written[row] for row in examples[positions]] == written
