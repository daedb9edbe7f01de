"""Dot products of wide sparse rows, such as documents, with a group of vectors.

The few columns that many of the vectors use are laid out densely, and multiplied a strip at a time.
Each of the others has a list of the vectors that use it: an inverted index.
"""

import numpy as np

from riskbound._kernels.rows import Rows
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import filled, item, store, strip, strip_length
from riskbound._runtime.types import Array

#: Vectors to a group. Looking a row's columns up once serves them all.
GROUP = 256
# A list's entry costs as much as this many bytes of a dense column.
_BYTES_AN_ENTRY = 96
# A listed column's slot is its list's start times this, plus its length. A dense one's is negative.
_LENGTHS = 64
# Rows that meet a strip of the dense columns while it is in the cache.
_BATCH = 32


@compiled(internal=True)
def wide_dots(
    X: Rows, rows: Array, Z: Rows, vectors: Array, scale: float, slots: Array, dots: Array
) -> None:
    """Write scale X[rows] Z[vectors]' to `dots`, with GROUP values to a row.

    `slots` has a zero for each column, and is left so.
    """
    lanes, dtype = strip_length(dots), dots.dtype
    used, n_dense, n_listed = _assign_slots(
        Z, vectors, GROUP * dots.itemsize // _BYTES_AN_ENTRY, slots
    )
    n_strips = -(-len(vectors) // lanes)
    panel = np.zeros(n_strips * n_dense * lanes, dtype)
    owners, listed = np.empty(n_listed, np.uint16), np.empty(n_listed, dtype)
    for k in range(len(vectors)):
        for entry in range(item(Z.starts, vectors[k]), item(Z.starts, vectors[k] + 1)):
            column, value = np.uint64(item(Z.columns, entry)), scale * item(Z.values, entry)
            slot = item(slots, column)
            if slot < 0:
                panel[(k // lanes * n_dense - slot - 1) * lanes + k % lanes] = value
            else:
                at = np.uint64(slot // _LENGTHS + slot % _LENGTHS)
                owners[at], listed[at], slots[column] = k, value, slot + 1

    longest = 0
    for row in rows:
        longest = max(longest, X.starts[row + 1] - X.starts[row])
    room = _BATCH * min(longest, n_dense) + 1
    places, factors, ends = (
        np.empty(room, np.int64),
        np.empty(room, dtype),
        np.zeros(_BATCH + 1, np.int64),
    )
    found = np.empty(longest + 1, np.int64)
    zeros = filled(strip(dots, 0), 0)
    for top in range(0, len(rows), _BATCH):
        batch, count = rows[top : top + _BATCH], 0
        for i in range(len(batch)):
            hits, out = 0, (top + i) * GROUP
            # Sorted without branches, which could not be predicted.
            for entry in range(item(X.starts, batch[i]), item(X.starts, batch[i] + 1)):
                slot = item(slots, item(X.columns, entry))
                places[np.uint64(count)], factors[np.uint64(count)] = (
                    -slot - 1,
                    item(X.values, entry),
                )
                found[np.uint64(hits)] = entry
                count, hits = count + (slot < 0), hits + (slot > 0)
            ends[i + 1] = count
            for part in range(n_strips):
                store(dots, out + part * lanes, zeros)
            for hit in range(hits):
                entry = item(found, hit)
                span, factor = np.uint64(item(slots, item(X.columns, entry))), item(X.values, entry)
                start = span // np.uint64(_LENGTHS)
                for post in range(start, start + span % np.uint64(_LENGTHS)):
                    dots[np.uint64(out) + owners[post]] += factor * listed[post]
        for part in range(n_strips):
            for i in range(len(batch)):
                out = (top + i) * GROUP + part * lanes
                sums = strip(dots, out)
                for k in range(item(ends, i), item(ends, i + 1)):
                    sums = sums + item(factors, k) * strip(
                        panel, (part * n_dense + item(places, k)) * lanes
                    )
                store(dots, out, sums)
    for met in used:
        slots[met] = 0


@compiled(internal=True)
def _assign_slots(Z: Rows, vectors: Array, dense_from: int, slots: Array) -> tuple[Array, int, int]:
    """Give each column an empty list or a dense place. Returns the columns, and the room needed."""
    n_entries = 0
    for j in vectors:
        n_entries += Z.starts[j + 1] - Z.starts[j]
    used, n_used = np.empty(n_entries + 1, np.uint32), 0
    for j in vectors:
        for entry in range(Z.starts[j], Z.starts[j + 1]):
            met = np.uint32(item(Z.columns, entry))
            used[np.uint64(n_used)] = met
            n_used += int(item(slots, met) == 0)
            slots[met] += 1
    n_dense = n_listed = 0
    for column in used[:n_used]:
        count = item(slots, column)
        if count >= dense_from:
            n_dense += 1
            slots[column] = -n_dense
        else:
            slots[column] = n_listed * _LENGTHS
            n_listed += count
    return used[:n_used], n_dense, n_listed
