"""svm-scale: each feature's range mapped onto one interval, and the file that keeps the ranges."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskbound._interchange.libsvm.text import Line, exactly, format_rows, read_lines
from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.files import PathLike, atomic_write
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features
from riskbound._tables.limits import MAX_FEATURE_INDEX
from riskbound._tables.read.libsvm import LibsvmData
from riskbound._tables.wording import quoted

# Scaling can fill in the zeros, so the output is made this many values at a time.
_BLOCK_VALUES = 2**18


class Interval(NamedTuple):
    lower: float
    upper: float

    def checked(self, flags: str) -> "Interval":
        if not -math.inf < self.lower < self.upper < math.inf:
            raise InputError(
                f"{flags} must give a finite lower limit below the upper one, "
                f"not {self.lower:g} and {self.upper:g}."
            )
        return self

    def place(self, values: Array, least: Array | float, greatest: Array | float) -> Array:
        """Map least to lower and greatest to upper, in LIBSVM's order of operations."""
        with np.errstate(all="ignore"):
            between = self.lower + (self.upper - self.lower) * (values - least) / (greatest - least)
        return np.where(
            values == least, self.lower, np.where(values == greatest, self.upper, between)
        )


class LabelScaling(NamedTuple):
    target: Interval
    observed: Interval


@dataclass(frozen=True)
class Ranges:
    """The least and greatest value at each of the ascending `indices`; others are left out."""

    target: Interval
    indices: Array
    least: Array
    greatest: Array
    labels: LabelScaling | None = None

    @classmethod
    def fit(cls, features: Features, target: Interval) -> "Ranges":
        """A row without an index has 0 there. Constant features get no range."""
        indices, places, counts = np.unique(
            features.indices, return_inverse=True, return_counts=True
        )
        has_zero = counts < features.shape[0]
        least, greatest = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
        np.minimum.at(least, places, features.data)
        np.maximum.at(greatest, places, features.data)
        varies = least < greatest
        return cls(target, indices[varies], least[varies], greatest[varies])


