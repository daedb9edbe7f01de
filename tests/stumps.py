"""Every stump by brute force, and tables with each kind of column that the search treats apart."""

import numpy as np


def varied_table(seed, rows=150, classes=2):
    """Continuous, tied, mostly zero, mostly one, one-hot and constant columns, and noisy labels."""
    random = np.random.default_rng(seed)
    category = random.integers(3, size=rows)
    X = np.column_stack(
        [
            random.normal(size=rows),
            random.integers(-3, 4, rows),
            random.normal(size=rows) * (random.random(rows) < 0.3),
            np.where(random.random(rows) < 0.7, 1.0, random.normal(1, size=rows)),
            np.eye(3)[category],
            np.full(rows, 2.5),
            np.zeros(rows),
        ]
    )
    signal = X[:, 0] ** 2 + X[:, 1] / 3 + X[:, 2] - X[:, 3] + category + random.normal(size=rows)
    return X, np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)


def all_sides(X):
    """For every threshold of every column, which rows lie above it. The first is the constant."""
    above = [column > value for column in X.T for value in np.unique(column)[:-1]]
    return np.array([np.ones(len(X), bool), *above])


def least_cost(X, y, weights, criterion):
    """The lowest weighted error, or Gini impurity, of any stump."""
    return side_costs(all_sides(X), y, weights, criterion).min()


def side_costs(sides, y, weights, criterion):
    by_class = np.eye(y.max() + 1)[y] * weights[:, None]
    cost = 0.0
    for side in (sides, ~sides):
        totals = side @ by_class
        mass = totals.sum(axis=1)
        if criterion == "error":
            cost = cost + mass - totals.max(axis=1)
        else:
            cost = cost + mass - (totals**2).sum(axis=1) / np.where(mass > 0, mass, 1)
    return cost
