"""Names for the arrays that pass between layers."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Validated features: a finite float32 or float64 ndarray, or a canonical SciPy CSR array.
# SciPy ships no types, so the union cannot be spelled out.
Features: TypeAlias = Any
