"""Formats that are zip archives: NumPy's .npz, and the checks that .xlsx shares with it."""

import io
import zipfile

import numpy as np

from riskbound._runtime.errors import InputError, listing
from riskbound._tables.limits import check_expansion, check_room
from riskbound._tables.read.frames import from_memory
from riskbound._tables.read.streams import parsing
from riskbound._tables.table import LABEL, Table

MAGIC = b"PK\x03\x04"


def open_archive(data: bytes, source: str) -> zipfile.ZipFile:
    """Open an archive whose members are within the limits."""
    with parsing(source, "a zip archive (.xlsx or .npz)"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    check_expansion(len(data), size, source)
    check_room(2 * size, source)
    return archive


def archive_format(data: bytes, source: str) -> str:
    """Whether an archive is a workbook or NumPy's."""
    members = open_archive(data, source).namelist()
    if members and all(member.endswith(".npy") for member in members):
        return "npz"
    if any(member.startswith("xl/") for member in members):
        return "excel"
    raise InputError(
        f"{source} is a zip archive, but neither .xlsx nor .npz. Unpack it, or save it as CSV."
    )


def read_npz(data: bytes, source: str) -> Table:
    """Features from the array X or from a SciPy sparse matrix, and labels from y if present."""
    open_archive(data, source)
    with parsing(source, ".npz"), np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        names = {name.lower(): name for name in arrays.files}
        if {"format", "shape", "data"} <= set(arrays.files):
            from scipy import sparse

            features = sparse.load_npz(io.BytesIO(data))
            if hasattr(features, "check_format"):
                features.check_format()
        elif "x" in names:
            features = arrays[names["x"]]
        else:
            raise InputError(
                f"{source} holds the arrays {listing(arrays.files)}. Save the features as X and "
                "the labels as y: numpy.savez(path, X=X, y=y)."
            )
        table = from_memory(features, source)
        return table.with_column(LABEL, arrays[names["y"]]) if "y" in names else table
