"""Checks that a fit over partitions solved the problem that a fit in memory would have."""

import numpy as np
import polars as pl

import riskbound


def scored_table(rows=3000, classes=2, seed=0):
    """Numbers and a category; `y` is a class or, with no classes, a quantity."""
    rng = np.random.default_rng(seed)
    X, site = rng.normal(size=(rows, 3)), rng.choice(["north", "south", "east"], rows)
    score = X @ [2.0, -1.0, 0.5] + (site == "east") + rng.logistic(size=rows) / 2
    cuts = np.quantile(score, np.arange(1, classes) / max(classes, 1))
    y = np.array(list("abcd"))[np.searchsorted(cuts, score)] if classes else 500 + 10 * score
    table = pl.DataFrame(X * [1, 100, 0.01] + [0, 2000, 0], schema=["u", "v", "w"])
    return table.with_columns(site=site, y=y)


def excess(model, X, y, weights=None):
    """How far the model's objective on encoded rows lies above the optimum, relatively."""
    name, params = model.summary["model"], model.summary["params"]
    weights = np.ones(len(y)) if weights is None else weights
    build = {
        "logistic": lambda: riskbound.LogisticRegression(**params, tol=1e-9),
        "ridge": lambda: riskbound.Ridge(**params),
        "linear-svm": lambda: (
            riskbound.LinearSVC(**params, loss="hinge", tol=1e-9)
            if model.classes
            else riskbound.LinearSVR(**params, tol=1e-9)
        ),
    }
    optimum = build[name]().fit(X, y, weights).objective_
    (member,) = model._contents.predictor.members
    scores = member.function.scores(X) * member.link.scale + member.link.shift
    norm = np.sum((member.function.coef * member.link.scale) ** 2)
    if name == "ridge":
        return (weights @ (y - scores[:, 0]) ** 2 + params["alpha"] * norm) / optimum - 1
    if not model.classes:
        losses = np.maximum(np.abs(y - scores[:, 0]) - params["epsilon"], 0)
    else:
        own = (np.asarray(y)[:, None] == np.array(model.classes))[:, -scores.shape[1] :]
        signed = np.where(own, scores, -scores)
        if name == "linear-svm":
            losses = np.maximum(1 - signed, 0).sum(axis=1)
        elif scores.shape[1] == 1:
            losses = np.logaddexp(0, -signed[:, 0])
        else:
            losses = np.logaddexp.reduce(scores, axis=1) - scores[own]
    return (norm / 2 + params["C"] * weights @ losses) / optimum - 1


def encoded(model, data):
    predictor = model._contents.predictor
    (table,) = predictor.read(data, riskbound._tables.read.options.ReadOptions())
    return predictor.encoder.transform(table).X


def assert_optimal(model, table, weights=None):
    """The model was fitted on all of `table`, to within the gap that it reports."""
    gap = model.summary["duality_gap"]
    assert model.summary["converged"]
    assert gap <= 1e-4
    assert (
        -1e-8 <= excess(model, encoded(model, table), table["y"].to_numpy(), weights) <= gap + 1e-8
    )
