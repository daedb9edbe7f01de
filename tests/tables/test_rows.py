"""No row is lost, added or moved."""

from collections import namedtuple

import numpy as np
import pandas as pd
import pytest

from riskbound._tables.read.reader import read_table
from tests.tables.samples import read

TRAINING = "firm,a,b,y\nx,1,2,5\nz,3,4,6\nx,5,6,7\n"


@pytest.mark.parametrize(
    ("rows", "a"),
    [
        (",,\nx,1,2", [None, "1"]),
        ("x,1,2\n,,\n,,", ["1", None, None]),
        (",,", [None]),
        ("x,1,2\nz,3,4\nSum,4,6", ["1", "3", "4"]),
        ("q,pending,pending\nx,1,2\nz,3,4", ["pending", "1", "3"]),
        ("q,low,high\nr,soon,late\nx,1,2\nz,3,4\nx,5,6\nz,7,8", ["low", "soon", *"1357"]),
        ("-,-,-\nx,1,2", ["-", "1"]),
        (",kg,(m)\nx,1,2\nz,3,4", ["1", "3"]),
    ],
)
def test_each_row_of_new_data_stays(tmp_path, rows, a):
    like = read(tmp_path, TRAINING).layout("y")
    assert read(tmp_path, f"firm,a,b\n{rows}\n", like).text("a").to_list() == a


@pytest.mark.parametrize("first", [",", "soon,soon", "soon,?"])
def test_the_first_row_of_new_data_without_names_stays(tmp_path, first):
    like = read(tmp_path, "1,2,a\n3,4,b\n5,6,a\n").layout("column_3")
    assert len(read(tmp_path, f"{first}\n1,2\n3,4\n", like)) == 3


def test_an_empty_line_is_a_row_of_a_lone_column(tmp_path):
    like = read(tmp_path, "a,y\n1,p\n2,q\n").layout("y")
    assert read(tmp_path, "a\n\n1\n\n2\n", like).text("a").to_list() == [None, "1", None, "2"]


def test_totals_in_new_data_are_not_scored(tmp_path):
    like = read(tmp_path, TRAINING).layout("y")
    assert read(tmp_path, TRAINING + "Total,9,12,18\n", like).text("y").to_list() == [*"567", None]


@pytest.mark.parametrize(
    "text", [TRAINING + "Total,2,3,6\n", TRAINING.replace("y\n", "y\nx,soon,late,tba\n", 1)]
)
def test_a_training_row_is_not_dropped_for_its_words(tmp_path, text):
    assert len(read(tmp_path, text)) == 4


def test_a_quoted_cell_may_span_lines_that_look_like_rows(tmp_path):
    table = read(tmp_path, 'a,b,c,d\n1,"x,3,4\n2,y",5,6\n5,z,6,7\n')
    assert table.text("b").to_list() == ["x,3,4\n2,y", "z"]
    assert "lines 2 to 3 as one row" in table.notes[0]


@pytest.mark.parametrize("above", ["1,2,3,4", ",1,2,3", "(1),(2),(3),(4)", "Column1,Column2,,"])
def test_column_numbers_above_the_names_are_skipped(tmp_path, above):
    table = read(tmp_path, f"{above}\n{TRAINING}")
    assert (table.names, len(table)) == (["firm", "a", "b", "y"], 3)


RECORD = {"firm": "x", "a": np.float64(1.5), "b": None}


@pytest.mark.parametrize("one", [RECORD, pd.Series(RECORD), namedtuple("Row", RECORD)(**RECORD)])
def test_one_record_is_a_table_of_one_row(one):
    assert read_table(one).frame.to_dicts() == [RECORD]
