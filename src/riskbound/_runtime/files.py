"""Writing files so that a failure never costs the user an existing one."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple, TypeAlias

from riskbound._runtime.errors import InputError
from riskbound._runtime.scratch import removed_afterwards

PathLike: TypeAlias = str | os.PathLike[str]

# Suffixes that promise a format. Any other, such as a date or .out, is just part of a name.
_FORMAT_SUFFIXES = re.compile(
    r"\.(csv|tsv|tab|parquet|pq|xls[xmb]?|ods|arff|libsvm|np[yz]|feather|arrow|ipc|orc|avro|h5|hdf5"
    r"|dta|sav|rds|sqlite|db|(nd)?json|jsonl|xml|ya?ml|html?|md|docx?|pdf|png|svg|jpe?g|gif|tiff?"
    r"|riskbound|onnx|pkl|pickle|joblib|gz|bz2|xz|zst|zip|tar|7z)"
)
_HEAD_BYTES = 1024


class FileKind(NamedTuple):
    """What a command writes: its name in messages, and a test for an existing file of the kind.

    `suffixes` are the format suffixes that it may have, the usual one first; None allows any.
    """

    name: str
    recognises: Callable[[Path], bool]
    suffixes: Collection[str] | None = None


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    """A test of whether a file's first bytes match a regular expression."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None

    return matches


HTML_PAGE = FileKind(
    "an HTML page", starts_with(rb"(?i)\s*<(!doctype html|html)"), (".html", ".htm")
)
PICTURES = {
    "png": FileKind("a PNG picture", starts_with(rb"\x89PNG"), (".png",)),
    "svg": FileKind("an SVG picture", starts_with(rb".*<svg"), (".svg",)),
    "pdf": FileKind("a PDF document", starts_with(rb"%PDF-"), (".pdf",)),
}


def check_writable(path: PathLike) -> None:
    """Refuse an output path before any work is spent on filling it."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if _is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {path.parent} is not writable.")
    if not os.path.lexists(target):
        return
    if not target.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file. Choose another name.")
    # A rename ignores the file's permissions, and so does os.access for the superuser.
    if not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise InputError(
            f"Cannot write {path}: it is read-only. Choose another name, or make it writable."
        )


def check_kind(path: Path, kind: FileKind) -> None:
    """Refuse a name that promises another format, or a file that holds something else."""
    if path.is_file() and path.stat().st_size and not kind.recognises(path):
        raise InputError(
            f"Cannot write {path}: it exists and is not {kind.name}. "
            "Choose another name, or delete it first."
        )
    suffix = path.suffix.lower()
    if kind.suffixes and suffix not in kind.suffixes and is_format_suffix(suffix):
        raise InputError(
            f"Cannot write {path}: {kind.name} is not a {suffix} file. "
            f"End the name in {' or '.join(kind.suffixes)}."
        )


def is_format_suffix(suffix: str) -> bool:
    """Whether people and programs would expect a certain format of a file that ends so."""
    return _FORMAT_SUFFIXES.fullmatch(suffix) is not None


def free_name(path: Path) -> Path:
    """`path` or, if that is taken, the first free one of name-2, name-3 and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in chain([path], numbered) if not os.path.lexists(name))


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block ends without an error."""
    check_writable(path)
    if _is_stream(Path(path)):
        with naming_errors(path):
            yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".riskbound-{secrets.token_hex(6)}")
    with naming_errors(path, scratch), removed_afterwards(scratch):
        # The new contents of a private file are private while they are written, too.
        scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


@contextmanager
def naming_errors(name: PathLike, scratch: Path | None = None) -> Iterator[None]:
    """Give `name` to the block's system errors that name no file, or only `scratch`."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and os.fspath(error.filename) != str(scratch):
            raise
        raise OSError(error.errno, error.strerror or str(error), os.fspath(name)) from error


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/null must be written to, never replaced."""
    return path.is_fifo() or path.is_char_device()
