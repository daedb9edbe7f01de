import csv
import errno
import gc
import io
import os
from contextlib import contextmanager
from datetime import date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pytest

from riskbound._runtime.errors import DataWarning, InputError
from riskbound._tables.write import holds_predictions, write_table


def test_formulas_become_text_and_numbers_do_not(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]
    harmless = ["-1", "+1", "-1.5e3", "-", "+", "a=b", "<script>", 'say "a, b"\nagain']
    cells = formulas + harmless
    batch = pl.DataFrame({"=name": cells, "n": [-1] * len(cells)})
    with pytest.warns(DataWarning, match=r"6 cell.* of '=name' .*\.parquet.*\.xlsx"):
        assert write_table([batch[:3], batch[3:]], tmp_path / "out.csv") == len(cells)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["'=name", "n"]
    assert rows == [[f"'{cell}" if cell in formulas else cell, "-1"] for cell in cells]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.xlsx"])
def test_a_failure_leaves_the_existing_file(tmp_path, name):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise ValueError("a bad row")

    path = tmp_path / name
    path.write_text("precious")
    with pytest.raises(ValueError, match="a bad row"):
        write_table(batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_without_a_path_rows_go_to_standard_output(capsys):
    write_table([pl.DataFrame({"a": ["é"], "b": [0.1]})])
    assert capsys.readouterr().out == "a,b\né,0.1\n"


def test_only_a_terminal_gets_control_characters_spelt_out(monkeypatch):
    for terminal, expected in [(True, b"a\nb\\x1b[2J\n"), (False, b"a\nb\x1b[2J\n")]:
        sink = type("Sink", (io.BytesIO,), {"isatty": lambda self, answer=terminal: answer})()
        monkeypatch.setattr("sys.stdout", io.TextIOWrapper(sink))
        write_table([pl.DataFrame({"a": ["b\x1b[2J"]})])
        assert sink.getvalue() == expected


TEXTS = [
    "=1+1",
    "{=A1}",
    "-A1",
    "007",
    " a\n b ",
    "'x",
    "https://a.example",
    "<r><t>&</t></r>",
    None,
]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.PARQUET", pl.read_parquet),
        ("out.xlsx", lambda path: pl.read_excel(path, infer_schema_length=None)),
    ],
)
def test_parquet_and_excel_keep_text_exactly(tmp_path, name, read):
    table = pl.DataFrame({"=id": TEXTS, "prediction": [0.25] * len(TEXTS)})
    assert write_table([table[:4], table[4:]], tmp_path / name) == len(TEXTS)
    assert read(tmp_path / name).equals(table)
    assert holds_predictions(tmp_path / name)


def test_excel_gets_as_text_what_its_own_types_would_change(tmp_path):
    noon = datetime(2024, 2, 29, 12)
    columns = {
        "small": [7],
        "large": [2**60 + 1],
        "day": [noon],
        "old": [date(1850, 1, 2)],
        "flag": [True],
        "formula": ["=1+1"],
    }
    write_table([pl.DataFrame(columns)], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in cells] == [7, str(2**60 + 1), noon, "1850-01-02", True, "=1+1"]
    assert "".join(cell.data_type for cell in cells) == "nsdsbs"


@pytest.mark.parametrize(
    ("column", "message"),
    [(pl.zeros(2**20, eager=True), "1,048,575 rows"), (["x" * 2**15], "32,767 characters")],
)
def test_what_excel_cannot_hold_is_refused_and_not_cut(tmp_path, column, message):
    with pytest.raises(InputError, match=message):
        write_table([pl.DataFrame({"a": column})], tmp_path / "out.xlsx")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "separator"),
    [("a.tsv", "\t"), ("a.csv.gz", ","), ("a.tsv.xz", "\t"), ("a.bz2", ","), ("a.2024", ",")],
)
def test_the_name_gives_the_separator_and_the_compression(tmp_path, name, separator):
    table = pl.DataFrame({"two\nlines, id": ["a,b\tc"], "prediction": [1.5]})
    write_table([table], tmp_path / name)
    assert pd.read_csv(tmp_path / name, sep=separator).to_dict("list") == table.to_dict(
        as_series=False
    )
    assert holds_predictions(tmp_path / name)


@pytest.mark.parametrize("name", ["a.json", "a.xls", "a.csv.zip", "a.parquet.gz", "a.json.gz"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"\.parquet or \.xlsx"):
        write_table([pl.DataFrame({"a": [1]})], tmp_path / name)


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx"])
def test_a_failed_write_is_reported_with_the_name_of_the_output(tmp_path, name):
    with full_disk(), pytest.raises(OSError, match=os.strerror(errno.EFBIG)) as failure:
        write_table([pl.DataFrame({"a": range(10_000)})], tmp_path / name)
    assert failure.value.filename == str(tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("column", [["x" * 2**15], range(10_000)], ids=["refused", "disk full"])
def test_a_workbook_that_fails_midway_leaves_no_file_open(tmp_path, recwarn, column):
    gc.collect()
    recwarn.clear()
    with full_disk(), pytest.raises((InputError, OSError)):
        write_table([pl.DataFrame({"a": column})], tmp_path / "out.xlsx")
    gc.collect()
    assert [str(w.message) for w in recwarn if w.category is ResourceWarning] == []
