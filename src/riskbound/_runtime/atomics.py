"""Atomic operations on an int64 array, by which compiled loops on several threads take turns.

Waking a thread through Python takes tens of microseconds; these take well under one.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


@intrinsic
def observe(_: Any, array: Any, index: Any) -> Any:
    """Read a number, and with it all that the thread which raised it had written."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature, values)
        return builder.load_atomic(pointer, "acquire", 8, typ=ir.IntType(64))

    return types.int64(array, types.intp), generate


@intrinsic
def raise_to(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Raise a number to at least `value`, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature, values)
        return builder.atomic_rmw("max", pointer, values[2], "acq_rel")

    return types.int64(array, types.intp, types.int64), generate


@intrinsic
def yield_core(_: Any) -> Any:
    """Let another thread run on this core, if one is waiting."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, _YIELD), [])

    return types.void(), generate
