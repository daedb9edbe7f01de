import csv
import gzip
import io
import re
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from riskbound._runtime.errors import InputError
from riskbound._tables.read import streams
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_batches, read_table
from riskbound._tables.table import concatenate
from tests.tables.samples import as_csv, read, saved


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("a,b\n1,2", True),
        ("1,2\n3,4\n", False),
        ("M,0.4,15\nF,0.5,7\nM,0.3,9\n", False),
        ("8,?,Lakewood,1\n53,?,Tukwila,1\n24,5,Aberdeen,0\n", False),
        ("?,?,a\n1,2,b\n3,4,a\n5,6,b\n", False),
        ("24,about 11,170\n25,12,171\n26,13,172\n27,14,173\n", False),
        ("colour,size\nred,big\nblue,small\nred,small\n", True),
        ("red,big\nblue,small\nred,small\nblue,big\n", False),
        ("a1,hi there,ham\nb2,win now,spam\nc3,see you,ham\n", False),
        ("colour,y\nred,y\nblue,n\nred,y\n", True),
        ("0,1,2\n0.5,0.1,1\n0.2,0.7,0\n", True),
        ("0,1,label\n0.5,0.1,1\n0.2,0.7,0\n", True),
        ("2019,2020,2021,sales\n5,1,1,3\n2,7,0,8\n", True),
        ("400.5,401,401.5,402,kind\n" + "5,1,1,3,a\n2,7,0,8,b\n" * 5, True),
        (",x,y\n0,0.5,a\n1,0.7,b\n", True),
    ],
)
def test_a_header_is_told_from_data(tmp_path, text, header):
    table = read(tmp_path, text)
    assert table.header is header
    assert len(table) == len(text.splitlines()) - header


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("1,5;2,5\n3,5;4,5\n", ("1,5", "2,5")),
        ("1,5\t2,5\n3,5\t4,5\n", ("1,5", "2,5")),
        ("1,5 2,5 1\n3,5 4,5 0\n", ("1,5", "2,5", "1")),
        ("  1   2\t3\n 10  20 30 \n", ("1", "2", "3")),
        ("1, 2, 3\n4, 5, 6\n", ("1", "2", "3")),
        ("tags,y\na;b,1\nc;d,0\n", ("a;b", "1")),
        ("name,y\nAnn Lee,1\nBo Wu,0\n", ("Ann Lee", "1")),
        ("at\ty\n9:30\t1\n10:15\t0\n", ("9:30", "1")),
        ('size,y\n5" nail,1\n6" nail,0\n', ('5" nail', "1")),
        ('y\ttext\n1\t"Hi there\n0\tbye"\n1\t"a" or "b"\n', ("1", '"Hi there')),
        ('"x" "y"\n"r1" 5 6\n"r2" 7 8\n', ("r1", "5", "6")),
    ],
)
def test_cells_are_cut_in_the_right_places(tmp_path, text, row):
    assert read(tmp_path, text).frame.row(0) == row


def test_options_override_the_guesses(tmp_path):
    text = "junk\n1:2:3\n4:-999:é\n5:-999.0:gap\n".encode("cp850")
    options = {"separator": ":", "encoding": "cp850", "skip_rows": 1, "missing": ("-999", "gap")}
    table = read(tmp_path, text, header=True, **options)
    assert table.names == ["1", "2", "3"]
    assert table.frame.rows() == [("4", None, "é"), ("5", None, None)]
    assert len(read(tmp_path, "a,b\n1,2\n", header=False)) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"format": "json"},
        {"separator": ",,"},
        {"decimal": ";"},
        {"skip_rows": -1},
        {"encoding": "hex"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)


def test_every_skipped_row_is_reported(tmp_path):
    table = read(tmp_path, "Title\n\nk,x,y\n,kg,m\na,1,2\n,,\nb,3,4\nk,x,y\nc,5,6\nTotal,9,12\n")
    assert table.places.tolist() == [5, 7, 9]
    assert sorted(map(int, re.findall(r"line (\d+)", " ".join(table.notes)))) == [1, 4, 6, 8, 10]


def test_a_category_called_total_is_kept(tmp_path):
    assert len(read(tmp_path, "cover,x\nTotal,1\nPartial,2\nTotal,3\n")) == 3


