from string import ascii_letters

import numpy as np
import polars as pl
import pytest

from riskbound._runtime.errors import InputError
from riskbound._tables.encode.target import (
    ClassNames,
    group_keys,
    infer_task,
    missing_rows,
    target_numbers,
    time_order,
)
from riskbound._tables.read.reader import read_table
from tests.tables.samples import as_csv, read, reloaded


@pytest.fixture
def column(tmp_path):
    def from_file(cells):
        rows = [["x", "y"], *([1, cell] for cell in cells)]
        return read(tmp_path, as_csv(rows), header=True).column("y")

    return from_file


@pytest.mark.parametrize(
    ("cells", "task"),
    [
        (["a", "b"], "classification"),
        (["1.0", "2.0", "?"], "classification"),
        (range(20), "classification"),
        (range(21), "regression"),
        (["0.5", "1", "NA"], "regression"),
        (["$1,200.50", "$900"], "regression"),
        ([*range(30), "oops"], "regression"),
        (["1", "2", "3+"], "classification"),
    ],
)
def test_the_task_follows_the_target(column, cells, task):
    assert infer_task(column(cells)) == task


@pytest.mark.parametrize(
    ("cells", "missing"),
    [
        (["EU", "NA", "APAC", "", "?"], [3, 4]),
        (["YES", "NO", "NA"], [2]),
        (["cat", "dog", "NA", "n/a"], [3]),
        (["Na", "K", "Nat", "NaN"], [3]),
        (["+", "-", "None"], []),
        (["1", "2", "-", "nan"], [2, 3]),
    ],
)
def test_missing_targets_depend_on_their_company(column, cells, missing):
    assert np.flatnonzero(missing_rows(column(cells))).tolist() == missing


def test_a_known_class_is_never_missing():
    labels = pl.Series(["NA", "?"])
    assert missing_rows(labels, ClassNames(("EU", "NA"))).tolist() == [False, True]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["+1", "-1"], (-1, 1)),
        (["10", "9", "?"], (9, 10)),
        (["1.0", "2"], (1.0, 2.0)),
        (["007", "010"], ("007", "010")),
        (["1", "10,000,000,000,000,000,000"], (1.0, 1e19)),
        (["12345678901234567891", "12345678901234567892"],) * 2,
        (["yes", "Yes", "yes", "NO"], ("NO", "yes")),
        (ascii_letters, sorted(ascii_letters)),
        (["y", "y", "Y", "n", "n", "N"], ("n", "y")),
    ],
)
def test_classes_are_named_as_written(column, cells, names):
    classes = ClassNames.fit(column(cells))
    assert repr(classes.names) == repr(tuple(names))
    assert repr(reloaded(classes)) == repr(classes)
    codes = classes.encode(column(cells)).codes
    assert set(codes[~missing_rows(column(cells))]) == set(range(len(names)))


@pytest.mark.parametrize(
    "labels", [[2, 1], ["2", "1"], [True, False], [1.0, 0.0], [" b", " a"], np.float32([0.1, 0.7])]
)
def test_the_callers_labels_keep_their_type(labels):
    series = read_table(np.eye(2)).with_column("y", labels).column("y")
    classes = ClassNames.fit(series)
    codes, notes = classes.encode(series)
    assert [classes.names[code] for code in codes] == list(labels)
    assert notes == ()


def test_other_spellings_are_matched_and_said():
    classes = ClassNames(("101", "<=50K", ">50K", "yes"))
    codes, notes = classes.encode(pl.Series(["101.0", " <=50k", ">50K.", "TRUE", "new", None]))
    assert codes.tolist() == [0, 1, 2, 3, -1, -1]
    assert "'>50K.' as '>50K'" in notes[0]


def test_the_positive_class_is_found_or_the_classes_listed():
    assert ClassNames((-1, 1)).find("+1") == 1
    with pytest.raises(InputError, match=r"--positive: .*'2'. The classes are '-1', '1'"):
        ClassNames((-1, 1)).find("2")


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="limit is 1,000 classes"):
        ClassNames.fit(pl.Series("y", [f"c{i}" for i in range(1001)]))


@pytest.mark.parametrize("cell", ["oops", "inf", ""])
def test_a_bad_number_is_named_with_its_line(tmp_path, cell):
    with pytest.raises(InputError, match=f"line 4, column 'y': expected a finite number.*{cell}"):
        target_numbers(read(tmp_path, f"x,y\n1,2\n1,3\n1,{cell}\n"), "y")


def test_time_is_ordered_by_value_not_by_spelling(tmp_path):
    table = read(tmp_path, "day,visit\n2/1/2024,10\n13/12/2023,9\n1/2/2024,100\n")
    assert np.argsort(time_order(table, "day")).tolist() == [1, 0, 2]
    assert np.argsort(time_order(table, "visit")).tolist() == [1, 0, 2]


def test_groups_ignore_spelling_and_agree_between_batches(tmp_path):
    table = read(tmp_path, "g,x\nP1,1\np1,2\n101,3\n101.0,4\nNA,5\n", header=True)
    keys = group_keys(table, "g")
    assert (keys[0], keys[2], len(set(keys))) == (keys[1], keys[3], 3)
    assert group_keys(table.take([4]), "g")[0] == group_keys(table, "g")[4]
    with pytest.raises(InputError, match="line 3, column 'g': expected a group"):
        group_keys(read(tmp_path, "g,x\na,1\n,2\n"), "g")
