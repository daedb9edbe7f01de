"""Cells as numbers, and cells that have no value."""

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.read.spellings import MISSING_WORDS

# Among words these are answers; among numbers and dates they stand for no value.
MISSING_VALUES = MISSING_WORDS | {"-", "--", "---", ".", "..", "none", "nil", "missing", "unknown"}
# Beyond this, sums of squares overflow; such values are fill codes, not measurements.
LARGEST_NUMBER = 1e100
# The integer types that NumPy has too.
WHOLE = {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}

# A quick test that every number passes, however it is written, and words fail.
_NUMBER_LIKE = r"^[^\p{L}]*\d[^\p{L}]*([eE][+-]?\d+)?\s*$"


def _grammar(point: str, marks: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{marks} ']\d{{3}})+|[1-9]\d?([{marks}]\d\d)+[{marks}]\d{{3}}"
    return rf"^[+-]?(({whole})([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?$"


GRAMMAR = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def as_text(series: pl.Series) -> pl.Series:
    """Any column as text, null where it is null or NaN."""
    if series.dtype == pl.String:
        return series
    return (series.fill_nan(None) if series.dtype.is_float() else series).cast(pl.String)


def missing_cells(series: pl.Series) -> Array:
    """Which cells of a column of numbers or dates are missing."""
    if series.dtype.is_numeric():
        return np.isnan(series.to_numpy().astype(np.float64, copy=False))
    text = (
        as_text(series).str.strip_chars().str.to_lowercase().str.replace_all("[\u2013\u2014]", "-")
    )
    return text.is_in(list(MISSING_VALUES)).fill_null(True).to_numpy()


def bare_numbers(text: pl.Series) -> pl.Series:
    """Cells without currency signs and per cents, and with a plain minus in front."""
    return (
        text.str.normalize("NFKC")
        .str.strip_chars()
        .str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
        .str.replace_all(r" ?\p{Sc} ?| ?%$", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )


def numbers(series: pl.Series, decimal: str = ".") -> Array:
    """A column as float64, NaN where a cell is missing or no finite number. Do not write to it."""
    return native_numbers(series, decimal)[0].astype(np.float64, copy=False)


def native_numbers(series: pl.Series, decimal: str) -> tuple[Array, bool]:
    """As `numbers`, but in the column's own type if it can be; and True if surely none is NaN."""
    kind = series.dtype
    if kind in WHOLE and not series.has_nulls():
        return series.to_numpy(), True
    if kind.is_numeric() or kind == pl.Boolean:
        values = (series if kind in (pl.Float32, pl.Float64) else series.cast(float)).to_numpy()
    else:
        values = _text_numbers(as_text(series), decimal)
    # One quick pass clears most columns of missing, infinite and huge values.
    with np.errstate(all="ignore"):
        if float(np.einsum("i,i", values, values)) <= LARGEST_NUMBER**2:
            return values, True
    huge = np.abs(values) > np.float64(LARGEST_NUMBER)
    return (np.where(huge, np.nan, values) if huge.any() else values), False


def _text_numbers(text: pl.Series, decimal: str) -> Array:
    plain = text.cast(pl.Float64, strict=False)
    if decimal == "." and plain.null_count() == text.null_count():
        return plain.to_numpy()
    values = plain.to_numpy(writable=True)
    rows = np.flatnonzero(np.isnan(values) | (decimal != "."))
    rows = rows[text.gather(rows).str.contains(_NUMBER_LIKE).fill_null(False).to_numpy()]
    if len(rows):
        written = _written_numbers(text.gather(rows), decimal)
        values[rows] = np.where(np.isnan(written), values[rows], written)
    return values


def _written_numbers(text: pl.Series, decimal: str) -> Array:
    bare = bare_numbers(text)
    plain = bare.str.replace_all(rf"[^\d{decimal}eE+-]", "").str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False).to_numpy() / np.where(
        text.str.ends_with("%").to_numpy(), 100, 1
    )
    return np.where(bare.str.contains(GRAMMAR[decimal]).to_numpy(), values, np.nan)
