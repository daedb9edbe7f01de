"""From a LIBSVM file's features to arrays whose size follows the non-zeros, not the indices."""

import numpy as np
from scipy import sparse

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array, Features
from riskbound._tables.read.libsvm import LibsvmData

# Rows this full are quicker as a dense array, which then takes at most seven times the memory.
_DENSE_SHARE = 0.1


def without_unused_columns(*matrices: Features) -> list[Features]:
    """Renumber the columns that any of the CSR matrices uses, alike in all of them."""
    used = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
    narrowed = []
    for matrix in matrices:
        indices = np.searchsorted(used, matrix.indices).astype(matrix.indptr.dtype)
        shape = (matrix.shape[0], max(1, len(used)))
        narrow = sparse.csr_array((matrix.data, indices, matrix.indptr), shape)
        narrowed.append(narrow.toarray() if narrow.nnz >= _DENSE_SHARE * np.prod(shape) else narrow)
    return narrowed


def serial_numbers(data: LibsvmData, source: str) -> Array:
    """The number under index 0 of each training row of a precomputed kernel."""
    features = data.features
    serials = np.zeros(features.shape[0])
    at = np.flatnonzero(features.indices == 0)
    serials[np.searchsorted(features.indptr, at, side="right") - 1] = features.data[at]
    bad = (serials < 1) | (serials >= features.shape[1]) | (serials != np.floor(serials))
    if bad.any():
        raise InputError(
            f"{source}, line {data.lines[bad.argmax()]}: with a precomputed kernel the first pair "
            f"must be 0:N, where N, from 1 to {features.shape[1] - 1}, is the row's serial number."
        )
    return serials.astype(np.int64)


def kernel_columns(data: LibsvmData, serials: Array, source: str) -> Array:
    """Each row's precomputed kernel values against the training rows with these serial numbers."""
    features, needed = data.features, int(serials.max(initial=0))
    reached = np.concatenate(
        [[0], np.cumsum((features.indices > 0) & (features.indices <= needed))]
    )
    if (short := np.diff(reached[features.indptr]) < needed).any():
        raise InputError(
            f"{source}, line {data.lines[short.argmax()]}: a precomputed kernel needs a value, "
            f"even if it is zero, at every index from 1 to {needed}."
        )
    return np.asarray(features[:, : needed + 1].toarray()[:, serials])