def test_repeated_and_absent_names_are_made_distinct(tmp_path):
    table = read(tmp_path, "a,a,,a (2)\n1,2,3,4\n")
    assert table.names == ["a", "a (3)", "column_3", "a (2)"]
    assert "'a (3)'" in table.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", r"data.csv, line 3 has 2 cells, but the table has 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n", r"line 3 has 3 cells.*must be in quotes"),
        ("a,b,c\n1,2,3,4\n5,6\n7,8,9\n1,2,3\n", r"line 2 has 4 cells"),
        ("a,b\n1,2,5\n3,4,5\n", r"line 2 has 3 cells"),
        ("1,2\n3,4,5\n6,7,8\n1,2,3\n", r"line 1 has 2 cells"),
        ('a,b\n1,"x\n2,y\n', r"line 2 opens a quotation mark"),
        ('a,b,c\n1,"x,3\n2,"y",4\n5,z,6\n', r"line 2 opens a quotation mark"),
        ('a;b\n"1,234";1\n"2,500";0\n', r"'1,234' \(.*line 2, column 'a'\).*--decimal"),
        ("a;b\n830;1\n1.250;0\n", r"'1.250' \(.*line 3, column 'a'\).*--decimal"),
        ("a;b\n1.5;2,5\n2.5;3,5\n", r"'1.5'.*decimal point, but '2,5'.*--decimal"),
        ("", "is empty"),
        ("a,b\n", "no data rows"),
        ('[{"a": 1}]', "looks like JSON"),
        ("<!DOCTYPE html>\n<p>Not found", "looks like HTML"),
        (b"a,b\n1,2\n4,\x81x\n", r"line 3 is not valid .*--encoding"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-5], "damaged or cut short"),
    ],
)
def test_a_fault_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(("decimal", "value"), [(".", 1234), (",", 1.234)])
def test_the_decimal_option_settles_an_ambiguous_number(tmp_path, decimal, value):
    assert read(tmp_path, "a;b\n1,234;1\n", decimal=decimal).column("a")[0] == value


def test_thousands_in_a_comma_file_are_read_with_a_note(tmp_path):
    table = read(tmp_path, 'a,b\n"1,234",1\n830,0\n')
    assert table.column("a").to_list() == [1234, 830]
    assert "thousands" in table.notes[0]


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match=r"absent.csv: the file does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="holds no Parquet files"):
        read_table(tmp_path)


def test_standard_input_may_be_compressed(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"a,b\n1,2\n"))))
    assert read_table("-").where(0) == "standard input, line 2"


def test_lines_are_counted_through_quoted_breaks_and_take(tmp_path):
    table = read(tmp_path, 'a,b\n1,"x\ny"\n\n2,z\n3,w\n')
    assert table.take([2, 1]).where(1).endswith("data.csv, line 5")


def test_batches_come_before_a_fault_deep_in_the_file(tmp_path, small_blocks):
    path = saved(tmp_path, gzip.compress(b"a,b\n" + b"1,2\n" * 200 + b"3\n"))
    batches = read_batches(path, batch_rows=5)
    assert len(next(batches)) == 5
    with pytest.raises(InputError, match=r"data.csv, line 202 has 1 cell"):
        list(batches)


def test_an_encoding_that_shows_only_late_is_still_found(tmp_path, small_blocks):
    table = read(tmp_path, ("a,b\n" + "x,2\n" * 50 + "Köln,3\n").encode("cp1252"))
    assert table.text("a")[-1] == "Köln"
    assert "1252" in table.notes[0]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "é"),
        ("cp1252", "Größe 5 € \u2013 São João"),
        *(("cp1252", words) for words in ("£12", "20°C", "çà", "µg", "½")),
        ("utf-8", "£12"),
        ("utf-16-be", "Müller"),
        ("utf-16", "東京と大阪は日本の大きな都市です"),
    ],
)
def test_the_encoding_is_recognised(tmp_path, encoding, words):
    assert read(tmp_path, f"a,b\n{words},1\n{words},2\n".encode(encoding)).text("a")[0] == words


def test_a_late_value_in_a_dropped_column_is_not_lost(tmp_path, small_blocks):
    with pytest.raises(InputError, match=r"line 52 has 'x' in column 3"):
        read(tmp_path, "a,b,\n" + "1,2,\n" * 50 + "1,2,x\n")


@settings(max_examples=60)
@example([["\n", ""]], "\t", csv.QUOTE_MINIMAL, "\n", 16)
@example([["abababab", "ababab\nababababababababab"]], "\t", csv.QUOTE_MINIMAL, "\n", 16)
@given(
    st.lists(st.lists(st.text('ab1 ,;"\né', max_size=6), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([16, 2**20]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, cells, separator, quoting, end, block):
    rows = [[f"r{i}", *row] for i, row in enumerate(cells)]
    text = as_csv(
        [["k", "x", "y"], *rows], delimiter=separator, quoting=quoting, lineterminator=end
    )
    options = ReadOptions(separator=separator, header=True, decimal=".", skip_rows=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block)
        table = concatenate(list(read_batches(saved(tmp_path, text), options)))
    assert table.frame.rows() == [tuple(cell.strip() or None for cell in row) for row in rows]
