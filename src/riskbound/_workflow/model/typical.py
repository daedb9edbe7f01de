"""A few synthetic rows that stand for the training rows, as the reference of explanations.

Each column takes the means of its equal slices, so that it keeps its mean and its spread. They are
dealt to the rows by a draw from a Gaussian copula, so that columns which move together still do.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from riskbound._runtime.types import Array, Features
from riskbound._tables.encode.base import ColumnEncoder
from riskbound._tables.encode.categories import CategoryEncoder
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.numbers import NumberEncoder
from riskbound._tables.encode.sparse import SparseEncoder
from riskbound._tables.encode.text import TextEncoder
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.sources.training import Dataset

_TYPICAL_ROWS = 8
# Every value is a mean over at least this many rows, so none is one person's.
_ROWS_A_SLICE = 10
_SAMPLE_CELLS = 200_000
# Of this many draws, the one is kept whose mean prediction is nearest to the target's mean.
_DRAWS = 16


def with_typical_rows(predictor: Predictor, training: Dataset) -> Predictor:
    """The predictor with its `typical` rows, made from training rows that are in random order."""
    encoder = predictor.encoder
    parts = [(part, own) for part, own in spans(encoder) if not _is_words(part, encoder)]
    width = max(1, sum(1 if isinstance(p, CategoryEncoder) else p.width for p, _ in parts))
    sample = training.take(slice(max(_SAMPLE_CELLS // width, _ROWS_A_SLICE * _TYPICAL_ROWS)))
    count = int(np.clip(len(sample) // _ROWS_A_SLICE, 1, _TYPICAL_ROWS)) if parts else 1
    mixing = np.random.default_rng(0).normal(size=(_DRAWS, count, len(sample)))
    blocks = {
        own.start: _draw(part, sample.X[:, own], sample.y, mixing).reshape(-1, part.width)
        for part, own in parts
    }
    X = _joined(encoder, blocks, _DRAWS * count)
    mean = (
        training.priors() if training.n_classes else np.average(training.y, None, training.weights)
    )
    misses = predictor.output(X).reshape(_DRAWS, count, -1).mean(axis=1) - mean
    best = int(np.abs(misses).sum(axis=1).argmin())
    return replace(predictor, typical=X[best * count : (best + 1) * count])


def typical_rows(predictor: Predictor) -> Array:
    """(rows, features), dense. A format 1 file has only medians, and its categories in turn."""
    if (saved := predictor.typical) is not None:
        return np.asarray(saved.toarray() if sparse.issparse(saved) else saved)
    encoder = predictor.encoder
    varied = any(isinstance(part, CategoryEncoder) for part in encoder.parts)
    rows = np.zeros((_TYPICAL_ROWS if varied else 1, encoder.width))
    for part, own in spans(encoder):
        if isinstance(part, NumberEncoder):
            rows[:, own][:, : len(part.columns)] = _medians(part)
        elif isinstance(part, CategoryEncoder) and part.slots:
            rows[:, own] = one_hot(np.resize(part.slots, len(rows)), part.width)
    return rows


def spans(encoder: Encoder) -> Iterator[tuple[ColumnEncoder, slice]]:
    """Each part that has features, and their positions."""
    start = 0
    for part in encoder.parts:
        if part.width:
            yield part, slice(start, start + part.width)
        start += part.width


def one_hot(slots: Array, width: int) -> Array:
    """A category's features, along a new last axis. The slot -1 sets none."""
    return np.asarray(slots[..., None] == np.arange(width), np.float64)


def _is_words(part: ColumnEncoder, encoder: Encoder) -> bool:
    """Features that are nearly always zero, as they then are in every typical row."""
    if isinstance(part, SparseEncoder):
        return part.counts or encoder.sparse
    return isinstance(part, TextEncoder)


def _draw(part: ColumnEncoder, X: Features, y: Array, mixing: Array) -> Array:
    """(draws, rows, features) for one part, whose features in the sample are X."""
    if isinstance(part, CategoryEncoder):
        codes = np.asarray(X @ np.arange(1, part.width + 1)).astype(np.intp)
        by_target = np.argsort(np.bincount(codes, y) / np.bincount(codes).clip(1), kind="stable")
        ranks = np.argsort(by_target)[codes, None]
        middles = _slices(ranks, mixing.shape[1])[:, len(ranks) // 2]
        return one_hot(by_target[_dealt(middles, ranks, mixing)[..., 0]] - 1, part.width)
    X = X.toarray() if sparse.issparse(X) else X
    slices = _slices(X, mixing.shape[1])
    # The mean of equal values may differ from them in its last digit.
    means = slices.mean(axis=1).clip(slices[:, 0], slices[:, -1])
    rows = _dealt(means, X, mixing)
    if isinstance(part, NumberEncoder):
        flags = rows[..., len(part.columns) :] = rows[..., len(part.columns) :].round()
        flagged = part.flagged
        rows[..., flagged] = np.where(flags, _medians(part)[flagged], rows[..., flagged])
    return rows


def _slices(sample: Array, count: int) -> Array:
    """(count, rows, columns): each column sorted, and repeated so that it divides evenly."""
    return np.repeat(np.sort(sample, axis=0), count, axis=0).reshape(count, *sample.shape)


def _dealt(values: Array, sample: Array, mixing: Array) -> Array:
    """Each column's sorted `values`, ordered as normal draws with the sample's covariance are."""
    draws = np.tensordot(mixing, sample - sample.mean(axis=0), axes=1)
    ranks = draws.argsort(axis=1, kind="stable").argsort(axis=1)
    return np.take_along_axis(values[None], ranks, axis=1)


def _medians(part: NumberEncoder) -> Array:
    return np.asarray((part.fill - part.centre) / part.scale)


def _joined(encoder: Encoder, blocks: dict[int, Array], n_rows: int) -> Features:
    """Rows as the encoder would give them, from blocks by their first feature; the rest is zero."""
    whole = [
        sparse.csr_array(blocks.get(own.start, (n_rows, part.width)), dtype=np.float64)
        for part, own in spans(encoder)
    ]
    X = sparse.hstack(whole, format="csr")
    return X if encoder.sparse else X.toarray()
