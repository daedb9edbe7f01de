"""Damaged and oversized input gives a result or an InputError, and nothing else."""

import gzip
import io
import multiprocessing
import os
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from riskbound._runtime import memory
from riskbound._runtime.errors import InputError
from riskbound._runtime.serialise import from_record
from riskbound._tables import limits
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.target import ClassNames, infer_task, missing_rows, target_numbers
from riskbound._tables.read.reader import read_table
from riskbound._tables.read.streams import parsing
from tests.tables.samples import REGISTRIES, features, fit_encoder, read, saved, state_of
from tests.tables.test_resaved import CLEAN, SAVINGS


def npz():
    data = io.BytesIO()
    np.savez(data, X=np.arange(12.0).reshape(6, 2), y=np.arange(6) % 2)
    return data.getvalue()


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


FILES = {
    "csv": CLEAN.encode(),
    "tiny": b"a;b\n1,5;x\n2;y\n",
    "libsvm": b"+1 1:0.5 3:2\n-1 2:1e-1\n+1 1:4 2:7 # note\n",
    "npz": npz(),
} | {name: as_bytes(SAVINGS[name]()) for name in ("utf-16", "gzip", "excel", "parquet", "arff")}
PIECES = [b"", b",", b";", b"\t", b" ", b'"', b"'", b"\n", b"\r", b"\0", b"\xff", b":", b"9" * 30]
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1), st.sampled_from([0, 1, 1, 7, 10**6]), st.sampled_from(PIECES) | st.binary()
    ),
    min_size=1,
    max_size=4,
)


@cache
def trained(kind):
    with TemporaryDirectory() as folder:
        table = read(Path(folder), FILES[kind])
    return table, fit_encoder(table)


def damaged(data, edits):
    for share, length, piece in edits:
        start = int(share * len(data))
        data = data[:start] + piece + data[start + length :]
    return data


@pytest.mark.parametrize("kind", FILES)
@given(edits=EDITS)
def test_a_damaged_file_gives_finite_features_or_a_clear_error(tmp_path, kind, edits):
    clean, encoder = trained(kind)
    path = saved(tmp_path, damaged(FILES[kind], edits))
    with suppress(InputError):
        table = read_table(path)
        target = table.column(table.default_target)
        if infer_task(target) == "regression":
            target_numbers(table.take(~missing_rows(target)), table.default_target)
        else:
            codes = ClassNames.fit(target).encode(target).codes
            assert (codes[~missing_rows(target)] >= 0).all()
        assert np.isfinite(features(table)).all()
    with suppress(InputError):
        table = read_table(path, like=clean.layout(clean.default_target))
        X = features(table, encoder)
        assert len(X) == len(table)
        assert np.isfinite(X).all()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists
)


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_state_gives_an_encoder_or_a_clear_error(data):
    table, encoder = trained("csv")
    state, arrays = state_of(encoder)
    record = data.draw(st.sampled_from([state, *state["parts"], arrays]))
    field = data.draw(st.sampled_from(sorted(record)))
    if record is arrays:
        arrays[field] = data.draw(st.sampled_from([np.zeros(0), np.full(2, np.nan), np.eye(2)]))
    else:
        record[field] = data.draw(JSON)
    try:
        encoder = from_record(Encoder, state, arrays, REGISTRIES)
    except (ValueError, TypeError, LookupError):  # The loader calls these files damaged.
        return
    with suppress(InputError):
        assert features(table, encoder).shape[1] == len(encoder.feature_names)
        assert encoder.describe()


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match="100,001 columns; the limit is 100,000"):
        read(tmp_path, "1," * limits.MAX_COLUMNS + "1\n")


@pytest.mark.parametrize("row", ["1,{}", '1,"{}"', '1, "{}"'])
def test_too_long_a_cell_is_refused(tmp_path, row):
    with pytest.raises(InputError, match="line 3 has a cell beyond the limit"):
        read(tmp_path, "a,b\n1,2\n" + row.format("x" * (limits.MAX_CELL_CHARACTERS + 1)))


def test_an_endless_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 1 is longer than the limit"):
        read(tmp_path, b"x" * (limits.MAX_LINE_BYTES + 2**23))


def test_a_gzip_bomb_is_refused(tmp_path):
    member = gzip.compress(b"1,2\n" * 2**20)
    with pytest.raises(InputError, match="expands to more than 300 times"):
        read(tmp_path, member * 1000)


def test_a_zip_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2 * limits.ALWAYS_EXPANDED_BYTES))
    with pytest.raises(InputError, match="expands to more than 300 times"):
        read_table(tmp_path / "book.xlsx")


def test_a_sheet_with_a_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD100000", 1)
    with pytest.raises(InputError, match="100,000 rows by 16,384 columns"):
        read_table(tmp_path / "book.xlsx")


def test_a_table_too_large_for_memory_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**26)
    pl.select(x=pl.zeros(2**22, pl.Int8)).write_parquet(tmp_path / "data.parquet")
    with pytest.raises(InputError, match=r"needs about .* Use --stream"):
        read_table(tmp_path / "data.parquet")


def test_a_stray_cell_within_the_cell_limit_is_refused_too(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("J600000", 1)
    with pytest.raises(InputError, match="Delete stray cells"):
        read_table(tmp_path / "book.xlsx")


def test_a_parquet_file_of_equal_rows_is_refused(tmp_path):
    pl.select(x=pl.zeros(2**23, pl.Int8)).write_parquet(tmp_path / "data.parquet")
    with pytest.raises(InputError, match="nearly all are equal"):
        read_table(tmp_path / "data.parquet")


def test_a_forked_child_is_told_to_spawn():
    read_table({"x": [1]})
    with multiprocessing.get_context("fork").Pool(1) as pool:
        job = pool.apply_async(read_table, [{"x": [1]}])
        with pytest.raises(RuntimeError, match="spawn"):
            job.get(20)


def test_what_a_failing_library_prints_is_not_shown(capfd):
    def parse(fails):
        with parsing("data", "Parquet"):
            os.write(2, b"panicked" if fails else b"progress")
            if fails:
                raise OSError("bad page")

    parse(False)
    with pytest.raises(InputError, match="data cannot be read as Parquet: bad page"):
        parse(True)
    assert capfd.readouterr().err == "progress"


def test_parquet_batches_that_end_early_are_refused(tmp_path, monkeypatch):
    pl.DataFrame({"x": range(9)}).write_parquet(tmp_path / "data.parquet")
    monkeypatch.setattr(pl.LazyFrame, "collect_batches", lambda scan, **_: [scan.collect()[:4]])
    with pytest.raises(InputError, match="damaged, as 4 of its 9 rows"):
        read_table(tmp_path / "data.parquet")
