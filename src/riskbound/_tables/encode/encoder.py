"""The encoder: learns from the training rows how to turn any rows into features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from riskbound._functions.linear import LinearFunction
from riskbound._matrices.packed import Packed
from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array, Features
from riskbound._tables.encode.base import CellWarnings, ColumnEncoder, SparseEntries
from riskbound._tables.encode.categories import CategoryEncoder
from riskbound._tables.encode.column_types import fit_column_encoders
from riskbound._tables.encode.dates import DateEncoder
from riskbound._tables.encode.dropped import DroppedColumn
from riskbound._tables.encode.numbers import NumberEncoder
from riskbound._tables.encode.sparse import SparseEncoder
from riskbound._tables.encode.text import TextEncoder
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted

#: By the names that they are saved under.
COLUMN_ENCODERS: dict[str, type[ColumnEncoder]] = {
    part.tag: part
    for part in (
        NumberEncoder,
        CategoryEncoder,
        DateEncoder,
        TextEncoder,
        SparseEncoder,
        DroppedColumn,
    )
}
# Narrower or fuller features than this are quicker to use as a dense array.
_LEAST_SPARSE_WIDTH = 300
_MOST_SPARSE_SHARE = 0.1
_DENSITY_ROWS = 1_000


class Encoded(NamedTuple):
    """Features of shape (n_rows, width), dense or CSR, and the warnings about cells."""

    X: Features
    warnings: CellWarnings


@dataclass(frozen=True, eq=False)
class Encoder:
    """The column encoders in `parts`, side by side. `columns` has the names in the user's order."""

    columns: tuple[str, ...]
    sparse: bool
    parts: tuple[ColumnEncoder, ...] = ()
    #: What fitting noticed about the columns. It names columns and fill codes, and no other cell.
    remarks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.columns and not self.parts:
            raise ValueError("The columns have no encoders.")

    @classmethod
    def fit(
        cls, table: Table, columns: Sequence[str], *, categorical: Collection[str] = ()
    ) -> "Encoder":
        """Type and summarise `columns`, and the table's sparse block if it has one."""
        table.require(columns)
        parts, remarks = fit_column_encoders(table, columns, {*categorical, *table.categorical})
        if table.block is not None and table.block.data.any():
            parts.append(SparseEncoder.fit(table.block))
        encoder = cls(tuple(columns), False, tuple(parts), tuple(remarks))
        if encoder.width == 0:
            reasons = [f"{quoted(part.column)} ({part.kind})" for part in encoder.left_out]
            raise InputError(
                f"{table.source} has no column to learn from besides the target"
                + (f": left out {listing(reasons)}." if reasons else ".")
                + " If its columns were not split properly, give --separator."
            )
        return replace(encoder, sparse=encoder._is_mostly_zero(table))

    def transform(self, table: Table) -> Encoded:
        """Encode every row. Columns are found by name, and others are ignored."""
        table.require(self.inputs)
        tally = CellWarnings()
        join = self._join_sparse if self.sparse else self._join_dense
        return Encoded(join(table, tally), tally)

    def pack(self, table: Table, kept: Array, tally: CellWarnings) -> Packed:
        """The same features for the rows under the mask, in few bytes. Only if it `packs`."""
        table.require(self.inputs)
        columns, start = [], 0
        for part in self.parts:
            own = part.pack(table, kept, tally)
            columns += [column._replace(feature=start + column.feature) for column in own]
            start += part.width
        return Packed.of(columns, kept, self.width)

    @property
    def packs(self) -> bool:
        """False if there are words or a sparse block."""
        return all(part.packs for part in self.parts)

    @cached_property
    def width(self) -> int:
        """The number of features."""
        return sum(part.width for part in self.parts)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns that new data must have."""
        return tuple(name for part in self.parts for name in part.inputs)

    @cached_property
    def feature_names(self) -> list[str]:
        """Such as "age", "age is missing" and "site=NA"."""
        return [name for part in self.parts for name in part.feature_names()]

    @cached_property
    def feature_columns(self) -> list[str]:
        """The column that each feature comes from."""
        return [name for part in self.parts for name in part.feature_columns()]

    @property
    def left_out(self) -> list[DroppedColumn]:
        """The columns that give no features."""
        return [part for part in self.parts if isinstance(part, DroppedColumn)]

    @property
    def notes(self) -> list[str]:
        """A sentence for each kind of column that was left out, and then `remarks`."""
        names: dict[str, list[str]] = {}
        for part in self.left_out:
            names.setdefault(part.kind, []).append(quoted(part.column))
        return [
            f"Left out the {kind} column{'s' * (len(group) > 1)} {listing(group)}."
            for kind, group in names.items()
        ] + list(self.remarks)

    def describe(self) -> list[dict[str, Any]]:
        """For each column, in order: its name, kind, description and missing count in training."""
        position = {name: i for i, name in enumerate(self.columns)}
        entries = [entry for part in self.parts for entry in part.describe()]
        return sorted(entries, key=lambda entry: position.get(entry["name"], len(position)))

    def in_user_units(self, coef: Array, intercept: Array) -> LinearFunction:
        """The same linear function, of the features before centring and scaling."""
        centres, scales = zip(*(part.centres_and_scales() for part in self.parts), strict=True)
        unscaled = np.asarray(coef, dtype=np.float64) / np.concatenate(scales)
        return LinearFunction(unscaled, intercept - unscaled @ np.concatenate(centres))

    def _is_mostly_zero(self, table: Table) -> bool:
        if self.width < _LEAST_SPARSE_WIDTH:
            return False
        sample = table.take(np.arange(0, len(table), max(1, len(table) // _DENSITY_ROWS)))
        stored = 0
        for part in self.parts:
            if isinstance(part, NumberEncoder | DateEncoder):
                stored += len(sample) * part.width
            else:
                piece = part.encode(sample, CellWarnings())
                stored += len(piece.values) if isinstance(piece, SparseEntries) else piece.size
        return stored <= _MOST_SPARSE_SHARE * len(sample) * self.width

    def _join_dense(self, table: Table, tally: CellWarnings) -> Array:
        job = f"Encoding {len(table):,} rows as {self.width:,} features"
        require_memory(12 * len(table) * self.width, job, "Use --stream, or --drop columns.")
        X, start = np.zeros((len(table), self.width)), 0
        for part in self.parts:
            part.write(table, tally, X[:, start : start + part.width])
            start += part.width
        return X

    def _join_sparse(self, table: Table, tally: CellWarnings) -> Features:
        blocks = []
        for part in self.parts:
            piece: Any = part.encode(table, tally)
            if isinstance(piece, SparseEntries):
                pointers = np.searchsorted(piece.rows, np.arange(len(table) + 1))
                kind = np.int32 if pointers[-1] < 2**31 else np.int64
                piece = (piece.values, piece.features.astype(kind), pointers.astype(kind))
            blocks.append(sparse.csr_array(piece, shape=(len(table), part.width)))
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr")
