"""Parquet: one file, a folder (with Hive partitions) or a glob."""

import glob
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from riskbound._runtime.errors import InputError, listing
from riskbound._tables.limits import check_columns, check_density, check_room
from riskbound._tables.read.frames import from_frame
from riskbound._tables.read.streams import parsing
from riskbound._tables.table import PLACES_A_FILE, Origin, Table
from riskbound._tables.wording import quoted

MAGIC = b"PAR1"
# Wide files get shorter batches, so that one holds about 64 MB of numbers at most.
_BATCH_CELLS = 2**23
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")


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
        partitions = _partitions(file, source)
        with parsing(file, "Parquet"):
            # An absolute path is never taken for the address of a remote store.
            data = io.BytesIO(files) if isinstance(files, bytes) else Path(file).absolute()
            scan = pl.scan_parquet(data, glob=False, hive_partitioning=False)
            stored, index = scan.collect_schema().names(), _index_names(data)
            check_columns(width := len(stored), file)
            height = scan.select(pl.len()).collect().item()
            size = len(files) if isinstance(files, bytes) else os.path.getsize(file)
            check_density(height, width, size, file)
            if batch_rows is None:
                check_room(16 * height * (width + 1), file)
            rows = min(batch_rows or _BATCH_CELLS, _BATCH_CELLS // max(1, width))
            batches = _all_rows(scan.collect_batches(chunk_size=rows), height)
            if batch_rows is None or height * width <= _BATCH_CELLS:
                # Polars reads ahead, so it could otherwise panic outside this block.
                batches = iter(list(batches))
        # Partitions and the index come first, so that the default target is the frame's last.
        every = dict.fromkeys([*partitions, *(name for name in index if name in stored), *stored])
        columns = [name for name in every if not _UNNAMED_INDEX.fullmatch(name)]
        first_row = position * PLACES_A_FILE + 1
        while True:
            with parsing(file, "Parquet"):
                if (frame := next(batches, None)) is None:
                    break
                cells = {
                    name: pl.repeat(text, len(frame), dtype=pl.String, eager=True)
                    for name, text in partitions.items()
                } | frame.to_dict()
                table = from_frame(pl.DataFrame({n: cells[n] for n in columns}), origin, first_row)
            names = names or table.names
            yield _in_order(replace(table, index=frozenset(index)), names, file)
            first_row += len(table)


def _all_rows(batches: Iterable[pl.DataFrame], height: int) -> Iterator[pl.DataFrame]:
    """The batches, checked against the file's row count: when Polars panics, they just end."""
    count = 0
    for batch in batches:
        count += len(batch)
        yield batch
    if count != height:
        raise ValueError(f"it is damaged, as {count:,} of its {height:,} rows can be read.")


def _partitions(file: str, source: str) -> dict[str, str | None]:
    """The name=value folders of a file, below the folder or the first wildcard of `source`."""
    root = Path(source).parts
    if not Path(source).exists():
        root = tuple(takewhile(lambda part: not any(mark in part for mark in "*?["), root))
    pairs = (part.split("=", 1) for part in Path(file).parts[len(root) : -1] if "=" in part[1:])
    return {unquote(name): None if text in _NO_VALUE else unquote(text) for name, text in pairs}


def _index_names(data: io.BytesIO | Path) -> list[str]:
    """The columns in which pandas or Dask saved a frame's index."""
    metadata = json.loads(pl.read_parquet_metadata(data).get("pandas", "{}"))
    return [name for name in metadata.get("index_columns", ()) if isinstance(name, str)]


def _in_order(table: Table, names: list[str], file: str) -> Table:
    if table.names == names:
        return table
    if different := sorted(set(names) ^ set(table.names)):
        raise InputError(
            f"{file} has other columns than the rows before it: {listing(map(quoted, different))}."
        )
    return replace(table, frame=table.frame[names])
