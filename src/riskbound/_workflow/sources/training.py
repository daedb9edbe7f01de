"""Encoded training rows, with everything that travels with them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from riskbound._estimators.path import Fold
from riskbound._runtime.types import Array, Features
from riskbound._workflow.sources.split import make_folds

# Beyond this many rows there is one split, whose test part has a tenth of them or this many.
_FIVE_FOLDS_UP_TO, _MOST_TESTED = 60_000, 20_000
# A search with many fits a fold makes do with three folds beyond this many rows.
_FEWER_FOLDS_FROM = 5_000
# A sample keeps this many rows of every class, so that rare ones can still be learnt and scored.
_ROWS_OF_EACH_CLASS = 10
_WIDE_TEXT = 20_000


@dataclass(frozen=True)
class Dataset:
    """Rows in random order. `y` holds class indices, or the targets if `n_classes` is 0.

    `index` has the rows' positions in the dataset that they were taken from, if they were.
    """

    X: Features
    y: Array
    n_classes: int
    weights: Array
    groups: Array | None = None
    times: Array | None = None
    index: Array | None = None
    #: For each column of an ordinal X, its number of categories, or 0 for a number.
    n_categories: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_outputs(self) -> int:
        """The scores that a function gives each row."""
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def is_wide_text(self) -> bool:
        """Here kernels and stumps are far slower than linear models, and no more accurate."""
        return bool(sparse.issparse(self.X) and self.X.shape[1] > _WIDE_TEXT)

    def take(self, rows: Array | slice) -> "Dataset":
        return Dataset(
            self.X[rows],
            self.y[rows],
            self.n_classes,
            self.weights[rows],
            None if self.groups is None else self.groups[rows],
            None if self.times is None else self.times[rows],
            self.positions()[rows],
            self.n_categories,
        )

    def positions(self) -> Array:
        """The rows' positions among all the training rows that are in memory."""
        return np.arange(len(self)) if self.index is None else self.index

    def head(self, count: int) -> "Dataset":
        """A random sample of about `count` rows in which every class appears."""
        if count >= len(self):
            return self
        return self.take(self.subsample(np.arange(len(self)), count, _ROWS_OF_EACH_CLASS))

    def subsample(self, rows: Array, count: int, of_each_class: int) -> Array:
        """The first `count` of `rows`, and any later ones that a rare class needs."""
        chosen = np.arange(len(rows)) < count
        if self.n_classes:
            codes = self.y[rows]
            counts = np.bincount(codes[:count], minlength=self.n_classes)
            for code in np.flatnonzero(counts < of_each_class):
                chosen[np.flatnonzero(codes == code)[:of_each_class]] = True
        return rows[chosen]

    def once(self) -> Array:
        """The first row of each group."""
        if self.groups is None:
            return np.arange(len(self))
        return np.sort(np.unique(self.groups, return_index=True)[1])

    def reshuffled(self, seed: int) -> "Dataset":
        """The same rows in another order, which deals them into other folds."""
        generator = np.random.default_rng(seed)
        shuffled = self.take(generator.permutation(len(self)))
        if shuffled.groups is None:
            return shuffled
        names = generator.permutation(shuffled.groups.max() + 1)
        return replace(shuffled, groups=names[shuffled.groups])

    def priors(self) -> Array:
        """Each class's share of the weight."""
        return np.bincount(self.y, self.weights, self.n_classes) / self.weights.sum()

    def losses(self, rows: Array | slice, predictions: Array) -> Array:
        """Each row's mistake, or squared error."""
        truth = self.y[rows]
        return np.asarray(
            truth != predictions if self.n_classes else (truth - predictions) ** 2, float
        )

    def mean_loss(self, rows: Array | slice, predictions: Array) -> float:
        return float(np.average(self.losses(rows, predictions), weights=self.weights[rows]))

    def folds(self, *, few: bool = False) -> list[Fold]:
        """Fewer folds as the rows grow, since each is then both dearer and less noisy."""
        if len(self) > _FIVE_FOLDS_UP_TO:
            count, used = max(10, len(self) // _MOST_TESTED), 1
        else:
            count = used = 3 if few and len(self) > _FEWER_FOLDS_FROM else 5
        codes = self.y if self.n_classes else None
        return make_folds(count, used, codes, len(self), self.groups, self.times)