def scaled_text(data: LibsvmData, ranges: Ranges, source: str) -> Iterator[str]:
    """The scaled file in pieces, with six significant digits and without zeros."""
    labels = data.labels
    if ranges.labels is not None:
        labels = ranges.labels.target.place(labels, *ranges.labels.observed)
        if (bad := ~np.isfinite(labels)).any():
            line = data.lines[bad.argmax()]
            raise InputError(
                f"{source}, line {line}: the label cannot be scaled by so small a range."
            )
    at_zero = ranges.target.place(np.zeros(1), ranges.least, ranges.greatest)
    filled = np.flatnonzero(at_zero)
    per_row = len(filled) + data.features.nnz // len(labels) + 1
    written = 0
    for rows in blocks(len(labels), max(1, _BLOCK_VALUES // per_row)):
        scaled = _scaled(data.features[rows], ranges, filled)
        written += scaled.nnz
        yield "".join(
            format_rows((f"{label:.17g}" for label in labels[rows].tolist()), scaled, "%g")
        )
    if written > data.features.nnz:
        warn(
            f"Scaling raised the number of non-zeros from {data.features.nnz:,} to {written:,}. "
            "If the features are sparse and not negative, use -l 0."
        )


def _scaled(features: Features, ranges: Ranges, filled: Array) -> Features:
    """`filled` are the places in `ranges` at which 0 is scaled to something else."""
    count, width = features.shape[0], max(1, len(ranges.indices))
    known = np.isin(features.indices, ranges.indices)
    rows = np.repeat(np.arange(count), np.diff(features.indptr))[known]
    stored = rows * width + np.searchsorted(ranges.indices, features.indices[known])
    zeros = (np.arange(count)[:, None] * width + filled).ravel()
    # Where a cell is in both, the stored value comes first and is the one kept.
    cells, first = np.unique(np.concatenate([stored, zeros]), return_index=True)
    values = np.concatenate([features.data[known], np.zeros(len(zeros))])[first]
    rows, places = np.divmod(cells, width)
    values = ranges.target.place(values, ranges.least[places], ranges.greatest[places])
    kept = values != 0
    parts = (
        values[kept],
        ranges.indices[places[kept]],
        np.searchsorted(rows[kept], np.arange(count + 1)),
    )
    return sparse.csr_array(parts, (count, int(ranges.indices.max(initial=0)) + 1))


def warn_of_index_zero(ranges: Ranges, source: str) -> None:
    """svm-scale neither fills in a feature 0 that a row omits nor saves its range; we do both."""
    if 0 in ranges.indices:
        warn(
            f"{source} has a feature with index 0, which is scaled and saved like any other, "
            "unlike in svm-scale. If it holds a precomputed kernel's serial numbers, do not scale "
            "the file."
        )


def with_index_zero(ranges: Ranges, data: LibsvmData, path: PathLike) -> Ranges:
    """svm-scale saves no range for feature 0, and on restoring takes it from the data at hand."""
    own = Ranges.fit(data.features, ranges.target)
    if 0 in ranges.indices or 0 not in own.indices:
        return ranges
    warn(
        f"{path} has no range for index 0, so as in svm-scale that feature is scaled by its range "
        "in this file. To scale all files alike, save the ranges with riskbound libsvm scale -s."
    )
    return replace(
        ranges,
        indices=np.r_[0, ranges.indices],
        least=np.r_[own.least[0], ranges.least],
        greatest=np.r_[own.greatest[0], ranges.greatest],
    )


def warn_of_lost_features(data: LibsvmData, ranges: Ranges, path: PathLike) -> None:
    """Name the features that vary in the data but have no range, and so are left out."""
    if len(lost := np.setdiff1d(Ranges.fit(data.features, ranges.target).indices, ranges.indices)):
        warn(f"{path} has no range for the features {listing(lost)}, so they are scaled to 0.")


def write_ranges(ranges: Ranges, path: PathLike) -> None:
    lines = [] if ranges.labels is None else ["y", *map(exactly, ranges.labels)]
    lines += ["x", exactly(ranges.target)]
    for index, *limits in zip(ranges.indices, ranges.least, ranges.greatest, strict=True):
        lines.append(f"{index} {exactly(limits)}")
    with atomic_write(path) as scratch:
        scratch.write_text("\n".join(lines) + "\n", newline="\n")


def read_ranges(path: PathLike) -> Ranges:
    """An optional section y of two intervals, then a section x: an interval and the ranges."""
    lines = list(read_lines(path))
    if not lines:
        raise InputError(f"{path} is empty, so it is not a range file.")
    start = 3 if lines[0].text == "y" else 0
    if start < len(lines) and lines[start].text != "x":
        raise lines[start].refusal(
            f"a range file has the line x here, not {quoted(lines[start].text)}"
        )
    if len(lines) < start + 2:
        raise lines[-1].refusal("the range file ends here, before the limits of its section x")
    labels = LabelScaling(_target(lines[1]), _range(lines[2], 2)) if start else None
    target = _target(lines[start + 1])
    found: dict[int, Interval] = {}
    for line in lines[start + 2 :]:
        index = line.numbers(line.text.split(), 3, "a feature's range")[0]
        if not (index.is_integer() and 0 <= index <= MAX_FEATURE_INDEX):
            raise line.refusal(f"{quoted(line.text.split()[0])} is not a feature's index")
        if index in found:
            raise line.refusal(f"the feature {index:.0f} is given twice")
        found[int(index)] = _range(line, 3)
    indices = sorted(index for index, (least, greatest) in found.items() if least < greatest)
    least, greatest = np.array([found[index] for index in indices]).reshape(-1, 2).T
    return Ranges(target, np.array(indices, dtype=np.int64), least, greatest, labels)


def _range(line: Line, count: int) -> Interval:
    interval = Interval(*line.numbers(line.text.split(), count, "this line")[-2:])
    if interval.lower > interval.upper:
        raise line.refusal("the lower limit is above the upper one")
    return interval


def _target(line: Line) -> Interval:
    return _range(line, 2).checked(f"{line.source}, line {line.number}")
