"""Which files a command may write."""

import glob
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Any

from riskbound._runtime.errors import InputError
from riskbound._runtime.files import HTML_PAGE, FileKind, check_kind, check_writable, starts_with

# A safetensors file is eight bytes of length, and then a header that starts with its metadata.
MODEL = FileKind(
    "a riskbound model", starts_with(rb'.{8}\{"__metadata__":\{"riskbound"'), (".riskbound",)
)
REPORT = HTML_PAGE

_PARQUET = (".parquet", ".pq")


def check_outputs(
    outputs: Sequence[tuple[Path | None, FileKind]], inputs: Sequence[Path | str | None]
) -> None:
    """Refuse, before any work, an output that cannot be written or would harm another file."""
    sources = [os.fspath(source) for source in inputs if source is not None]
    taken = {_identity(file) for source in sources for file in _files_of(source)} - {None}
    if _identity(sys.stdout) in taken:
        raise InputError("Standard output goes to a file that this command reads. Choose another.")
    for path, kind in outputs:
        if path is None:
            continue
        check_writable(path)
        if path.is_char_device():
            continue
        identity = _identity(path) or path.resolve()
        if identity in taken:
            raise InputError(
                f"Cannot write {path}: this command already reads or writes that file. "
                "Choose another name."
            )
        taken.add(identity)
        check_kind(path, kind)
        for source in sources:
            if _would_join(path, source):
                raise InputError(
                    f"Cannot write {path}: it would become part of the table {source}. "
                    "Write it elsewhere."
                )


def _files_of(source: str) -> Iterator[str | Path | IO[Any]]:
    """Standard input, a file, or the Parquet files of a folder or a pattern."""
    if source == "-":
        yield sys.stdin
    elif os.path.isdir(source) or (not os.path.exists(source) and glob.has_magic(source)):
        from riskbound._tables.read.parquet import parquet_files

        yield from parquet_files(source) or []
    else:
        yield source


def _identity(file: str | Path | IO[Any]) -> object:
    """The device and inode, which all links to an ordinary file share; None for anything else."""
    with suppress(OSError, ValueError, AttributeError):
        place = file if isinstance(file, str | Path) else file.fileno()
        if os.path.isfile(place):
            status = os.stat(place)
            return status.st_dev, status.st_ino
    return None


def _would_join(path: Path, source: str) -> bool:
    """Whether a new file would be read as one more partition of a folder or a pattern."""
    if path.suffix.lower() not in _PARQUET:
        return False
    if os.path.isdir(source):
        return path.resolve().is_relative_to(Path(source).resolve())
    pattern, name = Path(source).absolute(), path.absolute()
    if "**" in source:
        return fnmatch(str(name), str(pattern).replace(f"**{os.sep}", "*"))
    return not os.path.exists(source) and name.match(str(pattern))
