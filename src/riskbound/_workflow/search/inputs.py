"""The encoder's features in the form that each family takes."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskbound._functions.feature_map import FeatureMap
from riskbound._functions.linear import LinearFunction
from riskbound._runtime.types import Array
from riskbound._tables.encode.categories import CategoryEncoder
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.numbers import NumberEncoder
from riskbound._tables.encode.sparse import SparseEncoder
from riskbound._tables.encode.text import TextEncoder
from riskbound._workflow.families.family import Encoding, Unsuited
from riskbound._workflow.families.landmarks import indicators
from riskbound._workflow.families.linear import RIDGE
from riskbound._workflow.sources.split import make_folds
from riskbound._workflow.sources.training import Dataset

# More sparse features than this are treated as words.
_MOST_SPARSE = 2_000
_TEXT_FOLDS = 5
_PENALTIES, _PENALTY_ROWS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0), 5_000


class _TextScores(NamedTuple):
    """`coef` is (words, scores). `out_of_fold` is what it would give rows that it had not seen."""

    coef: Array
    out_of_fold: Array


class Inputs:
    """For rows with a transformed target. Words are scored once, for all the families."""

    def __init__(self, encoder: Encoder, data: Dataset) -> None:
        self._encoder, self._data = encoder, data
        self._words = np.concatenate(
            [np.full(part.width, _is_text(part, encoder)) for part in encoder.parts]
        ).astype(bool)

    def encoded(self, encoding: Encoding) -> tuple[Dataset, FeatureMap | None]:
        """The rows in this encoding, and the map to it if it differs from the encoder's."""
        data, words = self._data, self._words
        if encoding == "onehot" or (encoding == "compact" and not words.any()):
            return data, None
        if words.all():
            raise Unsuited("the features are all words, which linear models weigh best")
        source, values = np.arange(len(words)), np.ones(len(words))
        gaps = flags = np.empty(0, np.int64)
        start = 0
        for part in self._encoder.parts if encoding == "ordinal" else ():
            own = slice(start, start + part.width)
            if isinstance(part, CategoryEncoder):
                source[own], values[own] = start, np.arange(1, part.width + 1)
            elif isinstance(part, NumberEncoder):
                gaps, flags = start + part.flagged, np.arange(start + len(part.columns), own.stop)
            start = own.stop
        kept = np.setdiff1d(np.flatnonzero(~words), flags)
        if len(kept) == len(words) and values.max() == 1:
            return data, None
        firsts, columns, counts = np.unique(source[kept], return_inverse=True, return_counts=True)
        matrix = sparse.csr_array((values[kept], (kept, columns)), (len(words), len(firsts)))
        inputs = FeatureMap(
            matrix,
            encoding == "ordinal",
            np.searchsorted(firsts, gaps),
            flags,
        )
        X, n_categories = inputs(data.X), np.where(counts > 1, counts + 1, 0)
        if words.any():
            coef, out_of_fold = self._text_scores
            weights = np.zeros((len(words), coef.shape[1]))
            weights[words] = coef
            inputs = replace(inputs, matrix=sparse.hstack([matrix, weights], format="csr"))
            X = (
                sparse.hstack([X, out_of_fold], "csr")
                if sparse.issparse(X)
                else np.hstack([X, out_of_fold])
            )
            n_categories = np.append(n_categories, np.zeros(coef.shape[1], int))
        return replace(data, X=X, n_categories=n_categories), inputs

    @cached_property
    def _text_scores(self) -> _TextScores:
        """Ridge on the words alone. In-sample scores would look far better than new rows' will."""
        data = self._data
        X, Y = data.X[:, np.flatnonzero(self._words)], indicators(data.y, data.n_classes)
        folds = make_folds(_TEXT_FOLDS, _TEXT_FOLDS, None, len(data), data.groups, None)
        train, test = (rows[:_PENALTY_ROWS] for rows in folds[0])

        def fit(rows: Array | slice, alpha: float) -> LinearFunction:
            function: LinearFunction = (
                RIDGE.build({"alpha": alpha}).fit(X[rows], Y[rows], data.weights[rows])._function
            )
            return function

        alpha = min(
            _PENALTIES, key=lambda a: np.square(fit(train, a).scores(X[test]) - Y[test]).sum()
        )
        whole, scores = fit(slice(None), alpha), np.zeros(Y.shape)
        for fold in folds:
            scores[fold.test] = fit(fold.train, alpha).scores(X[fold.test]) - whole.intercept
        spread = scores.std() or 1.0
        return _TextScores(whole.coef.T / spread, scores / spread)


def _is_text(part: object, encoder: Encoder) -> bool:
    if isinstance(part, SparseEncoder):
        return part.counts or (encoder.sparse and part.width > _MOST_SPARSE)
    return isinstance(part, TextEncoder)
