"""One pass over the training rows, for their fingerprint and for copies of held-out rows."""

from typing import NamedTuple

import numpy as np

from riskbound._matrices.partitions import Partition, StreamedPartitions
from riskbound._runtime.types import Array
from riskbound._workflow.fingerprint import ANY_HASH
from riskbound._workflow.stream.hashing import row_hashes

# The fingerprint needs only the least hashes; this many also show how often rows repeat.
_LEAST = 2**16
# A hash is looked for only if a wanted one has the same leading bits.
_LEADING_BITS = 20


class Recognised(NamedTuple):
    """The least of the rows' hashes, with their repeats, and the wanted ones that some row has."""

    least: Array
    found: Array


def recognise(partitions: StreamedPartitions, wanted: Array) -> Recognised:
    wanted, shift = np.unique(wanted), np.uint64(64 - _LEADING_BITS)
    leading = np.zeros(2**_LEADING_BITS, dtype=bool)
    leading[wanted >> shift] = True
    found, least = np.zeros(len(wanted), dtype=bool), [np.empty(0, np.uint64)]
    cut = np.uint64(ANY_HASH)

    def visit(part: Partition) -> Array:
        hashes = row_hashes(part.X, part.y)
        likely = hashes[leading.take((hashes >> shift).view(np.int64), mode="clip")]
        places = np.searchsorted(wanted, likely).clip(max=len(wanted) - 1)
        found[places[wanted[places] == likely]] = True
        return hashes[hashes <= cut]

    for hashes in partitions.map(visit):
        least.append(hashes)
        if sum(map(len, least)) > 2 * _LEAST:
            least = [np.partition(np.concatenate(least), _LEAST - 1)[:_LEAST]]
            cut = least[0][-1]
    return Recognised(np.sort(np.concatenate(least))[:_LEAST], wanted[found])
