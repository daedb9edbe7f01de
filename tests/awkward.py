"""Small seeded inputs on which solvers are known to hang, or to go wrong in silence.

``AWKWARD[name](seed)`` builds one. Where it has a `twin`, that is the same mathematical problem
in a harmless form: a fit on the case, scored on ``case.X[case.twin_rows]``, must agree with a fit
on the twin, scored on ``twin.X``. Binary labels are -1 and +1.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Awkward:
    X: object
    y: np.ndarray
    weights: np.ndarray | None = None
    settings: dict = field(default_factory=dict)  # estimator parameters that the case needs
    twin: "Awkward | None" = None
    twin_rows: object = field(default_factory=lambda: slice(None))
    refusal: str | None = None  # a pattern that the error must match
    regression: bool = False

    def configure(self, estimator):
        """Give `estimator` those of the case's settings that it has."""
        known = estimator.get_params()
        return estimator.set_params(**{k: v for k, v in self.settings.items() if k in known})

    def fit(self, estimator):
        return self.configure(estimator).fit(self.X, self.y, sample_weight=self.weights)


def overlapping(seed, rows=120, columns=4, separation=1.2):
    """Two equally large Gaussian classes whose means differ by `separation` in every column."""
    y = np.where(np.arange(rows) % 2, 1, -1)
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    return X + np.outer(y, np.full(columns, separation / 2)), y


def mixed_units(seed):
    """Columns six orders of magnitude apart. All of them matter; the spread earns a warning."""
    X, y = overlapping(seed)
    return Awkward(X * np.array([1.0, 1e6, 1.0, 1e3]), y)


def large_offset(seed):
    """A billion is added to every value. Scores must match the twin's to about 1e-5."""
    X, y = overlapping(seed)
    far, settings = X + 1e9, {"gamma": 0.25}
    return Awkward(far, y, None, settings, twin=Awkward(far - 1e9, y, None, settings))


def calendar_year_column(seed):
    """One column holds years. The twin counts them from 2020."""
    X, y = overlapping(seed)
    X[:, 1] = np.rint(3 * X[:, 1])
    dated = X.copy()
    dated[:, 1] += 2020
    return Awkward(dated, y, twin=Awkward(X, y))


def constant_columns(seed):
    """The last three columns never vary, so their coefficients are zero."""
    X, y = overlapping(seed)
    padded = np.column_stack([X, *(np.full(len(y), value) for value in (1e5, 1.0, 0.0))])
    return Awkward(padded, y, twin=Awkward(X, y))


def conflicting_duplicates(seed):
    """Every row comes once with each label: w = 0, and the hinge objective is 120 C."""
    X, _ = overlapping(seed, rows=60)
    return Awkward(np.repeat(X, 2, axis=0), np.tile([1, -1], 60))


def one_class(seed):
    """There is nothing to tell apart."""
    X, _ = overlapping(seed)
    return Awkward(X, np.full(len(X), 7), refusal="one class.*7")


def singleton_class(seed):
    """Label 2 has the first row only. It still gets its column of scores."""
    X, y = overlapping(seed)
    X[0], y[0] = (-5.0, 5.0, 5.0, -5.0), 2
    return Awkward(X, y)


def huge_C(seed):
    """Next to no penalty on classes that overlap."""
    return Awkward(*overlapping(seed), settings={"C": 1e10})


def wide(seed):
    """A hundred times more columns than rows, so the classes are separable."""
    return Awkward(*overlapping(seed, rows=30, columns=3000, separation=0.06))


def non_finite(seed):
    """NaN at row 5, column 3, and infinity further down."""
    X, y = overlapping(seed)
    X[5, 3], X[40, 1] = np.nan, -np.inf
    return Awkward(X, y, refusal="row 5, column 3")


def integer_and_zero_weights(seed):
    """The twin repeats each row by its weight. Weightless rows are outliers, to show any leak."""
    X, y = overlapping(seed)
    copies = np.random.default_rng([seed, 1]).integers(4, size=len(y))
    X = np.where(copies[:, None] > 0, X, 50 * X)
    rows = np.arange(len(y)).repeat(copies)
    settings = {"gamma": "scale"}
    twin = Awkward(X[rows], y[rows], None, settings)
    return Awkward(X, y, copies.astype(np.float64), settings, twin, rows)


