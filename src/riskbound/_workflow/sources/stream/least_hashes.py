"""The least hashes of the training rows, which are all that their fingerprint needs."""

from collections.abc import Iterable

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.fingerprint import ANY_HASH, SKETCH_SIZE

# Enough to tell the share of rows that have a twin.
_MOST_REPEATS = 16


class LeastHashes:
    """Keeps the least SKETCH_SIZE distinct hashes, with their repeats, in bounded memory."""

    def __init__(self) -> None:
        self._parts, self._cut = [np.empty(0, np.uint64)], np.uint64(ANY_HASH)

    def add(self, batches: Iterable[Array]) -> "LeastHashes":
        for hashes in batches:
            self._parts.append(hashes[hashes <= self._cut])
            if sum(map(len, self._parts[1:])) > 2 * SKETCH_SIZE:
                self._parts = [self.hashes()]
        return self

    def hashes(self) -> Array:
        values, counts = np.unique(np.concatenate(self._parts), return_counts=True)
        if len(values) >= SKETCH_SIZE:
            self._cut = values[SKETCH_SIZE - 1]
        return np.repeat(values[:SKETCH_SIZE], counts[:SKETCH_SIZE].clip(max=_MOST_REPEATS))
