"""Building an ONNX graph one operator at a time."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from riskbound._runtime.errors import InputError
from riskbound._runtime.version import __version__

# Old enough for every maintained runtime, and new enough for float64 in every operator used.
_IR_VERSION = 8
_OPSETS = {"": 17, "ai.onnx.ml": 2}
# Only a model with trees asks for these.
_TREES_IR_VERSION = 10
_TREES_OPSETS = {**_OPSETS, "ai.onnx.ml": 5}
# Protocol buffers end at 2 GiB; the rest is left for the nodes.
_MOST_BYTES = 1.9 * 2**30
_TERMS = 256

DOUBLE, INT64 = onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64


class Graph:
    """Values are known by name. An operand that is not a name becomes a constant."""

    def __init__(self, reserved: Sequence[str]) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._taken = set(reserved)
        self._serial = count()
        self._bytes = 0

    def input(self, name: str, dtype: type, *shape: int) -> str:
        """Declare an input with any number of rows."""
        self._inputs.append(_declared(name, np.dtype(dtype), shape))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        """Publish a value, adding underscores to its name if a column has that name."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_declared(name, np.dtype(dtype), shape))

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node, and return the name of its result."""
        names = [one if isinstance(one, str) else self._constant(one) for one in operands]
        result = self._fresh(operator)
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def columns(self, matrix: str, positions: Any) -> str:
        """Select columns."""
        return self.apply("Gather", matrix, np.asarray(positions, dtype=np.int64), axis=1)

    def as_numbers(self, flags: str) -> str:
        """True and false as 1.0 and 0.0."""
        return self.apply("Cast", flags, to=DOUBLE)

    def total(self, X: str, terms: Sequence[str], width: int) -> str:
        """The sum of terms with `width` columns, or zeros for each row of X if there are none."""
        if not terms:
            return self.apply("MatMul", self.columns(X, [0]), np.zeros((1, width)))
        return reduce(lambda total, term: self.apply("Add", total, term), terms)

    @staticmethod
    def parts(start: int, end: int) -> list[slice]:
        """Short runs of terms, so that a row needs a few kB however many there are."""
        return [slice(at, min(at + _TERMS, end)) for at in range(start, end, _TERMS)]

    def finish(self, metadata: Mapping[str, str]) -> onnx.ModelProto:
        has_trees = any(node.op_type == "TreeEnsemble" for node in self._nodes)
        opsets = _TREES_OPSETS if has_trees else _OPSETS
        model = helper.make_model(
            helper.make_graph(
                self._nodes, "riskbound", self._inputs, self._outputs, self._constants
            ),
            ir_version=_TREES_IR_VERSION if has_trees else _IR_VERSION,
            opset_imports=[helper.make_opsetid(*pair) for pair in opsets.items()],
            producer_name="riskbound",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(metadata))
        return model

    def reserve(self, n_bytes: int) -> None:
        """Refuse a graph that could not hold this many more bytes of constants."""
        if self._bytes + n_bytes > _MOST_BYTES:
            raise InputError(
                "The model's dense coefficients exceed the 2 GiB that an ONNX file can hold. "
                "Fit a linear model, such as --model logistic or --model ridge."
            )

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        self.reserve(array.nbytes)
        self._bytes += array.nbytes
        self._constants.append(numpy_helper.from_array(array, name := self._fresh("constant")))
        return name

    def _fresh(self, stem: str) -> str:
        return next(name for n in self._serial if (name := f"{stem}_{n}") not in self._taken)


def _declared(name: str, dtype: np.dtype[Any], shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(dtype), ["rows", *shape]
    )
