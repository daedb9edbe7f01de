"""Parquet: one file, a folder (with Hive partitions) or a glob."""

import glob
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._tables.cells import quoted
from riskbound._tables.frames import from_frame
from riskbound._tables.limits import check_columns, check_room
from riskbound._tables.streams import parsing
from riskbound._tables.table import PLACES_A_FILE, Origin, Table

MAGIC = b"PAR1"
# Wide files get shorter batches, so that one holds about 64 MB of numbers at most.
_BATCH_CELLS = 2**23


def parquet_files(path: str) -> list[str] | None:
    """The files of a folder or a glob, or None if `path` is neither."""
    if Path(path).is_dir():
        # Spark and Dask leave _SUCCESS, _metadata and .crc files beside the data.
        found = [
            str(file)
            for file in Path(path).rglob("*")
            if not any(part[0] in "._" for part in file.relative_to(path).parts)
        ]
    elif not Path(path).exists() and any(mark in path for mark in "*?["):
        found = glob.glob(path, recursive=True)
        if not found:
            raise InputError(f"Cannot read {path}: the file does not exist, and none matches it.")
    else:
        return None
    files = sorted(file for file in found if Path(file).is_file() and _is_parquet(file))
    if not files:
        raise InputError(
            f"{path} is a folder or a pattern, but holds no Parquet files. "
            "For other formats, name one file."
        )
    return files


def _is_parquet(file: str) -> bool:
    with open(file, "rb") as stream:
        return file.lower().endswith((".parquet", ".pq")) or stream.read(len(MAGIC)) == MAGIC


def read_parquet(
    files: Sequence[str] | bytes, source: str, batch_rows: int | None
) -> Iterator[Table]:
    """Batches from files, or from one file's bytes. Without `batch_rows` all will be kept."""
    origin = Origin(source, "row", () if isinstance(files, bytes) else tuple(files))
    names: list[str] | None = None
    for position, file in enumerate(origin.files or [source]):
        with parsing(file, "Parquet"):
            # An absolute path is never taken for the address of a remote store.
            data = io.BytesIO(files) if isinstance(files, bytes) else Path(file).absolute()
            scan = pl.scan_parquet(data, glob=False, hive_partitioning=file != source)
            # Partitions come first, so that the file's last column is still the default target.
            columns = sorted(scan.collect_schema().names(), key=lambda name: f"{name}=" not in file)
            check_columns(len(columns), file)
            if batch_rows is None:
                check_room(16 * scan.select(pl.len()).collect().item() * (len(columns) + 1), file)
            rows = min(batch_rows or _BATCH_CELLS, _BATCH_CELLS // max(1, len(columns)))
            batches = iter(scan.collect_batches(chunk_size=rows))
        first_row = position * PLACES_A_FILE + 1
        while True:
            with parsing(file, "Parquet"):
                frame = next(batches, None)
                table = None if frame is None else from_frame(frame[columns], origin, first_row)
            if table is None:
                break
            names = names or table.names
            yield _in_order(table, names, file)
            first_row += len(table)


def _in_order(table: Table, names: list[str], file: str) -> Table:
    if table.names == names:
        return table
    if different := sorted(set(names) ^ set(table.names)):
        raise InputError(
            f"{file} has other columns than the rows before it: {listing(map(quoted, different))}."
        )
    return replace(table, frame=table.frame[names])
