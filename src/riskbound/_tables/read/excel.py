"""Excel workbooks. A sheet becomes a grid of text, and is then tidied as a CSV file is."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any

import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._tables.layout import Layout
from riskbound._tables.limits import (
    ALWAYS_READ_CELLS,
    LEAST_FILLED_SHARE,
    MAX_SHEET_CELLS,
    check_room,
)
from riskbound._tables.read import archives
from riskbound._tables.read.cleaning import clean_batches, trimmed
from riskbound._tables.read.header import SAMPLE_ROWS, RawRow, find_header, known_header
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.streams import BLOCK_BYTES, parsing
from riskbound._tables.table import Origin, Table, row_numbers
from riskbound._tables.wording import quoted

OLD_MAGIC = b"\xd0\xcf\x11\xe0"

# The parser holds a sheet as a full rectangle, at 32 bytes a cell, before we copy it twice.
_BYTES_A_CELL = 64
_CELL_ADDRESS = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
# A zero at the end keeps the number 1.234 from being read as thousands beside the text "1,5".
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"
_LONGEST_TAG = 1024
# A sheet describes the data if it has a fraction of another's rows, and no numbers or few rows.
_DESCRIPTION_SHARE = 0.25
_DESCRIPTION_ROWS = 20
# The library writes a time of day or a duration as a date just after the workbook's epoch.
_TIMESTAMP = r"^\d{4}-\d\d-\d\d \d\d:"
_NEAR_EPOCH = r"^(189\d|190\d)-\d\d-\d\d \d\d:"
_LONGEST_DURATION = 1_000 * 86_400


def read_excel(
    data: bytes, source: str, options: ReadOptions, like: Layout | None
) -> Iterator[Table]:
    """The chosen sheet, or else the first that looks like the table."""
    import fastexcel

    with parsing(source, "an Excel workbook"):
        if data.startswith(archives.MAGIC):
            _check_extent(archives.open_archive(data, source), source)
        book = fastexcel.read_excel(data)
        sheet, notes = _choose_sheet(book, options.sheet, source, like)
        grid = _grid(book, sheet, "," in (options.decimal, like and like.decimal))
    origin = Origin(f"{source}, sheet {quoted(sheet)}", "row")
    table = Table(grid, row_numbers(grid.height), origin).take(slice(options.skip_rows, None))
    if not (rows := _first_records(table)):
        return
    header = find_header(rows, options, like)
    body = table.take(table.places >= header.data_line)
    yield from clean_batches(iter([body.noting(*notes)]), header, like)


def _check_extent(archive: zipfile.ZipFile, source: str) -> None:
    """Two cells in opposite corners make a tiny file that would fill any memory."""
    for member in archive.namelist():
        if not member.lower().endswith((".xml", ".bin")) or "sheet" not in member.lower():
            continue
        height = width = filled = 0
        with archive.open(member) as stream:
            tail = b""
            while chunk := stream.read(BLOCK_BYTES):
                addresses = _CELL_ADDRESS.findall(tail + chunk)
                filled += len(addresses)
                tail = chunk[-_LONGEST_TAG:]
                for letters in {letters for letters, _ in addresses}:
                    width = max(width, _column_number(letters))
                height = max([height, *map(int, {digits for _, digits in addresses})])
        if height * width > min(
            MAX_SHEET_CELLS, max(ALWAYS_READ_CELLS, filled / LEAST_FILLED_SHARE)
        ):
            raise InputError(
                f"{source} has a sheet of {height:,} rows by {width:,} columns, with {filled:,} "
                f"cells in use; the limit is {MAX_SHEET_CELLS:,} cells, of which "
                f"{LEAST_FILLED_SHARE:.0%} must be in use. Delete stray cells far from the table."
            )
        check_room(height * width * _BYTES_A_CELL, source)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))


def _choose_sheet(
    book: Any, wanted: str | int | None, source: str, like: Layout | None
) -> tuple[str, list[str]]:
    names: list[str] = book.sheet_names
    if wanted is not None:
        text = str(wanted).strip()
        alike = [name for name in names if name.strip().casefold() == text.casefold()]
        if alike or (text.isdecimal() and 1 <= int(text) <= len(names)):
            return alike[0] if alike else names[int(text) - 1], []
        raise InputError(
            f"--sheet: {source} has no sheet {quoted(text)}. "
            f"Its sheets are {listing(map(quoted, names))}."
        )
    if len(names) == 1:
        return names[0], []
    options = {"header_row": None, "n_rows": SAMPLE_ROWS, "dtypes": "string"}
    sheets = [book.load_sheet(name, **options) for name in names]
    used = [sheet for sheet in sheets if sheet.total_height > 0] or sheets[:1]
    tallest = max(sheet.total_height for sheet in used)
    chosen = min(used, key=lambda sheet: _objections(sheet, tallest, like))
    others = [quoted(sheet.name) for sheet in used if sheet is not chosen]
    note = f"Read the sheet {quoted(chosen.name)}, not {listing(others)} (--sheet overrides this)."
    return chosen.name, [note] if others else []


def _objections(sheet: Any, tallest: int, like: Layout | None) -> tuple[bool, ...]:
    """The reasons against reading a sheet, gravest first."""
    head = pl.DataFrame(sheet)
    rows = _first_records(Table(trimmed(head), row_numbers(head.height), Origin("")))
    if like is not None and known_header(rows, like) is not None:
        return False, sheet.visible != "visible"
    wordy = all(series.cast(pl.Float64, strict=False).count() == 0 for series in head)
    short = sheet.total_height < _DESCRIPTION_SHARE * tallest
    describes = short and (wordy or sheet.total_height < _DESCRIPTION_ROWS)
    return True, sheet.visible != "visible", sheet.width < 2, describes


def _load(book: Any, sheet: str, kind: str) -> list[pl.Series]:
    cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)
    return pl.DataFrame(cells).get_columns()


def _grid(book: Any, sheet: str, decimal_commas: bool) -> pl.DataFrame:
    """Every cell as text. The library rounds numbers that it writes, so we write them."""
    texts = _load(book, sheet, "string")
    if any(text.str.contains(_NEAR_EPOCH).any() for text in texts):
        texts = list(map(_with_clocks, texts, _load(book, sheet, "duration")))
    decimal_commas |= any(text.str.contains(r"\d,\d").any() for text in texts)
    columns = []
    for text, values in zip(texts, _load(book, sheet, "float"), strict=True):
        rounded = text.cast(pl.Float64, strict=False)
        exact = values.cast(pl.String).str.strip_suffix(".0")
        cells = exact.zip_with((rounded != values).fill_null(False), text).alias(text.name)
        columns.append(cells.str.replace(_LIKE_THOUSANDS, "${0}0") if decimal_commas else cells)
    return trimmed(pl.DataFrame(columns))


def _with_clocks(text: pl.Series, durations: pl.Series) -> pl.Series:
    """A column in which no date is far from the epoch, with those dates written as h:mm:ss."""
    rows = text.str.contains(_TIMESTAMP).fill_null(False).arg_true()
    lengths = durations.gather(rows).dt.total_milliseconds()
    if len(rows) == 0 or lengths.has_nulls() or (lengths.abs() > 1000 * _LONGEST_DURATION).any():
        return text
    clocks = [
        f"{'-' * (ms < 0)}{abs(ms) // 3_600_000}:{abs(ms) // 60_000 % 60:02}:"
        f"{abs(ms) % 60_000 / 1000:06.3f}".removesuffix(".000")
        for ms in lengths
    ]
    return text.clone().scatter(rows, clocks)


def _first_records(table: Table) -> list[RawRow]:
    rows = []
    for line, cells in zip(table.places.tolist(), table.frame.iter_rows(), strict=False):
        if any(cells):
            rows.append(RawRow([cell or "" for cell in cells], line, line))
        if len(rows) == SAMPLE_ROWS:
            break
    return rows
