"""Excel, Parquet, ARFF, .npz and data in memory."""

import datetime
import decimal
import logging

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy import sparse

import riskbound
from riskbound._runtime.errors import InputError
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_batches, read_table
from tests.tables.samples import Trained, column_of, features, fit_encoder, kinds, read


@pytest.fixture
def workbook(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        rows = [["x", "site"], [1.234, "NA"], [1.23456789012e-11, "EU"], ["n/a", "NULL"]]
        for line, row in enumerate(rows, 2):
            sheet.write_row(line, 1, row)
        sheet.write_formula(6, 1, "=1/0", None, "#DIV/0!")
        sheet.write(6, 2, "EU")
        other = book.add_worksheet("Other")
        other.write_row(0, 0, ["a", "b"])
        other.write_row(1, 0, [1, 2])
    return path


def test_a_sheet_keeps_its_digits_text_and_row_numbers(workbook):
    table = read_table(workbook)
    assert table.column("x").to_list() == [1.234, 1.23456789012e-11, None, None]
    assert table.text("site").to_list() == ["NA", "EU", "NULL", "EU"]
    assert table.where(0).endswith("book.xlsx, sheet 'Data', row 4")
    assert "'About', 'Other'" in table.notes[0]


def test_a_sheets_numbers_are_untouched_by_decimal_commas_in_its_text(workbook):
    assert read_table(workbook, ReadOptions(decimal=",")).column("x")[0] == 1.234


@pytest.mark.parametrize("sheet", ["other", 3, "3"])
def test_a_sheet_is_chosen_by_name_or_position(workbook, sheet):
    assert read_table(workbook, ReadOptions(sheet=sheet)).names == ["a", "b"]


def test_an_unknown_sheet_lists_the_others(workbook):
    with pytest.raises(InputError, match="Its sheets are 'About', 'Data', 'Other'"):
        read_table(workbook, ReadOptions(sheet="Results"))


@pytest.fixture
def folder(tmp_path):
    for site, values in (("a", [1, 2, 3]), ("b", [4, 5])):
        (tmp_path / f"site={site}").mkdir()
        frame = pl.DataFrame({"x": values, "y": values})
        frame[::1, ["x", "y"] if site == "a" else ["y", "x"]].write_parquet(
            tmp_path / f"site={site}" / "part.parquet"
        )
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_parquet_files_are_read_in_order_with_their_partitions(folder, pattern):
    table = read_table(folder / pattern)
    assert table.frame["x", "site"].rows() == [(1, "a"), (2, "a"), (3, "a"), (4, "b"), (5, "b")]
    assert table.where(4).endswith("site=b/part.parquet, row 2")
    assert table.default_target == "y"
    assert [len(batch) for batch in read_batches(folder / pattern, batch_rows=2)] == [2, 1, 2]


def test_a_damaged_or_different_parquet_file_is_named(folder):
    last = folder / "site=b" / "part.parquet"
    pl.DataFrame({"x": [1], "z": [1]}).write_parquet(last)
    with pytest.raises(InputError, match=r"site=b/part.parquet has other columns.*'y', 'z'"):
        read_table(folder)
    last.write_bytes(last.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"site=b/part.parquet cannot be read as Parquet"):
        read_table(folder)


ARFF = "@relation r\n@attribute 'a b' real\n@attribute code {7,8}\n@attribute s string\n@data\n"


def test_arff_rows_may_be_quoted_sparse_or_incomplete(tmp_path):
    rows = "1.5, 8, 'it\\'s, ok'\n% comment\n?,7,\"x\"\n{0 2, 2 z}\n{1 8}\n"
    table = read(tmp_path, ARFF + rows)
    expected = [("1.5", "8", "it's, ok"), (None, "7", "x"), ("2", "7", "z"), ("0", "8", None)]
    assert table.frame.rows() == expected
    assert kinds(fit_encoder(table)) == {"a b": "number", "code": "category"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,7\n", "line 6 has 2 values, but 3"),
        (ARFF + "1,7,'x\n", "line 6: cannot read"),
        (ARFF + "{5 1}\n", "line 6: there is no attribute 5"),
        (ARFF.replace("string", "relational"), "line 4: .* is not a numeric"),
        (ARFF.replace("@data", ""), "no @data"),
    ],
)
def test_faulty_arff_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_npz_holds_arrays_or_a_sparse_matrix(tmp_path):
    X, path = np.array([[1.0, 0], [0, 4]]), tmp_path / "data.npz"
    np.savez(path, X=X, y=np.array(["a", "b"]))
    assert read_table(path).frame.rows() == [(1, 0, "a"), (0, 4, "b")]
    sparse.save_npz(path, sparse.csc_array(X))
    np.testing.assert_array_equal(read_table(path).block.toarray(), X)
    np.savez(path, data=X)
    with pytest.raises(InputError, match="holds the arrays data"):
        read_table(path)
    np.savez(path, X=X.astype(object))
    with pytest.raises(InputError, match="allow_pickle"):
        read_table(path)


def test_unusual_column_types_become_numbers():
    frame = pl.DataFrame(
        {
            "v": [[1.0, 2.0], [3.0, 5.0]],
            "wait": [datetime.timedelta(minutes=1), datetime.timedelta(0)],
            "at": [datetime.time(1), datetime.time(2)],
            "price": [decimal.Decimal("1.5"), decimal.Decimal(2)],
        }
    )
    table = read_table(frame)
    assert table.names == ["v[0]", "v[1]", "wait", "at", "price"]
    assert table.frame.row(0) == (1, 2, 60, 3600, 1.5)


