"""Writing a table in the format that its name gives, so that users' text stays text."""

import bz2
import gzip
import lzma
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from riskbound._runtime.errors import InputError, escape_controls, listing, warn
from riskbound._runtime.files import PathLike, atomic_write, is_format_suffix, naming_errors
from riskbound._runtime.scratch import scratch_folder
from riskbound._tables.write_excel import is_our_workbook, write_excel

_FORMULA = r"^(\s*[=+@\uFF1D\uFF0B\uFF0D\uFF20-]|[\t\r])"
# Numbers, and a sign on its own, which a spreadsheet does not evaluate.
_HARMLESS = r"^[+-]([\d.,]*\d[.,]?([eE][+-]?\d+)?%?)?$"

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "excel",
}
_COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_HEADER_BYTES = 2**20


def output_format(path: PathLike | None) -> str:
    """csv, tsv, parquet or excel. A name that promises no format gets CSV."""
    name = Path(path or "")
    compressed = name.suffix.lower() in _COMPRESSORS
    suffix = (name.with_suffix("") if compressed else name).suffix.lower()
    format = _FORMATS.get(suffix, None if is_format_suffix(suffix) else "csv")
    if format is None or (compressed and format not in ("csv", "tsv")):
        raise InputError(
            f"Cannot write {path} in the format of its name. End it in .csv, .tsv, .parquet or "
            ".xlsx; the first two may be followed by .gz, .bz2 or .xz."
        )
    return format


def write_table(batches: Iterable[pl.DataFrame], path: PathLike | None = None) -> int:
    """Write to `path`, or CSV to standard output, and return the number of rows.

    An existing file is replaced only once the last batch has been written.
    """
    format = output_format(path)
    if path is None or format in ("csv", "tsv"):
        return _write_text(batches, path, "\t" if format == "tsv" else ",")
    with atomic_write(path) as scratch:
        return (write_excel if format == "excel" else _write_parquet)(batches, scratch)


def holds_predictions(path: Path) -> bool:
    """Whether an existing file is an earlier output of `predict`, and not the user's data."""
    format = output_format(path)
    try:
        if format == "excel":
            return is_our_workbook(path)
        if format == "parquet":
            with path.open("rb") as file:
                return "prediction" in pl.read_parquet_schema(file)
        with _COMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
            head = file.read(_HEADER_BYTES)
    except (
        OSError,
        EOFError,
        KeyError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        pl.exceptions.PolarsError,
    ):
        return False
    # The first record, in which only a quoted name can span lines, has the column.
    return re.match(rb'(("[^"]*")++[,\t]|[^,\t\n"]*+[,\t])*?prediction[,\t\r\n]', head) is not None


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> int:
    """Polars cannot append to a file, so the batches wait on disk rather than in memory."""
    rows, parts = 0, []
    with scratch_folder() as folder:
        for position, batch in enumerate(batches):
            (part := folder / str(position)).write_bytes(batch.write_ipc(None).getbuffer())
            parts.append(pl.scan_ipc(part, glob=False, hive_partitioning=False))
            rows += batch.height
        try:
            with path.open("wb") as file:
                pl.concat(parts or [pl.LazyFrame()], how="vertical_relaxed").sink_parquet(file)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error)) from error
    return rows


def _write_text(batches: Iterable[pl.DataFrame], path: PathLike | None, separator: str) -> int:
    rows = 0
    escaped: Counter[str] = Counter()
    with _opened(path) as write:
        for position, batch in enumerate(batches):
            if position == 0:
                names, _ = _escape_formulas(pl.Series(batch.columns, dtype=pl.String))
                header = pl.DataFrame([[name] for name in names], orient="col")
                write(header.write_csv(include_header=False, separator=separator))
            columns = {series.name: _escape_formulas(series) for series in batch}
            escaped += {name: count for name, (_, count) in columns.items()}
            cells = pl.DataFrame([series for series, _ in columns.values()])
            write(cells.write_csv(include_header=False, separator=separator))
            rows += batch.height
    if escaped:
        warn(
            f"{escaped.total():,} cell(s) of {listing(map(repr, escaped))} got a leading "
            "apostrophe, so that a spreadsheet does not run them as formulas; they no longer equal "
            "the originals. To keep text exactly, end --out in .parquet (Parquet) or .xlsx (Excel)."
        )
    return rows


def _escape_formulas(series: pl.Series) -> tuple[pl.Series, int]:
    """Put an apostrophe before each cell that a spreadsheet would run, and count those."""
    if not isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum):
        return series, 0
    text = series.cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    count = int(risky.sum())
    return ("'" + text).zip_with(risky, text).alias(series.name) if count else text, count


@contextmanager
def _opened(path: PathLike | None) -> Iterator[Callable[[str], object]]:
    """A function that writes text, as UTF-8 whatever the locale."""
    if path is not None:
        opener = _COMPRESSORS.get(Path(path).suffix.lower())
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            if opener is None:
                yield _text_writer(file)
            else:
                with opener(file, "wb") as packed:
                    yield lambda text: packed.write(text.encode())
        return
    with naming_errors("standard output"):
        sys.stdout.flush()
        stream = getattr(sys.stdout, "buffer", None)
        yield sys.stdout.write if stream is None else _text_writer(stream)
        sys.stdout.flush()


def _text_writer(file: Any) -> Callable[[str], object]:
    """A terminal is shown control characters spelt out; a file or a pipe gets them as they are."""
    shown = escape_controls if file.isatty() else str
    return lambda text: file.write(shown(text).encode())
