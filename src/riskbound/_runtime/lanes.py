"""Short vectors of numbers for compiled loops.

Numba vectorises neither a running argmax, nor `exp`, nor a block of sums held in registers.
A `Lanes` value is an LLVM vector, which the compiler maps to whatever registers the processor
has. It supports + - * / with another such value or with a scalar, and the functions below. Lanes
of integers support only + and -.
Loads and stores take a flat offset into a contiguous array and check no bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial

# A line is two AVX2 registers, so six running sums and their operands just fill the sixteen.
LINE_BYTES = 64
# A strip is eight: enough independent sums to hide the latency of a multiply-add.
STRIP_BYTES = 256

# By float width: the mantissa's bits, the degree of a polynomial within a few roundings of 2^x on
# [-1/2, 1/2], and the exponent below which 2^x is taken as zero, which keeps off subnormals.
_EXP2 = {32: (23, 5, -60.0), 64: (52, 10, -1000.0)}


class Lanes(types.Type):
    def __init__(self, dtype: Any, n_bytes: int) -> None:
        self.dtype = dtype
        self.count = 8 * n_bytes // dtype.bitwidth
        super().__init__(f"Lanes({dtype} x {self.count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _first_lanes(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with each scalar repeated in every lane."""
    lanes = signature.return_type
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), lanes.count), None)

    def spread(value: Any, kind: Any) -> Any:
        scalar = context.cast(builder, value, kind, lanes.dtype)
        first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, everywhere)

    return [
        value if isinstance(kind, Lanes) else spread(value, kind)
        for value, kind in zip(values, signature.args, strict=True)
    ]


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code generator of an intrinsic that treats each lane alike."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature, values))

    return _first_lanes(*kinds)(*kinds), generate


def _define_operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda left, right: _first_lanes(left, right)

    @lower_builtin(symbol, Lanes, Lanes)
    @lower_builtin(symbol, Lanes, types.Number)
    @lower_builtin(symbol, types.Number, Lanes)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature, values)
        if isinstance(signature.return_type.dtype, types.Integer):
            return {"fadd": builder.add, "fsub": builder.sub}[instruction](*operands)
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _is_flat(array: Any) -> bool:
    """A strided array fails to compile, instead of being misread."""
    return bool(array.layout == "C")


def _address(context: Any, builder: Any, array: Any, values: Any, lanes: Lanes) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    pointer = builder.gep(data, [values[1]])
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _load(array: Any, n_bytes: int) -> Any:
    lanes = Lanes(array.dtype, n_bytes)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, lanes)
        return builder.load(address, align=4, typ=context.get_value_type(lanes))

    return (lanes(array, types.intp), generate) if _is_flat(array) else None


@intrinsic
def line(_: Any, array: Any, offset: Any) -> Any:
    """Load LINE_BYTES."""
    return _load(array, LINE_BYTES)


@intrinsic
def strip(_: Any, array: Any, offset: Any) -> Any:
    """Load STRIP_BYTES."""
    return _load(array, STRIP_BYTES)


@intrinsic
def four(_: Any, array: Any, offset: Any) -> Any:
    """Load four floats of either width, as float64."""
    stored, wide = Lanes(array.dtype, array.dtype.bitwidth // 2), Lanes(types.float64, 32)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, stored)
        loaded = builder.load(address, align=4, typ=context.get_value_type(stored))
        return builder.fpext(loaded, context.get_value_type(wide))

    return (wide(array, types.intp), generate) if _is_flat(array) else None


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """Load `count` items, which must be a constant."""
    if not isinstance(count, types.IntegerLiteral) or not _is_flat(array):
        return None
    signature, generate = _load(array, count.literal_value * array.dtype.bitwidth // 8)
    return signature.return_type(array, types.intp, count), generate


@intrinsic
def fields(_: Any, array: Any, offset: Any) -> Any:
    """Load eight records of four 32-bit items, and return the eight lanes of each field.

    The records come in the order 0, 2, 4, 6, 1, 3, 5, 7, as it is slow to move an item from one
    half of a register to the other.
    """
    lanes = Lanes(array.dtype, 32)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, lanes)
        kind, mask = context.get_value_type(lanes), ir.VectorType(ir.IntType(32), 8)
        a, b, c, d = (
            builder.load(
                builder.gep(address, [ir.IntType(32)(i)], source_etype=kind), align=4, typ=kind
            )
            for i in range(4)
        )

        def mix(left: Any, right: Any, *half: int) -> Any:
            return builder.shuffle_vector(left, right, mask([*half, *(i + 4 for i in half)]))

        pairs = [(mix(a, b, *half), mix(c, d, *half)) for half in ((0, 8, 1, 9), (2, 10, 3, 11))]
        found = [mix(*pair, *half) for pair in pairs for half in ((0, 1, 8, 9), (2, 3, 10, 11))]
        return context.make_tuple(builder, signature.return_type, found)

    return (types.UniTuple(lanes, 4)(array, types.intp), generate) if _is_flat(array) else None


@intrinsic
def to_float32(_: Any, integers: Any) -> Any:
    """Convert lanes of signed integers."""
    floats = Lanes(types.float32, 4 * integers.count)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(floats))

    return floats(integers), generate


