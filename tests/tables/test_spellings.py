"""Distinct values stay distinct, and untidy spellings of one value are merged."""

import polars as pl
import pytest

from riskbound._tables.encode.target import ClassNames, label_notes, missing_rows
from tests.tables.samples import column_of, read

DISTINCT = [
    ["401.1", "401.10", "E11"],
    ["250", "250.0", "250.4", "V1"],
    ["02", "2", "X"],
    ["Co", "CO", "Fe"],
    ["No", "NO", "Fe"],
    ["had", "hAd", "hod", "hOd", "hYd"],
    ["mW", "MW", "kW"],
    ["Na", "NA", "Cl"],
    ["Nat", "Nan", "Ned"],
]
UNTIDY = [
    (["north", "North", "NORTH ", "south"], 2),
    (["m", "M", "f", "F"], 2),
    (["McLean", "MCLEAN", "Li"], 2),
    (["yes", "Yes", "No", "NO"], 2),
    (["7", "7.0", "none."], 2),
]


@pytest.mark.parametrize(("cells", "count"), [*((c, len(c)) for c in DISTINCT), *UNTIDY])
def test_only_untidy_spellings_merge(cells, count):
    model = column_of(cells * 10)
    X, said = model.encode({"x": cells})
    assert (len({tuple(row) for row in X}), said) == (count, "")
    assert any("Merged" in note for note in model.encoder.notes) == (count < len(cells))
    labels = pl.Series(cells * 10)
    assert not missing_rows(labels).any()
    assert set(ClassNames.fit(labels).encode(labels).codes) == set(range(count))


def test_what_is_declared_is_kept_exactly():
    cells = ["north", "North", "7", "7.0", "null", "NA"]
    assert column_of(cells * 5, categorical=["x"]).encoder.width == len(cells)
    declared = pl.Series(cells * 5, dtype=pl.Categorical)
    assert column_of(declared).encoder.width == len(ClassNames.fit(declared)) == len(cells)


def test_a_new_spelling_matches_only_if_one_known_value_fits():
    model = column_of(["Co", "CO", "Fe"] * 10)
    X, said = model.encode({"x": ["FE", " Co", "co"]})
    assert X.tolist() == [*model.encode({"x": ["Fe", "Co"]})[0].tolist(), [0, 0, 0]]
    assert "'co'" in said


def test_merged_labels_and_a_class_called_na_are_said(tmp_path):
    table = read(tmp_path, "x,y\n1,Asia\n2,ASIA\n3,Asia\n4,NA\n")
    merged, kept = label_notes(table, "y", ClassNames.fit(table.column("y")))
    assert "'ASIA' as 'Asia'" in merged
    assert "--missing NA" in kept


def test_numeric_labels_keep_a_final_zero(tmp_path):
    labels = read(tmp_path, "x,y\n1,250.1\n2,250.10\n").column("y")
    assert ClassNames.fit(labels).names == ("250.1", "250.10")
