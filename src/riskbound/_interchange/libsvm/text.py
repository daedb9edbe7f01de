"""The pieces that LIBSVM's text files share: numbered lines, and rows of index:value pairs."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from riskbound._runtime.errors import InputError
from riskbound._runtime.files import PathLike
from riskbound._runtime.types import Features
from riskbound._tables.limits import check_room
from riskbound._tables.read.streams import TextSource, open_source
from riskbound._tables.wording import plural, quoted

#: LIBSVM keeps labels, counts and indices in C's int.
LARGEST_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class Line:
    """A line that is not blank, which can say what is wrong with it."""

    source: str
    number: int
    text: str

    def refusal(self, fault: str) -> InputError:
        return InputError(f"{self.source}, line {self.number}: {fault}.")

    def numbers(self, words: list[str], count: int, what: str) -> list[float]:
        """Exactly `count` finite numbers."""
        if len(words) != count:
            raise self.refusal(f"{what} needs {plural(count, 'number')}, and has {len(words):,}")
        return [self._number(word) for word in words]

    def integers(self, words: list[str], count: int, what: str, least: int) -> list[int]:
        """Exactly `count` whole numbers, none below `least`."""
        values = self.numbers(words, count, what)
        for word, value in zip(words, values, strict=True):
            if not (value.is_integer() and least <= value <= LARGEST_INTEGER):
                allowed = f"a whole number from {least} to {LARGEST_INTEGER}"
                raise self.refusal(f"{quoted(word)} in {what} is not {allowed}")
        return [int(value) for value in values]

    def _number(self, word: str) -> float:
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or "_" in word:
            raise self.refusal(f"{quoted(word)} is not a finite number")
        return value


def read_lines(path: PathLike) -> Iterator[Line]:
    """The file's lines without comments, whatever its encoding, line ends and compression."""
    size = 0
    with open_source(os.fspath(path)) as source:
        for block in TextSource(source, None).blocks():
            check_room(3 * (size := size + len(block.data)), source.name)
            for number, line in enumerate(block.data.decode().split("\n"), block.first_line):
                if text := line.partition("#")[0].strip():
                    yield Line(source.name, number, text)


def format_rows(heads: Iterable[str], rows: Features, number_format: str) -> Iterator[str]:
    """A line for each CSR row: its head, then its pairs. LIBSVM ends each word with a space."""
    pair = f"%d:{number_format} "
    for head, start, end in zip(heads, rows.indptr[:-1], rows.indptr[1:], strict=True):
        values: list[float] = [0] * (2 * (end - start))
        values[::2], values[1::2] = rows.indices[start:end].tolist(), rows.data[start:end].tolist()
        yield f"{head} {pair * (end - start) % tuple(values)}\n"


def exactly(values: Iterable[float]) -> str:
    """Numbers as LIBSVM writes them when they must be read back unchanged."""
    return " ".join(f"{value:.17g}" for value in values)
