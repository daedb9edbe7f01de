"""Writing predictions as a workbook in which every text is a text cell, never a formula."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.scratch import scratch_folder

_SHEET = "predictions"
# Excel's limits. One of its rows is the header, and it keeps 15 digits of a number.
_MOST_ROWS = 2**20 - 1
_MOST_COLUMNS = 2**14
_MOST_CHARACTERS = 2**15 - 1
_LEAST_INEXACT = 1e15
_FIRST_YEAR = 1901
_REMEDY = "End --out in .parquet or .csv."


def write_excel(batches: Iterable[pl.DataFrame], path: Path) -> int:
    """Write one sheet, and return its number of rows. A table that does not fit is refused."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    table, packed = _gather(batches), io.BytesIO()
    with scratch_folder() as folder, ExitStack() as stack:
        book = Workbook(
            packed, {"constant_memory": True, "tmpdir": folder, "nan_inf_to_errors": True}
        )
        sheet = book.add_worksheet(_SHEET)
        # Only packing the book closes its file of rows, which is too slow to do after a failure.
        stack.callback(sheet.row_data_fh.close)
        sheet.freeze_panes(1, 0)
        table = pl.DataFrame([_storable(series) for series in table])
        writers = [_cell_writer(book, sheet, dtype) for dtype in table.dtypes]
        for column, name in enumerate(table.columns):
            _write_string(sheet, 0, column, name)
        for row, values in enumerate(table.iter_rows(), start=1):
            for column, value in enumerate(values):
                if value is not None:
                    writers[column](row, column, value)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    path.write_bytes(packed.getbuffer())
    return table.height


def is_our_workbook(path: Path) -> bool:
    """Whether a workbook has the sheet that `write_excel` makes, and no other."""
    with zipfile.ZipFile(path) as book, book.open("xl/workbook.xml") as index:
        return re.findall(rb'<sheet [^>]*?name="([^"]*)"', index.read(2**20)) == [_SHEET.encode()]


def _gather(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """All the rows, before any is written, as writing is by far the slower part."""
    kept, rows = [], 0
    for batch in batches:
        kept.append(batch)
        rows += batch.height
        if rows > _MOST_ROWS or batch.width > _MOST_COLUMNS:
            raise InputError(
                f"An Excel sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns "
                f"of predictions. {_REMEDY}"
            )
    return pl.concat(kept or [pl.DataFrame()], how="vertical_relaxed")


def _storable(series: pl.Series) -> pl.Series:
    """The column as it is if Excel has a type that holds it exactly, and otherwise as text."""
    dtype = series.dtype
    if dtype.is_float():
        return series.fill_nan(None)
    if dtype.is_integer():
        exact = (series.cast(pl.Float64).abs() < _LEAST_INEXACT).all()
    elif dtype == pl.Date or (isinstance(dtype, pl.Datetime) and dtype.time_zone is None):
        exact = (series.dt.year() >= _FIRST_YEAR).all()
    else:
        exact = dtype == pl.Boolean
    if exact:
        return series
    return series.dt.to_string() if dtype.is_temporal() else series.cast(pl.String)


def _cell_writer(book: Any, sheet: Any, dtype: pl.DataType) -> Callable[[int, int, Any], object]:
    if dtype == pl.String:
        return partial(_write_string, sheet)
    if dtype.is_temporal():
        shown = "yyyy-mm-dd" if dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
        return partial(sheet.write_datetime, cell_format=book.add_format({"num_format": shown}))
    return sheet.write_boolean if dtype == pl.Boolean else sheet.write_number


def _write_string(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _MOST_CHARACTERS:
        raise InputError(
            f"An Excel cell holds at most {_MOST_CHARACTERS:,} characters, and one in column "
            f"{column + 1} has {len(text):,}. {_REMEDY}"
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, but it escapes the pieces of rich text.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