@intrinsic
def count_below(_: Any, lanes: Any, limit: Any) -> Any:
    """How many of the lanes are less than a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        below = builder.fcmp_ordered("<", *_operands(context, builder, lanes(lanes, limit), values))
        bits = builder.bitcast(below, ir.IntType(lanes.count))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(lanes, limit), generate


def _count(array: Any, n_bytes: int) -> Any:
    count = Lanes(array.dtype, n_bytes).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def line_length(_: Any, array: Any) -> Any:
    """How many of the array's items make a line. Unlike `itemsize`, it is a constant."""
    return _count(array, LINE_BYTES)


@intrinsic
def strip_length(_: Any, array: Any) -> Any:
    return _count(array, STRIP_BYTES)


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """Load one scalar, without the test for a negative index."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return (array.dtype(array, types.intp), generate) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, lanes), align=4)

    fits = _is_flat(array) and array.dtype == lanes.dtype
    return (types.void(array, types.intp, lanes), generate) if fits else None


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """Lanes of the same kind as `like`, each holding `value`."""
    return _lanewise(lambda builder, like, value: value, like, value)


@intrinsic
def positions(_: Any, like: Any) -> Any:
    """0, 1, 2, ... in lanes of the same kind as `like`."""
    return _lanewise(lambda _, x: ir.Constant(x.type, [*map(float, range(like.count))]), like)


def _if_greater(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left > right, and `otherwise` in the rest."""
    return _lanewise(_if_greater, left, right, then, otherwise)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _lanewise(lambda builder, a, b: _if_greater(builder, a, b, a, b), left, right)


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Any:
    return _lanewise(lambda builder, a, b: _if_greater(builder, b, a, a, b), left, right)


def _reduction(lanes: Lanes, combine: Callable[..., Any]) -> Any:
    """Fold the upper half onto the lower until one lane is left: always the same order."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            mask = ir.VectorType(ir.IntType(32), half)
            low, high = (
                builder.shuffle_vector(vector, vector, mask([*range(start, start + half)]))
                for start in (0, half)
            )
            vector = combine(builder, low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.dtype(lanes), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    return _reduction(lanes, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    return _reduction(lanes, lambda builder, a, b: _if_greater(builder, a, b, a, b))


def _exp2_terms(degree: int) -> list[float]:
    """1 + x p(x), where p is the Taylor series of (2^x - 1) / x less its last Chebyshev terms."""
    taylor = Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 18)])
    economised = taylor.convert(domain=[-0.5, 0.5], kind=Chebyshev).truncate(degree)
    return [1.0, *map(float, economised.convert(kind=Polynomial).coef)]


def _horner(builder: Any, terms: list[Any], x: Any) -> Any:
    value = terms[-1]
    for term in terms[-2::-1]:
        value = builder.fadd(builder.fmul(value, x, flags=["contract"]), term, flags=["contract"])
    return value


@intrinsic
def exp2(_: Any, lanes: Any) -> Any:
    """2^x for x up to 100: a polynomial in x - round(x), with round(x) added to its exponent."""
    mantissa, degree, floor = _EXP2[lanes.dtype.bitwidth]
    integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), lanes.count)

    def emit(builder: Any, x: Any) -> Any:
        def constant(value: float, kind: Any = x.type) -> Any:
            return ir.Constant(kind, [value] * lanes.count)

        # Adding this pushes the fraction out of the mantissa and leaves round(x) in its low bits.
        rounder = constant(1.5 * 2**mantissa)
        rounded = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(rounded, rounder))
        # Even and odd terms apart: two short chains of dependent steps run faster than one long.
        terms, square = [*map(constant, _exp2_terms(degree))], builder.fmul(fraction, fraction)
        halves = [_horner(builder, terms[parity::2], square) for parity in range(2)]
        power = _horner(builder, halves, fraction)
        exponent = builder.shl(builder.bitcast(rounded, integers), constant(mantissa, integers))
        power = builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), x.type)
        return _if_greater(builder, x, constant(floor), power, constant(0.0))

    return _lanewise(emit, lanes)
