"""The fingerprint's hashes again, compiled, as a streamed fit needs them for every row."""

import numpy as np
from scipy import sparse

from riskbound._matrices.matrix import read_only
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array, Features
from riskbound._workflow.evaluation import fingerprint

_mix = compiled(fingerprint.mix, inline=True)


def salted(units: Array, salt: np.uint64) -> Array:
    """mix(units + salt)."""
    keys = np.empty(len(units), np.uint64)
    _salt(read_only(units), salt, keys)
    return keys


def row_hashes(X: Features, y: Array) -> Array:
    """As `fingerprint.row_hashes`."""
    if sparse.issparse(X):
        return fingerprint.row_hashes(X, y)
    hashes = fingerprint.bits(y)
    _add_rows(read_only(X), fingerprint.feature_keys(X.shape[1]), hashes)
    return hashes


@compiled
def _salt(units: Array, salt: np.uint64, keys: Array) -> None:
    for row in range(len(units)):
        keys[row] = _mix(units[row] + salt)


@compiled
def _add_rows(X: Array, keys: Array, hashes: Array) -> None:
    for row in range(len(X)):
        total = np.uint64(0)
        for j in range(len(keys)):
            rounded = np.float32(np.float32(X[row, j]) + np.float32(0))
            total += np.uint64(rounded.view(np.uint32)) * keys[j]
        hashes[row] = _mix(_mix(total) + hashes[row])
