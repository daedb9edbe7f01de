"""The sizes beyond which input is refused. docs/tables.md lists them for users."""

from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import require_memory

MAX_COLUMNS = 100_000
MAX_CLASSES = 1_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_BYTES = 32 * 2**20
MAX_FEATURE_INDEX = 2**53 - 1  # Indices are parsed as float64, which is exact up to here.
MAX_SHEET_CELLS = 100_000_000
# A sheet beyond this size must have a value in this share of its cells.
ALWAYS_READ_CELLS = 2**22
LEAST_FILLED_SHARE = 0.01
# A Parquet file of more cells than that needs a bit for each row, and a byte for this many cells.
MAX_CELLS_A_BYTE = 1_000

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


def check_density(rows: int, columns: int, n_bytes: int, source: str) -> None:
    """Refuse a Parquet file that is nearly all repeats."""
    cells = rows * columns
    if cells > ALWAYS_READ_CELLS and (rows > 8 * n_bytes or cells > MAX_CELLS_A_BYTE * n_bytes):
        raise InputError(
            f"{source} packs {rows:,} rows of {columns:,} columns into {n_bytes:,} bytes, so "
            f"nearly all are equal. The limit is 8 rows, and {MAX_CELLS_A_BYTE:,} cells, a byte. "
            "If it is a real table, remove the repeats or give it as CSV."
        )


def check_room(n_bytes: float, source: str) -> None:
    """Refuse to hold more of a table than memory allows."""
    require_memory(n_bytes, f"Reading {source}", "Use --stream, on a CSV, Parquet or LIBSVM file.")
