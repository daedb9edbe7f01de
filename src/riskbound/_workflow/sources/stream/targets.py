"""Reading the target of batch after batch."""

from collections.abc import Hashable

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.distinct import distinct
from riskbound._tables.encode.target import ClassNames, missing_rows
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted

_NO_TARGET = -2
_MOST_REMEMBERED = 64


class TargetReader:
    """Any thread may use it."""

    def __init__(self, name: str, classes: ClassNames | None) -> None:
        self._name, self._classes = name, classes
        # Most batches hold the same few spellings as the last, and reading those takes a while.
        self._remembered: dict[Hashable, Array] = {}

    def read(self, table: Table) -> tuple[Array, Array | None]:
        """Which rows have no target, and for classes each row's, negative if it has none."""
        if (classes := self._classes) is None:
            return missing_rows(table.column(self._name)), None
        cells = table.text(self._name)
        examples, index = distinct(cells)
        spellings = (cells.dtype, *map(repr, cells[examples].to_list()))
        if (codes := self._remembered.get(spellings)) is None:
            labels = table.only([self._name]).take(examples).column(self._name)
            known = classes.encode(labels).codes
            codes = np.where(missing_rows(labels, classes), _NO_TARGET, known).astype(np.int16)
            if len(self._remembered) < _MOST_REMEMBERED:
                self._remembered[spellings] = codes
        codes = codes.take(index, mode="clip")
        return codes == _NO_TARGET, codes

    def require_classes(self, table: Table, rows: Array, codes: Array) -> None:
        """Raise unless each of these rows, whose `codes` are given, has one of the classes."""
        if codes.min() < 0:
            row = int(rows[codes.argmin()])
            raise InputError(
                f"{table.where(row)}, column {quoted(self._name)}: "
                f"{quoted(table.text(self._name)[row])} matches none of the classes. "
                "Correct the row or, for numbers, give --task regression."
            )
