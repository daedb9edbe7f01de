"""LIBSVM's data format: a label, then index:value pairs with ascending indices."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.files import PathLike
from riskbound._runtime.types import Array, Features
from riskbound._tables.limits import MAX_FEATURE_INDEX, check_room
from riskbound._tables.read.numbers import LARGEST_NUMBER
from riskbound._tables.read.streams import TextChunk, TextSource, open_source
from riskbound._tables.table import LABEL, Origin, Table, stack_blocks
from riskbound._tables.wording import quoted

_NUMBER = rb"[+-]?[\d.]+(?:[eE][+-]?\d+)?"
_PAIRS = re.compile(
    rb"\s*(?:%b\s+)?(?:qid:\d+\s+)?\d+:%b(?:\s+\d+:|\s*$|\s*#)" % (_NUMBER, _NUMBER)
)
# Two pairs in a row show the format even if the label or a value is at fault.
_FAULTY_PAIRS = re.compile(rb"\S+\s+-?\d+:[^\s:,;]*\s+\S*:[^\s:,;]*(?:\s+\S*:|$)")
_IGNORED = re.compile(rb"#[^\n]*|(?<=[ \t])qid:\d+")
_ONE_TOKEN_A_LINE = bytes.maketrans(b" \t:", b"\n\n\n")
_SNIFFED_LINES = 20
_COLON, _NEWLINE = ord(":"), ord("\n")


@dataclass(frozen=True)
class LibsvmData:
    """Labels, the line of each row, and CSR features whose column j holds index j.

    Column 0 is therefore empty unless the file uses index 0, as precomputed kernels do.
    """

    labels: Array
    features: Features
    lines: Array


def read_libsvm(path: PathLike) -> LibsvmData:
    """Read a whole data file, in which every row must have a label."""
    parts, size = [], 0
    with open_source(os.fspath(path)) as source:
        for block in TextSource(source, None).blocks():
            parts.append(part := parse_block(block, source.name))
            check_room(size := size + 16 * part.features.nnz, source.name)
            if (absent := np.isnan(part.labels)).any():
                line = part.lines[np.argmax(absent)]
                raise InputError(f"{source.name}, line {line} does not start with a label.")
        if not any(len(part.lines) for part in parts):
            raise InputError(f"{source.name} has no data rows.")
    return LibsvmData(
        np.concatenate([part.labels for part in parts]),
        stack_blocks([part.features for part in parts]),
        np.concatenate([part.lines for part in parts]),
    )


def looks_like_libsvm(block: TextChunk) -> bool:
    """Whether the first lines are mostly labels and pairs. Times of day such as 9:30 are not."""
    lines = [line.strip() for line in block.data.split(b"\n", 10 * _SNIFFED_LINES)[:-1]]
    lines = [line for line in lines if line and not line.startswith(b"#")][:_SNIFFED_LINES]
    paired = sum(bool(_PAIRS.match(line) or _FAULTY_PAIRS.match(line)) for line in lines)
    bare = sum(re.fullmatch(_NUMBER, line) is not None for line in lines)
    return paired > 0 and 2 * (paired + bare) >= len(lines)


def libsvm_tables(blocks: Iterator[TextChunk], source: str) -> Iterator[Table]:
    """Batches with a label column, unless the file's first rows have no labels."""
    labelled = None
    for block in blocks:
        data = parse_block(block, source)
        if len(data.lines) == 0:
            continue
        labels = pl.Series(LABEL, data.labels, nan_to_null=True)
        labelled = labels.null_count() < len(labels) if labelled is None else labelled
        frame = labels.cast(pl.String).str.strip_suffix(".0").to_frame()
        frame = frame if labelled else pl.DataFrame()
        yield Table(frame, data.lines, Origin(source), False, block=data.features, indexed=True)


def parse_block(block: TextChunk, source: str) -> LibsvmData:
    """Parse whole lines at once. Blank lines and comments are skipped; an absent label is NaN."""
    from scipy import sparse

    data = _IGNORED.sub(b"", block.data) if b"#" in block.data or b"q" in block.data else block.data
    tokens = _Tokens(data, block.first_line, source)
    is_index, is_value = tokens.after == _COLON, tokens.before == _COLON
    opens_row = np.diff(tokens.lines, prepend=-1) != 0
    is_label = ~is_index & ~is_value
    unpaired = (is_index & is_value) | (is_label & ~opens_row) | tokens.empty
    tokens.refuse(unpaired, "is not of the form index:value")
    tokens.refuse(~(np.abs(tokens.numbers) <= LARGEST_NUMBER), "is not made of finite numbers")

    at = np.flatnonzero(is_index)
    indices = tokens.numbers[at]
    tokens.refuse((indices < 0) | (indices != np.floor(indices)), "has a bad index", at)
    limit = f"has an index above the limit of {MAX_FEATURE_INDEX:,}"
    tokens.refuse(indices > MAX_FEATURE_INDEX, limit, at)
    unordered = (np.diff(indices) <= 0) & (np.diff(tokens.lines[at]) == 0)
    tokens.refuse(unordered, "is out of order: indices must ascend, without repeats", at[1:])

    starts = np.flatnonzero(opens_row)
    width = int(indices.max(initial=0)) + 1
    kind = np.int32 if width < 2**31 else np.int64
    pointers = np.append(np.searchsorted(at, starts), len(at)).astype(kind)
    features = sparse.csr_array(
        (tokens.numbers[at + 1], indices.astype(kind), pointers), (len(starts), width)
    )
    labels = np.where(is_label[starts], tokens.numbers[starts], np.nan)
    return LibsvmData(labels, features, tokens.lines[starts].astype(np.int64) + block.first_line)


class _Tokens:
    """The runs of bytes between spaces and colons, each with its neighbours and its value."""

    def __init__(self, data: bytes, first_line: int, source: str) -> None:
        self._data, self._first_line, self._source = data, first_line, source
        column = data.translate(_ONE_TOKEN_A_LINE)
        ends = np.flatnonzero(np.frombuffer(column, np.uint8) == _NEWLINE)
        after = np.frombuffer(data, np.uint8)[ends]
        before = np.roll(after, 1)
        empty = np.diff(ends, prepend=-1) == 1
        kept = ~empty | (after == _COLON) | (before == _COLON)
        self.lines = (np.cumsum(before == _NEWLINE, dtype=np.int32) - 1)[kept]
        self.before, self.after, self.empty = before[kept], after[kept], empty[kept]
        self.numbers = _parse_column(column)[kept]
        self._ends = ends[kept]

    def refuse(self, bad: Array, fault: str, positions: Array | None = None) -> None:
        """Raise for the first bad token; `positions` says which tokens `bad` is about."""
        if not bad.any():
            return
        token = int(np.argmax(bad) if positions is None else positions[np.argmax(bad)])
        end = int(self._ends[token])
        start = max(self._data.rfind(space, 0, end) for space in (b" ", b"\t", b"\n")) + 1
        word = self._data[start : start + 200].split()[0].decode(errors="replace")
        line = self._first_line + int(self.lines[token])
        raise InputError(f"{self._source}, line {line}: {quoted(word)} {fault}.")


def _parse_column(column: bytes) -> Array:
    # The header stops Polars from skipping blank lines at the start.
    frame = pl.read_csv(
        b"token\n" + column.replace(b",", b"?"),
        schema={"token": pl.Float64},
        quote_char=None,
        ignore_errors=True,
    )
    return frame.to_series().to_numpy()
