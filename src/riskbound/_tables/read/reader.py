"""Reading any supported source, whole or in batches."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.layout import Layout
from riskbound._tables.limits import check_room
from riskbound._tables.read import archives, excel, parquet
from riskbound._tables.read.align import Aligner
from riskbound._tables.read.arff import looks_like_arff, read_arff
from riskbound._tables.read.dates import clear_orders
from riskbound._tables.read.decimals import settle_decimal
from riskbound._tables.read.delimited import read_delimited
from riskbound._tables.read.frames import from_memory
from riskbound._tables.read.libsvm import libsvm_tables, looks_like_libsvm
from riskbound._tables.read.numbers import numbers
from riskbound._tables.read.options import DAY_FIRST, GUESS_EVERYTHING, ReadOptions
from riskbound._tables.read.streams import ByteSource, TextChunk, TextSource, open_source
from riskbound._tables.table import Table, concatenate

BATCH_ROWS = 65_536

_BYTES_A_CELL = 16
_OTHER_FORMATS = {
    "JSON": re.compile(rb'\s*(\[\s*[\[{]|\{\s*")'),
    "HTML or XML": re.compile(rb"\s*<(!doctype|html|\?xml)", re.IGNORECASE),
    "a PDF document": re.compile(rb"%PDF-"),
    "a Git LFS pointer": re.compile(rb"version https://git-lfs"),
}


def read_table(
    source: Any, options: ReadOptions = GUESS_EVERYTHING, *, like: Layout | None = None
) -> Table:
    """Read a path, "-", a frame, an array or a sparse matrix.

    `like` is the training data's layout. It settles what a small file cannot, and the columns
    come back under the training data's names.
    """
    if _is_path(source) and os.path.isfile(source):
        check_room(2 * os.path.getsize(source), os.fspath(source))
    batches, size = [], 0
    for batch in _batches(source, options, like, None):
        batches.append(batch)
        if _is_path(source):
            cells = len(batch) * (batch.frame.width + 1)
            size += _BYTES_A_CELL * (cells + (0 if batch.block is None else batch.block.nnz))
            # Splitting and encoding will need at least as much again as has been read.
            check_room(size, batch.source)
    return next(_settled(iter([concatenate(batches)]), options, like))


def read_batches(
    source: Any,
    options: ReadOptions = GUESS_EVERYTHING,
    *,
    like: Layout | None = None,
    batch_rows: int = BATCH_ROWS,
) -> Iterator[Table]:
    """Read as `read_table` does, in batches of 1 to `batch_rows` rows.

    Guesses are made on the first few megabytes. Each note comes once, with some batch.
    """
    told: set[str] = set()
    for table in _settled(_batches(source, options, like, batch_rows), options, like):
        for start in range(0, len(table), batch_rows):
            batch = (
                table.take(slice(start, start + batch_rows)) if len(table) > batch_rows else table
            )
            fresh = tuple(note for note in table.notes if note not in told)
            yield batch if fresh == batch.notes else replace(batch, notes=fresh)
            told.update(table.notes)


def _settled(tables: Iterator[Table], options: ReadOptions, like: Layout | None) -> Iterator[Table]:
    """Give every batch the first one's conventions, and the training data's columns."""
    align = None if like is None else Aligner(like)
    decimal, orders = options.decimal, None
    for table in tables:
        table = settle_decimal(table, decimal, like)
        decimal = table.decimal
        table = _without_codes(table)
        table = table if align is None else align(table)
        orders = clear_orders(table) if orders is None else orders
        day_first = DAY_FIRST.get(options.date_order or "", table.day_first)
        same = (day_first, orders) == (table.day_first, table.shown_orders)
        yield table if same else replace(table, day_first=day_first, shown_orders=orders)


@cache
def _first_reader() -> int:
    return os.getpid()


def _refuse_fork() -> None:
    """Polars' threads do not survive a fork, and it would wait for them for ever."""
    if _first_reader() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already read a table, and would hang. "
            'Start workers with multiprocessing.get_context("spawn"), or fork before the first '
            "call of fit or predict."
        )


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _batches(
    source: Any, options: ReadOptions, like: Layout | None, rows: int | None
) -> Iterator[Table]:
    """At least one batch, none of them empty, with the declared missing values made null."""
    _refuse_fork()
    if _is_path(source):
        name = os.fspath(source)
        tables = _read_path(name, options, like, rows)
    else:
        name = "the data"
        tables = iter([source if isinstance(source, Table) else from_memory(source)])
    missing = tuple(dict.fromkeys(options.missing + (like.missing if like else ())))
    empty = True
    for table in tables:
        if len(table):
            empty = False
            yield _without_words(table, missing) if missing else table
    if empty:
        skipped = f" after the {options.skip_rows:,} skipped" if options.skip_rows else ""
        name = "standard input" if name == "-" else name
        raise InputError(f"{name} is empty: it has no data rows{skipped}.")


