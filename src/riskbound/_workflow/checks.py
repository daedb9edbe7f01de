"""Signs that a certificate, though correctly computed, may not mean what the user thinks."""

import re
from collections import defaultdict

import numpy as np
from scipy import sparse

from riskbound._runtime.errors import listing, warn
from riskbound._runtime.types import Array
from riskbound._tables.cells import as_text, no_value, numbers, plural
from riskbound._tables.table import Table
from riskbound._workflow.evaluation import UNSEEN, Evaluation
from riskbound._workflow.prepare import Prepared
from riskbound._workflow.training import Training
from riskbound.bounds import binomial_bound

# The checks of single columns look at this many rows and features at most.
_ROWS = 5_000
_FEATURES = 2_000
# A column gives the target away if rows that agree in it differ in the target this much less than
# random rows do. For a quantity that is an R^2 of 0.98.
_GIVEAWAY_OF_CLASSES = 0.08
_GIVEAWAY_OF_QUANTITY = 0.02

_SUBJECT_NAME = re.compile(
    r"(^|[\W_])(id|mrn|patient|subject|participant|person|user|customer|client|speaker)"
    r"([\W_]?(id|no|nr|number|code))?$|(?-i:[a-z](Id|ID))$",
    re.IGNORECASE,
)
_FEWEST_SUBJECTS = 10
# Rows of one subject differ this much less than rows of neighbouring values, in a third of the
# features. Neighbours, not random rows, so that a measurement such as age is not mistaken for one.
_ALIKE = 0.4
_ALIKE_FEATURES = 1 / 3
_OFTEN_DIFFERENT = 0.25
_FEWEST_PAIRS = 20
_MOST_SUBJECTS = 500
_SUBJECT_COLUMNS = 100

_MANY_DUPLICATES = 0.01


def check_columns(prepared: Prepared) -> None:
    """Warn of a column that gives the target away, or that looks like a repeated subject."""
    if giveaways := _giveaways(prepared):
        names = listing(map(repr, giveaways))
        warn(
            f"{'Column' if len(giveaways) == 1 else 'Each of the columns'} {names} gives the "
            "target away almost by itself. If it will not be known when you predict, leave it out "
            f"with --drop {giveaways[0]}."
        )
    if prepared.roles.group is None and (name := _repeated_subject(prepared)) is not None:
        warn(
            f"Column {name!r} looks like a repeated subject id. If rows that share it are related, "
            f"the bound is too hopeful for new subjects: pass --group {name}."
        )


def _giveaways(prepared: Prepared) -> list[str]:
    sample = prepared.training.take(slice(_ROWS))
    if sample.X.shape[1] > _FEATURES:
        return []
    features = defaultdict(list)
    for index, name in enumerate(prepared.encoder.feature_columns):
        features[name].append(index)
    X = sample.X.tocsc() if sparse.issparse(sample.X) else sample.X
    if sample.n_classes:
        at_random = 1 - np.sum((np.bincount(sample.y) / len(sample)) ** 2)
        limit = _GIVEAWAY_OF_CLASSES * at_random
    else:
        limit = _GIVEAWAY_OF_QUANTITY * 2 * sample.y.var()
    found = []
    for name, indices in features.items():
        # Orders a number by its value, and sets each category or missing flag apart.
        order = np.argsort(X[:, indices] @ (1 + 1e3 * np.arange(len(indices))), kind="stable")
        if sample.losses(order[1:], sample.y[order[:-1]]).mean() < limit:
            found.append(name)
    return found


def _repeated_subject(prepared: Prepared) -> str | None:
    names = prepared.roles.features + prepared.roles.dropped
    named = [name for name in names if _SUBJECT_NAME.search(name)]
    others = [name for name in names if name not in named][:_SUBJECT_COLUMNS]
    for name in named + others:
        ranks = _subject_ranks(prepared.train, name)
        if ranks is not None and (name in named or _rows_are_alike(prepared, name, ranks)):
            return name
    return None


