"""The sizes beyond which input is refused. docs/tables.md lists them for users."""

from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import require_memory

MAX_COLUMNS = 100_000
MAX_CLASSES = 1_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 32 * 2**20
MAX_FEATURE_INDEX = 2**53 - 1  # Indices are parsed as float64, which is exact up to here.
MAX_SHEET_CELLS = 100_000_000

# Real tables shrink 3 to 50 times; deflate reaches 1,000 on a repeated line.
MAX_EXPANSION = 300
ALWAYS_EXPANDED_BYTES = 16 * 2**20


def check_columns(count: int, source: str) -> None:
    """Refuse a table that is too wide to be held as columns."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"{source} has {count:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Give wider data as a LIBSVM file or a sparse matrix."
        )


def check_expansion(packed: int, unpacked: int, source: str) -> None:
    """Refuse a decompression bomb."""
    if unpacked > max(ALWAYS_EXPANDED_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{source} expands to more than {MAX_EXPANSION} times its size, which is the limit "
            "for compressed files. If it is a real table, give it uncompressed, as CSV."
        )


def check_room(n_bytes: float, source: str) -> None:
    """Refuse to hold more of a table than memory allows."""
    require_memory(n_bytes, f"Reading {source}", "Use --stream, on a CSV, Parquet or LIBSVM file.")