def _read_path(
    path: str, options: ReadOptions, like: Layout | None, rows: int | None
) -> Iterator[Table]:
    if (files := parquet.parquet_files(path)) is not None:
        yield from parquet.read_parquet(files, path, rows)
        return
    with open_source(path) as source:
        kind = options.format or _binary_format(source.head)
        if options.sheet is not None and kind not in ("excel", "zip"):
            raise InputError(f"--sheet was given, but {source.name} is not an Excel workbook.")
        if kind == "parquet":
            on_disk = path != "-" and os.path.isfile(path) and not source.compressed
            yield from parquet.read_parquet(
                [path] if on_disk else source.whole(), source.name, rows
            )
        elif kind in ("zip", "excel", "npz"):
            data = source.whole()
            if (archives.archive_format(data, source.name) if kind == "zip" else kind) == "npz":
                yield archives.read_npz(data, source.name)
            else:
                yield from excel.read_excel(data, source.name, options, like)
        else:
            yield from _read_text(source, options, like)


def _binary_format(head: bytes) -> str | None:
    # Text can start with Parquet's letters, but not with the control byte that follows them.
    if head.startswith(parquet.MAGIC) and head[4:5] < b" " and head[4:5] not in b"\t\r\n":
        return "parquet"
    if head.startswith(archives.MAGIC):
        return "zip"
    return "excel" if head.startswith(excel.OLD_MAGIC) else None


def _read_text(source: ByteSource, options: ReadOptions, like: Layout | None) -> Iterator[Table]:
    text = TextSource(source, options.encoding, like.encoding if like else None)
    blocks = text.blocks(options.skip_rows or 0)
    if (first := next(blocks, None)) is None:
        return
    kind = options.format or (
        "csv" if options.separator else _text_format(first, source.name, like)
    )
    blocks = chain([first], blocks)
    if kind == "libsvm":
        tables = libsvm_tables(blocks, source.name)
    elif kind == "arff":
        tables = read_arff(blocks, source.name)
    else:
        tables = read_delimited(blocks, source.name, options, like)
    for table in tables:
        yield replace(table.noting(*text.notes), encoding=text.code_page)


def _text_format(first: TextChunk, name: str, like: Layout | None) -> str:
    if looks_like_arff(first):
        return "arff"
    if looks_like_libsvm(first) or name.lower().removesuffix(".gz").endswith((".libsvm", ".svm")):
        return "libsvm"
    for kind, start in _OTHER_FORMATS.items():
        if start.match(first.data):
            raise InputError(
                f"{name} looks like {kind}, which cannot be read as a table. Save it as CSV, "
                "or if it is CSV already, give --format csv."
            )
    # Rows whose features are all zero have only their labels.
    trained_on_libsvm = like is not None and like.first_index is not None
    bare = trained_on_libsvm and re.fullmatch(rb"(?:[-+.\d]*+ *+\n)*+", first.data)
    return "libsvm" if bare else "csv"


def _without_words(table: Table, missing: tuple[str, ...]) -> Table:
    """Null the cells that are spelled as the user declared missing ones are."""

    def declared(cells: pl.Series) -> Array | None:
        if cells.dtype.is_numeric():
            return None
        text = cells.cast(pl.String).str.strip_chars()
        return text.is_in(list(missing)).fill_null(False).to_numpy()

    return replace(_nulled(table, declared), missing=missing)


def _without_codes(table: Table) -> Table:
    """Null the numbers that the user declared missing: -999 also covers -999.0 and -999,0."""
    if not table.missing:
        return table
    codes = numbers(
        pl.Series(table.missing), table.decimal if "," in "".join(table.missing) else "."
    )

    def declared(cells: pl.Series) -> Array | None:
        comparable = cells.dtype != pl.Boolean and not cells.dtype.is_temporal()
        return np.isin(numbers(cells, table.decimal), codes) if comparable else None

    return table if np.isnan(codes).all() else _nulled(table, declared)


def _nulled(table: Table, choose: Callable[[pl.Series], Array | None]) -> Table:
    columns = {name: table.text(name) for name in table.names}
    for name, cells in columns.items():
        if (rows := choose(cells)) is not None and rows.any():
            columns[name] = cells.clear(len(cells)).zip_with(pl.Series(rows), cells)
    return replace(table, frame=pl.DataFrame(columns))