def _subject_ranks(table: Table, name: str) -> Array | None:
    """Number the values in order, if they are many, often repeated, and text or whole numbers."""
    series = table.text(name)
    head = series.head(200)
    if head.dtype.is_temporal() or np.any(numbers(head, table.decimal) % 1 > 0):
        return None
    if series.n_unique() < _FEWEST_SUBJECTS or no_value(head).mean() > 0.5:
        return None
    values = numbers(series, table.decimal)
    if np.isnan(values).mean() > 0.5:
        values = as_text(series).rank("dense").to_numpy()
    _, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    repeated = np.sum(counts[counts > 1]) >= len(ranks) / 3
    return ranks if repeated and counts.max() <= len(ranks) / 5 else None


def _rows_are_alike(prepared: Prepared, name: str, ranks: Array) -> bool:
    """Compare a row of each repeated value with another of its own, and with the next value's."""
    training = prepared.training
    counts = np.bincount(ranks)
    starts = (np.cumsum(counts) - counts)[counts > 1][:_MOST_SUBJECTS]
    if training.X.shape[1] > _FEATURES or len(starts) < _FEWEST_PAIRS:
        return False
    order = np.argsort(ranks, kind="stable")
    first, second = order[starts], order[starts + 1]
    columns = np.array([*prepared.encoder.feature_columns, prepared.roles.target])
    own = sparse.csr_array(columns[:, None] == np.unique(columns[columns != name]))
    within = _squared_steps(training, first, second) @ own
    between = _squared_steps(training, first[1:], second[:-1]) @ own
    # A column that is nearly always the same would look alike by luck.
    telling = (between > 0).mean(axis=0) > _OFTEN_DIFFERENT
    alike = within.mean(axis=0) < _ALIKE * between.mean(axis=0)
    return bool(telling.any() and alike[telling].mean() >= _ALIKE_FEATURES)


def _squared_steps(training: Training, first: Array, second: Array) -> Array:
    """For each pair of rows, the squared difference in each feature and then in the target."""
    steps = training.X[first] - training.X[second]
    steps = steps.toarray() if sparse.issparse(steps) else steps
    return np.column_stack([steps**2, training.losses(first, training.y[second])])


def check_duplicates(trained: Array, held_out: Array) -> None:
    """Warn if many held-out rows, by their hashes, are copies of training rows."""
    copies = int(np.isin(held_out, trained).sum())
    if copies > 1 and copies >= _MANY_DUPLICATES * len(held_out):
        warn(
            f"{copies:,} of the {len(held_out):,} held-out rows duplicate a training row. That is "
            "harmless if new rows repeat as often. If rows were copied, the bound is too hopeful: "
            "remove the copies, or name what they share with --group."
        )


def warn_of_overlap(share: float | None) -> None:
    """Warn that rows offered as new were trained on."""
    if share is not None:
        warn(
            f"About {share:.0%} of these rows were in the training data, so this certificate is "
            "not valid. Use rows that the model has never seen."
        )


def check_result(evaluation: Evaluation) -> None:
    """Warn of classes too rare to certify, and of a model no better than a constant guess."""
    classes = [other for other in evaluation.others if other.metric == "class-error"]
    rare = [
        f"{each.label!r} ({plural(each.rows, each.unit)})"
        for each in classes
        if each.label != UNSEEN and not _could_certify(each.rows, each.confidence, len(classes))
    ]
    if rare:
        warn(
            f"{plural(len(rare), 'class is', 'classes are')} too rare in the held-out rows to "
            f"certify: {listing(rare)}. The overall bound holds, but says little about them. Add "
            "such rows, merge classes, or raise --holdout."
        )
    if (evaluation.certificate.observed or 0) >= evaluation.baseline:
        remedy = "The columns may say little about the target"
        if classes and evaluation.certificate.metric != "balanced-error":
            remedy += "; if a rare class is what matters, try --metric balanced-error"
        warn(f"The model is no better than the baseline, which always guesses the same. {remedy}.")


def _could_certify(rows: int, confidence: float, n_classes: int) -> bool:
    """Whether a flawless record on these rows would prove an error below one half."""
    each = 1 - (1 - confidence) / n_classes
    return rows > 0 and binomial_bound(errors=0, rows=rows, confidence=each) < 0.5
