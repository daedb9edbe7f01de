"""Excel workbooks. A sheet becomes a grid of text, and is then tidied as a CSV file is."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any

import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._tables import archives
from riskbound._tables.cells import quoted
from riskbound._tables.grid import tidy, trimmed
from riskbound._tables.heading import SAMPLE_ROWS, Record, find_heading
from riskbound._tables.layout import Layout
from riskbound._tables.limits import MAX_SHEET_CELLS, check_room
from riskbound._tables.options import ReadOptions
from riskbound._tables.streams import BLOCK_BYTES, parsing
from riskbound._tables.table import Origin, Table, row_numbers

OLD_MAGIC = b"\xd0\xcf\x11\xe0"

# The parser holds a sheet as a full rectangle, at 32 bytes a cell, before we copy it twice.
_BYTES_A_CELL = 64
_CELL_ADDRESS = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
# A zero at the end keeps the number 1.234 from being read as thousands beside the text "1,5".
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"
_LONGEST_TAG = 1024


def read_excel(
    data: bytes, source: str, options: ReadOptions, like: Layout | None
) -> Iterator[Table]:
    """The chosen sheet, or else the first that has cells."""
    import fastexcel

    with parsing(source, "an Excel workbook"):
        if data.startswith(archives.MAGIC):
            _check_extent(archives.open_archive(data, source), source)
        book = fastexcel.read_excel(data)
        sheet, notes = _choose_sheet(book, options.sheet, source)
        grid = _grid(book, sheet)
    origin = Origin(f"{source}, sheet {quoted(sheet)}", "row")
    table = Table(grid, row_numbers(grid.height), origin).take(slice(options.skip_rows, None))
    if not (rows := _first_records(table)):
        return
    heading = find_heading(rows, options, like)
    body = table.take(table.places >= heading.data_line)
    yield from tidy(iter([body.noting(*notes)]), heading, like)


def _check_extent(archive: zipfile.ZipFile, source: str) -> None:
    """Two cells in opposite corners make a tiny file that would fill any memory."""
    for member in archive.namelist():
        if not member.lower().endswith((".xml", ".bin")) or "sheet" not in member.lower():
            continue
        height = width = 0
        with archive.open(member) as stream:
            tail = b""
            while chunk := stream.read(BLOCK_BYTES):
                addresses = _CELL_ADDRESS.findall(tail + chunk)
                tail = chunk[-_LONGEST_TAG:]
                for letters in {letters for letters, _ in addresses}:
                    width = max(width, _column_number(letters))
                height = max([height, *map(int, {digits for _, digits in addresses})])
        if height * width > MAX_SHEET_CELLS:
            raise InputError(
                f"{source} has a sheet of {height:,} rows by {width:,} columns; the limit is "
                f"{MAX_SHEET_CELLS:,} cells. Delete stray cells far from the table."
            )
        check_room(height * width * _BYTES_A_CELL, source)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))


def _choose_sheet(book: Any, wanted: str | int | None, source: str) -> tuple[str, list[str]]:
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
    sheets = [book.load_sheet(name, header_row=None, n_rows=1) for name in names]
    used = [sheet for sheet in sheets if sheet.total_height > 0] or sheets[:1]
    # A sheet of notes, one column wide or hidden, often comes before the data.
    chosen = min(used, key=lambda sheet: (sheet.visible != "visible", sheet.width < 2))
    others = [quoted(sheet.name) for sheet in used if sheet is not chosen]
    note = f"Read the sheet {quoted(chosen.name)}, not {listing(others)} (--sheet overrides this)."
    return chosen.name, [note] if others else []


def _load(book: Any, sheet: str, kind: str) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind))


def _grid(book: Any, sheet: str) -> pl.DataFrame:
    """Every cell as text. The library rounds numbers that it writes, so we write them."""
    columns = []
    for text, values in zip(_load(book, sheet, "string"), _load(book, sheet, "float"), strict=True):
        rounded = text.cast(pl.Float64, strict=False)
        exact = values.cast(pl.String).str.strip_suffix(".0")
        cells = exact.zip_with((rounded != values).fill_null(False), text).alias(text.name)
        columns.append(cells.str.replace(_LIKE_THOUSANDS, "${0}0"))
    return trimmed(pl.DataFrame(columns))


def _first_records(table: Table) -> list[Record]:
    rows = []
    for line, cells in zip(table.places.tolist(), table.frame.iter_rows(), strict=False):
        if any(cells):
            rows.append(Record([cell or "" for cell in cells], line, line))
        if len(rows) == SAMPLE_ROWS:
            break
    return rows
