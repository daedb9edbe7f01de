"""From a path or standard input to bytes, and from bytes to blocks of whole UTF-8 lines."""

import bz2
import codecs
import gzip
import lzma
import os
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._tables.limits import MAX_LINE_BYTES, check_expansion, check_room

# Large enough to hide Polars' cost per call, small enough that a block's cells stay under 100 MB.
BLOCK_BYTES = 4 * 2**20

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_HEAD_BYTES = 2**16
_STDERR_LOCK = threading.RLock()
_UNICODE = [
    f"utf-{form}" for form in ("8", "8-sig", "16", "16-le", "16-be", "32", "32-le", "32-be")
]
# With more code pages to choose from, a short Western file is often taken for one of them.
_WESTERN = "windows-1252"


class _Replay:
    """A stream whose start can be looked at first, even if it is a pipe."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.head = self.unread = stream.read(_HEAD_BYTES)
        self.consumed = 0

    def read(self, size: int) -> bytes:
        data, self.unread = self.unread[:size], self.unread[size:]
        if len(data) < size:
            data += self.stream.read(size - len(data))
        self.consumed += len(data)
        return data


class ByteSource:
    """The decompressed bytes of one file, to be read once."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.name = name
        self._packed = self._plain = _Replay(stream)
        for magic, decompress in _DECOMPRESSORS.items():
            if self._packed.head.startswith(magic):
                with self._reporting_damage():
                    self._plain = _Replay(decompress(self._packed))
        self.head = self._plain.head
        self.compressed = self._plain is not self._packed

    def chunks(self) -> Iterator[bytes]:
        """The bytes, in pieces of bounded size."""
        while True:
            with self._reporting_damage():
                chunk = self._plain.read(BLOCK_BYTES)
            if not chunk:
                return
            check_expansion(self._packed.consumed, self._plain.consumed, self.name)
            yield chunk

    def whole(self) -> bytes:
        """All the bytes, for formats that cannot be read from front to back."""
        pieces = []
        for chunk in self.chunks():
            pieces.append(chunk)
            check_room(2 * self._plain.consumed, self.name)
        return b"".join(pieces)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.name} is damaged or cut short: {error}.") from None


@contextmanager
def open_source(path: str) -> Iterator[ByteSource]:
    """Open a file, or standard input for "-"."""
    if path == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("'-' means standard input, but nothing is piped in.")
        yield ByteSource(sys.stdin.buffer, "standard input")
        return
    try:
        stream = open(path, "rb")  # noqa: SIM115  Only the opening's errors are reworded.
    except FileNotFoundError:
        raise InputError(f"Cannot read {path}: the file does not exist.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    with stream:
        yield ByteSource(stream, path)


@contextmanager
def _holding_stderr() -> Iterator[None]:
    """Pass on standard error's output only if the block succeeds: Rust prints its panics there."""
    with _STDERR_LOCK, ExitStack() as stack:
        try:
            held = stack.enter_context(tempfile.TemporaryFile())
            original = stack.enter_context(open(os.dup(2), "wb"))
        except OSError:  # No scratch space, or no standard error.
            original = None
        if original is None:
            yield
            return
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
        held.seek(0)
        original.write(held.read())


@contextmanager
def parsing(name: str, kind: str) -> Iterator[None]:
    """Report a library's failure on a binary file, which may be of any type, as bad input."""
    try:
        with _holding_stderr():
            yield
    except InputError:
        raise
    except BaseException as error:
        # A Rust panic is no Exception, and each extension has a class of its own for it.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{name} cannot be read as {kind}: {cause}") from None


@dataclass(frozen=True)
class TextChunk:
    """Whole lines of UTF-8, each ended by a line feed."""

    data: bytes
    first_line: int

    def without(self, n_lines: int) -> "TextChunk":
        """The block less its first lines."""
        if n_lines <= 0:
            return self
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n"))[:n_lines]
        return (
            TextChunk(self.data[ends[-1] + 1 :], self.first_line + len(ends)) if len(ends) else self
        )


class TextSource:
    """A file's text. Without an `encoding` it is Unicode, or else `usual`, and `notes` says so."""

    def __init__(self, source: ByteSource, encoding: str | None, usual: str | None = None) -> None:
        self.name = source.name
        self.notes: list[str] = []
        self._source = source
        self._encoding = encoding
        self._usual = usual or _WESTERN
        self._line = 1

    @property
    def code_page(self) -> str | None:
        """The encoding, if one is known by now and it is not Unicode."""
        return None if not self._encoding or _is_unicode(self._encoding) else self._encoding

    def blocks(self, skip_lines: int = 0) -> Iterator[TextChunk]:
        """The lines after the first `skip_lines`, whatever the file's line ends."""
        for block in self._all_blocks():
            block = block.without(skip_lines + 1 - block.first_line)
            if block.data:
                yield block

    def _all_blocks(self) -> Iterator[TextChunk]:
        pending = b""
        for chunk in self._as_utf8():
            # Lines wait for the next chunk, so that a file's unended last line joins its block.
            # So does a final carriage return, which may be half of a Windows line end.
            end = max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1 if chunk else 0
            if (end or len(pending)) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self.name}, line {self._line} is longer than the limit of "
                    f"{MAX_LINE_BYTES // 2**20} MiB."
                )
            if end:
                yield self._block(pending[:end])
            pending = pending[end:] + chunk
        if pending := pending.rstrip(b"\x1a"):  # DOS ends a file with Ctrl-Z.
            yield self._block(pending if pending.endswith(b"\n") else pending + b"\n")

    def _block(self, data: bytes) -> TextChunk:
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not data.isascii():
            data = data.replace(codecs.BOM_UTF8, b"")
        block = TextChunk(data, self._line)
        self._line += count_byte(data, "\n")
        return block

    def _as_utf8(self) -> Iterator[bytes]:
        decoder, line = None, 1
        try:
            for chunk, following in pairwise(chain(self._source.chunks(), [b""])):
                # ASCII says nothing of the encoding, so the guess waits for other bytes.
                if self._encoding is not None or not chunk.isascii() or b"\0" in chunk:
                    self._encoding = self._encoding or self._detect(chunk, following)
                    decoder = decoder or codecs.getincrementaldecoder(self._encoding)()
                    chunk = decoder.decode(chunk).encode()
                line += count_byte(chunk, "\n")
                yield chunk
            if decoder is not None:
                yield decoder.decode(b"", final=True).encode()
        except InputError:
            raise
        except ValueError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise InputError(
                f"{self.name}, line {line} is not valid {self._encoding or self._usual} text. "
                "Name the file's encoding with --encoding."
            ) from None

    def _detect(self, chunk: bytes, following: bytes) -> str:
        import chardet

        # The detector ignores a last character that is cut short, so the chunk's must not be last.
        text = chunk + (following[:4] if following or b"\0" in chunk else b"\n")
        choices = [*_UNICODE, self._usual]
        found = chardet.detect(
            text, max_bytes=len(text), include_encodings=choices, no_match_encoding=self._usual
        )["encoding"]
        if found is None:
            raise InputError(
                f"{self.name} is not text in a known encoding, nor Excel, Parquet or .npz. "
                "If it is a table, give --format or --encoding."
            )
        if not _is_unicode(found):
            self.notes.append(
                f"Read the text as {found}. If letters look wrong, name another with --encoding."
            )
        return found


def _is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf")


def count_byte(data: bytes, character: str) -> int:
    """As `bytes.count`, several times quicker."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
