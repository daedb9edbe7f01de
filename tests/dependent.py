"""Tables whose rows depend on each other, each with a way to find a model's true error."""

import datetime

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from scipy.special import expit

WIDTH = 6
NEW_ROWS = 3000


def labelled(X, y):
    return pl.DataFrame(X.round(4), schema=[f"x{j}" for j in range(WIDTH)]).with_columns(y=y)


def independent(rng, rows, share=0.5):
    """Two overlapping classes, of which `share` are the second."""
    y = rng.random(rows) < share
    return labelled(rng.normal(size=(rows, WIDTH)) + np.outer(y, np.eye(WIDTH)[0]), y)


def error_on(rows):
    return lambda model: np.mean(model.predict(rows) != rows["y"].to_numpy())


def copied(rng, rows=100):
    """As after a bad join: each row is there two to four times."""
    table = independent(rng, rows)[np.repeat(np.arange(rows), rng.integers(2, 5, rows))]
    return table[rng.permutation(len(table))], error_on(independent(rng, NEW_ROWS))


def oversampled(rng, rows=160):
    """The rare class is drawn again and again until the classes balance."""
    table = independent(rng, rows, 0.15)
    rare = table.filter("y")
    table = pl.concat([table, rare[rng.integers(len(rare), size=rows - 2 * len(rare))]])
    return table, error_on(independent(rng, NEW_ROWS, 0.15))


def subjects(rng, count=80, column="patient"):
    """Each subject has one label, and several visits that differ a little."""

    def visits(count, each):
        rows = independent(rng, count).with_row_index(column)[np.repeat(np.arange(count), each)]
        noisy = [pl.col(f"x{j}") + rng.normal(0, 0.1, len(rows)) for j in range(WIDTH)]
        return rows.with_columns(noisy)

    table = visits(count, rng.integers(2, 6, count))
    return table, error_on(visits(NEW_ROWS, 1))


def anonymous(rng, count=80):
    """Subjects with no id. Three columns never change between a subject's visits."""

    def visits(count, each):
        rows = independent(rng, count)[np.repeat(np.arange(count), each)]
        fixed = [pl.col(f"x{j}").round(2) for j in range(3)]
        noisy = [pl.col(f"x{j}") + rng.normal(size=len(rows)) for j in range(3, WIDTH)]
        return rows.with_columns(*fixed, *noisy)

    table = visits(count, rng.integers(2, 6, count))
    return table[rng.permutation(len(table))], error_on(visits(NEW_ROWS, 1))


def drifting(rng, end=300):
    """The features wander, and so does the chance of the label."""
    rows = 2 * end
    X = rng.normal(size=(rows, WIDTH)).cumsum(axis=0)
    chance = expit(4 * np.sin(0.25 * rng.normal(size=rows).cumsum() + rng.uniform(0, 7)))
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(rows)]
    table = labelled(X, rng.random(rows) < chance).insert_column(0, pl.Series("day", days))

    def true_error(model):
        rows = model.certificate.rows
        # A bound that speaks of new rows is put to the test on the next ones.
        part = slice(end - rows, end) if model.certificate.period else slice(end, end + rows)
        return np.mean(np.where(model.predict(table[part]), 1 - chance[part], chance[part]))

    return table.head(end), true_error


def undated(rng, end=300):
    table, true_error = drifting(rng, end)
    return table.drop("day"), true_error


def jittered(rng, rows=100):
    """Each row is there two to four times, with a little noise."""
    table, true_error = copied(rng, rows)
    noisy = [pl.col(f"x{j}") + rng.normal(0, 0.05, len(table)) for j in range(WIDTH)]
    return table.with_columns(noisy), true_error


def retyped(rng, rows=150):
    """A second source has the same rows, with fewer digits and some gaps."""
    table = independent(rng, rows)
    kept = {f"x{j}": pl.Series(rng.random(rows) > 0.1) for j in range(WIDTH)}
    again = table.with_columns(pl.when(has).then(pl.col(x).round(1)) for x, has in kept.items())
    table = pl.concat([table, again])[rng.permutation(2 * rows)]
    return table, error_on(independent(rng, NEW_ROWS))


def smote(rng, rows=200, shuffled=True):
    """The rare class is filled up with points between its rows and their five nearest."""
    table = independent(rng, rows, 0.15)
    rare = table.filter("y").drop("y").to_numpy()
    count = rows - 2 * len(rare)
    starts, nearest = rng.integers(len(rare), size=count), KDTree(rare).query(rare, 6)[1]
    steps = rare[nearest[starts, rng.integers(1, 6, count)]] - rare[starts]
    made_up = labelled(rare[starts] + rng.random((count, 1)) * steps, np.ones(count, bool))
    table = pl.concat([table, made_up])
    order = rng.permutation(len(table)) if shuffled else slice(None)
    return table[order], error_on(independent(rng, NEW_ROWS, 0.15))


KINDS = (copied, oversampled, jittered, retyped, smote, subjects, anonymous, drifting, undated)