def weightless_class(seed):
    """Label 0 of three has no weight: it keeps its column of scores, and is never predicted."""
    y = np.arange(90) % 3
    X = np.random.default_rng(seed).normal(size=(90, 3))
    X[np.arange(90), y] += 5
    rows = np.flatnonzero(y)
    return Awkward(X, y, np.sign(y).astype(np.float64), {}, Awkward(X[rows], y[rows]), rows)


def huge_sparse_index(seed):
    """Four of 2**33 columns are used, and two collide in 32 bits. Match the twin, or refuse."""
    X, y = overlapping(seed)
    used = np.array([3, 40, 2**31 + 1, 2**32 + 40])
    rows, columns = np.indices(X.shape).reshape(2, -1)
    hashed = sparse.csr_array((X.flatten(), (rows, used[columns])), shape=(len(y), 2**33))
    return Awkward(hashed, y, twin=Awkward(X, y))


def empty_rows_int64(seed):
    """Every fourth row stores nothing, and the index arrays have 64 bits."""
    X, y = overlapping(seed)
    X[::4] = 0.0
    stored = sparse.csr_array(X)
    stored.indices = stored.indices.astype(np.int64)
    stored.indptr = stored.indptr.astype(np.int64)
    return Awkward(stored, y, twin=Awkward(X, y))


def non_canonical_csr(seed):
    """Each value is stored as two halves, out of order. The caller's arrays must not change."""
    X, y = overlapping(seed)
    order = np.array([2, 0, 3, 1, 1, 3, 0, 2], dtype=np.int32)
    starts = np.arange(0, len(order) * len(y) + 1, len(order), dtype=np.int32)
    split = sparse.csr_array(((X[:, order] / 2).ravel(), np.tile(order, len(y)), starts), X.shape)
    settings = {"gamma": 0.25}
    return Awkward(split, y, None, settings, twin=Awkward(X, y, None, settings))


def polynomial_far_from_origin(seed):
    """Cubic kernel values near 1e13. Expect the optimum or an honest gap, within seconds."""
    X, y = overlapping(seed, rows=20, columns=2)
    return Awkward(X + 100, y, None, {"kernel": "poly", "degree": 3, "gamma": 1.0, "coef0": 1.0})


def ridge_timestamp_column(seed):
    """The first column is in milliseconds since 1970. A right fit has R^2 above 0.99."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(80, 4))
    y = X @ np.array([1.5, 1.0, -2.0, 0.5]) + generator.normal(scale=0.1, size=80)
    X[:, 0] = 1.7e12 + np.rint(3e10 * X[:, 0])
    return Awkward(X, y, None, {"alpha": 1.0}, regression=True)


def ridge_float32_collinear(seed):
    """float32 columns that agree to three digits, with the signal in what is left."""
    generator = np.random.default_rng(seed)
    signal = generator.normal(size=(200, 6))
    X = (generator.normal(scale=100, size=(200, 1)) + signal / 10).astype(np.float32)
    y = (signal[:, 2] - signal[:, 4] + generator.normal(scale=0.05, size=200)).astype(np.float32)
    settings = {"alpha": 0.01}
    twin = Awkward(X.astype(np.float64), y.astype(np.float64), None, settings, regression=True)
    return Awkward(X, y, None, settings, twin, regression=True)


AWKWARD = {
    build.__name__: build
    for build in (
        mixed_units,
        large_offset,
        calendar_year_column,
        constant_columns,
        conflicting_duplicates,
        one_class,
        singleton_class,
        huge_C,
        wide,
        non_finite,
        integer_and_zero_weights,
        weightless_class,
        huge_sparse_index,
        empty_rows_int64,
        non_canonical_csr,
        polynomial_far_from_origin,
        ridge_timestamp_column,
        ridge_float32_collinear,
    )
}
