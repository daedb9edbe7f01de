"""CSV output in which users' text stays text when a spreadsheet opens it."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from riskbound._runtime.files import PathLike, atomic_write

_FORMULA = r"^(\s*[=+@\uFF1D\uFF0B\uFF0D\uFF20-]|[\t\r])"
# Numbers, and a sign on its own, which a spreadsheet does not evaluate.
_HARMLESS = r"^[+-]([\d.,]*\d[.,]?([eE][+-]?\d+)?%?)?$"


def write_csv(batches: Iterable[pl.DataFrame], path: PathLike | None = None) -> int:
    """Write to `path`, or to standard output, and return the number of rows.

    An existing file is replaced only once the last batch has been written.
    """
    rows = 0
    with _opened(path) as write:
        for position, batch in enumerate(batches):
            if position == 0:
                names = as_safe_text(pl.Series(batch.columns, dtype=pl.String))
                write(_lines(pl.DataFrame([[name] for name in names], orient="col")))
            write(_lines(pl.DataFrame([as_safe_text(series) for series in batch])))
            rows += batch.height
    return rows


def as_safe_text(series: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    if not isinstance(series.dtype, pl.String | pl.Categorical | pl.Enum):
        return series
    text = series.cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(risky, text).alias(series.name) if risky.any() else text


def _lines(frame: pl.DataFrame) -> str:
    return frame.write_csv(include_header=False)


@contextmanager
def _opened(path: PathLike | None) -> Iterator[Callable[[str], object]]:
    """A function that writes text, as UTF-8 whatever the locale."""
    if path is not None and path != "-":
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            yield lambda text: file.write(text.encode())
        return
    sys.stdout.flush()
    stream = getattr(sys.stdout, "buffer", None)
    yield sys.stdout.write if stream is None else lambda text: stream.write(text.encode())
    sys.stdout.flush()