def test_pandas_types_and_missing_values_are_kept():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], dtype="Int64"),
            "mixed": [1, "2", None],
            "ward": pd.Categorical([10, 20, 10]),
            "when": pd.to_datetime(["2024-01-01", None, "2024-03-01"], utc=True),
            "half": np.array([1, 2, np.nan], dtype=np.float16),
            0: [" a", "b", "b"],
        }
    )
    before = frame.copy()
    table = read_table(frame)
    expected = ["number", "number", "category", "date", "number"]
    assert list(kinds(fit_encoder(table)).values()) == expected
    assert np.isfinite(features(table)).all()
    assert table.column("0")[0] == " a"
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("shape", [(4, 1), (1, 4), (4, 3)])
@pytest.mark.parametrize("order", "CF")
def test_the_callers_array_is_not_changed(shape, order):
    train = np.arange(5.0 * shape[1]).reshape(5, -1)
    X = np.full(shape, 7.0, order=order)
    X[0, 0] = np.nan
    before = X.copy()
    features(read_table(X), fit_encoder(read_table(train).with_column("y", range(5))))
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros(3), "shape"),
        (None, "Expected a path"),
        (np.zeros((0, 2)), "no data rows"),
        (np.zeros((2, 2), dtype=complex), "complex"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (sparse.csr_array([[1.0], [np.nan]]), "row 2 holds nan"),
    ],
)
def test_data_that_is_no_table_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read_table(data)


@pytest.mark.parametrize("index", [None, "key", ["key", "y2"]])
def test_a_saved_index_is_neither_the_target_nor_a_feature(tmp_path, index):
    frame = pd.DataFrame({"x": [1, 5, 2], "y": [0, 1, 0]}, index=[9, 2, 4])
    if index:
        frame = frame.assign(key=[3, 1, 2]).set_index("key")
        frame = frame.assign(y2=frame.y).set_index("y2", append=True) if "y2" in index else frame
    frame.to_parquet(tmp_path / "data.parquet")
    model = Trained(tmp_path / "data.parquet")
    assert (model.layout.target, model.encoder.inputs) == ("y", ("x",))
    assert ("key" in model.table.names) == bool(index)


@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_only_folders_below_the_root_are_partitions_and_they_are_text(tmp_path, pattern):
    for site in ("007", "7", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"):
        (folder := tmp_path / "run=1" / f"site={site}").mkdir(parents=True)
        pl.DataFrame({"site2": [1], "y": [2]}).write_parquet(folder / "0.parquet")
    table = read_table(tmp_path / "run=1" / pattern)
    assert table.names == ["site", "site2", "y"]
    assert table.text("site").to_list() == ["007", "7", None, "a/b"]


@pytest.mark.parametrize(
    "row",
    ["2\t8\t'5% up'", "2 8 '5% up' % checked", "2,8,'5% up',{0.5}", "{0 2,1 8,2 '5% up'},{3}"],
)
def test_arff_rows_follow_weka(tmp_path, row):
    table = read(tmp_path, ARFF.replace("{7,8}", "{7,8} % {a}") + row)
    assert table.frame.rows() == [("2", "8", "5% up")]
    assert bool(table.notes) == row.endswith("}")


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        ("MM/dd/yyyy", "02/03/2024"),
        ('"yyyyMMdd"', "20240203"),
        ("\"d.M.yy 'at' HH:mm\"", "'3.2.24 at 00:00'"),
    ],
)
def test_arff_dates_follow_their_declared_format(tmp_path, pattern, cell):
    table = read(tmp_path, f"@relation r\n@attribute t date {pattern}\n@data\n{cell}\n")
    assert table.text("t")[0].startswith("2024-02-03 00:00:00")


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
def test_a_sheets_times_and_durations_are_clocks(tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["at", "took", "day"])
    book.active.append([datetime.time(13, 5), datetime.timedelta(2, 1), datetime.date(2020, 1, 2)])
    book.save(tmp_path / "book.xlsx")
    row = read_table(tmp_path / "book.xlsx").frame.row(0)
    assert row == ("13:05:00", "48:00:01", "2020-01-02 00:00:00")


def test_a_sheet_that_describes_the_data_is_passed_over_quietly(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        about = pd.DataFrame({"column": ["x", "y"], "meaning": ["dose", "cure"]})
        about.to_excel(book, sheet_name="About", index=False, startcol=1, startrow=1)
        pd.DataFrame({"x": range(30), "y": 1}).to_excel(book, sheet_name="Data", index=False)
    with caplog.at_level(logging.WARNING):
        table = read_table(tmp_path / "book.xlsx")
    assert (table.names, caplog.text) == (["x", "y"], "")
    assert "not 'About'" in table.notes[0]


def test_the_widest_integers_are_numbers():
    wide = pl.Series([1, 2, 2**100], dtype=pl.Int128)
    np.testing.assert_allclose(*(features(column_of(c).table) for c in (wide, wide.cast(float))))


@pytest.mark.parametrize("name", ["^x$", "^.*$", "*"])
def test_a_name_that_looks_like_a_pattern_and_huge_labels_survive_a_save(tmp_path, name):
    labels = np.arange(80, dtype=np.uint64) % 2 + np.uint64(2**63)
    frame = pd.DataFrame({name: ["u", "v"] * 40, "^n$": ["1,5", "?"] * 40, "^y$": labels})
    frame.to_csv(tmp_path / "data.csv", index=False)
    riskbound.fit(frame, model="logistic", missing="-9").save(tmp_path / "model")
    model = riskbound.load(tmp_path / "model")
    assert model.predict(tmp_path / "data.csv").tolist() == labels.tolist()
    assert f"{name}=v" in model.coefficients
