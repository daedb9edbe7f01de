"""Asking the processor for rows ahead of their use, where they are read in a random order."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array

# The processor's own prefetcher takes over after the first few cache lines of a row.
_LINE_VALUES = 8
_MOST_VALUES = 128


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load array[index]. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of the data cache.
        builder.call(function, [address, word(0), word(3), word(1)])

    return types.void(array, index), generate


@compiled(inline=True)
def prefetch_row(
    values: Array, columns: Array | None, starts: Array, width: int, soon: int, later: int
) -> None:
    """Fetch row `soon`, and for sparse storage the position of row `later`."""
    if columns is None:
        first, count = soon * width, width
    else:
        prefetch(starts, later)
        first, count = types.int64(starts[soon]), types.int64(starts[soon + 1] - starts[soon])
    for offset in range(0, min(count, _MOST_VALUES) + _LINE_VALUES - 1, _LINE_VALUES):
        prefetch(values, first + offset)
        if columns is not None:
            prefetch(columns, first + offset)
