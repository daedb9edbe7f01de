"""Giving new data the column names, or the sparse features, of the training data."""

from dataclasses import replace

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Features
from riskbound._tables.layout import Layout
from riskbound._tables.limits import check_room
from riskbound._tables.read.numbers import numbers
from riskbound._tables.table import LABEL, Table
from riskbound._tables.wording import quoted


class Aligner:
    """Aligns the batches of one source with `like`, all in the same way."""

    def __init__(self, like: Layout) -> None:
        self.like = like
        self._first_index: int | None = None

    def __call__(self, table: Table) -> Table:
        if table.block is not None:
            return self._from_block(table)
        if self.like.first_index is not None:
            return self._to_block(table)
        if table.header and self.like.header and set(table.names) <= set(self.like.names):
            return table
        found = {table.find(name): name for name in self.like.names}
        found.pop(None, None)
        if table.header and (self.like.header or set(found.values()) - {self.like.target}):
            exact = set(self.like.names)
            return _renamed(table, [n if n in exact else found.get(n, n) for n in table.names])
        return self._by_position(table)

    def _by_position(self, table: Table) -> Table:
        like, width = self.like, table.frame.width
        if width not in (len(like.names), len(like.inputs)):
            raise InputError(
                f"{table.source} has {width:,} columns, but the model was trained on "
                f"{len(like.inputs):,} and a target. Without the same column names in both, "
                "they must match by position, with or without the target."
            )
        aligned = _renamed(table, list(like.names if width == len(like.names) else like.inputs))
        if like.header or table.header:
            return aligned.noting("Matched the columns with the training data's by position.")
        return aligned

    def _from_block(self, table: Table) -> Table:
        like = self.like
        assert table.block is not None
        if like.target is not None and LABEL in table.names:
            table = _renamed(table, [like.target])
        if table.indexed and like.first_index is not None and like.sparse_width is None:
            return table
        block: Features = self._from_zero(table) if table.indexed else table.block
        if table.indexed and self._first_index == 0:
            table = table.noting(f"{table.source} uses index 0, so that is the first feature.")
        expected = len(like.inputs) if like.first_index is None else like.sparse_width
        width = block.shape[1]
        if expected is not None and (width > expected or (width < expected and not table.indexed)):
            raise self._wrong_width(table, width, expected)
        if like.first_index is not None:
            return replace(table, block=_shifted(block, like.first_index))
        check_room(16 * len(table) * len(like.inputs), table.source)
        dense = np.zeros((len(table), len(like.inputs)), order="F")
        dense[:, :width] = block.toarray()
        columns = [pl.Series(name, dense[:, i]) for i, name in enumerate(like.inputs)]
        return replace(table, frame=pl.DataFrame(columns + table.frame.get_columns()), block=None)

    def _from_zero(self, table: Table) -> Features:
        """A LIBSVM file's features with the first in column 0."""
        assert table.block is not None
        has_zero = bool((table.block.indices == 0).any())
        if self._first_index is None:
            self._first_index = 0 if has_zero else 1
        if has_zero and self._first_index:
            raise InputError(f"{table.source} uses index 0 only far down; count from 1 throughout.")
        return _shifted(table.block, -self._first_index)

    def _to_block(self, table: Table) -> Table:
        from scipy import sparse

        like = self.like
        assert like.first_index is not None
        target = table.find(like.target) if like.target and table.header else None
        if target is None and like.target and like.sparse_width == table.frame.width - 1:
            target = table.default_target
        features = pl.DataFrame([series for series in table.frame if series.name != target])
        if like.sparse_width not in (None, features.width) or features.width == 0:
            raise self._wrong_width(table, features.width, like.sparse_width or 0)
        values = np.column_stack([numbers(table.text(n), table.decimal) for n in features.columns])
        if len(bad := np.argwhere(~np.isfinite(values))):
            raise InputError(
                f"{table.where(bad[0, 0])}, column {quoted(features.columns[bad[0, 1]])} is not "
                "a number, and the model was trained on sparse numbers with none missing."
            )
        frame = pl.DataFrame([table.text(target).alias(like.target or "")] if target else [])
        block = _shifted(sparse.csr_array(values), like.first_index)
        return replace(table, frame=frame, block=block)

    @staticmethod
    def _wrong_width(table: Table, width: int, expected: int) -> InputError:
        return InputError(
            f"{table.source} has {width:,} features, but the model was trained on {expected:,}."
        )


def _renamed(table: Table, names: list[str]) -> Table:
    if names == table.names:
        return table
    columns = zip(table.frame.get_columns(), names, strict=True)
    new = dict(zip(table.names, names, strict=True))
    return replace(
        table,
        frame=pl.DataFrame([series.alias(name) for series, name in columns]),
        in_seconds=frozenset(new[name] for name in table.in_seconds),
    )


def _shifted(block: Features, step: int) -> Features:
    shape = (block.shape[0], block.shape[1] + step)
    return type(block)((block.data, block.indices + step, block.indptr), shape)
