"""Signs that a certificate, though correctly computed, may not mean what the user thinks."""

from collections import defaultdict

import numpy as np
from scipy import sparse

from riskbound._runtime.errors import listing, warn
from riskbound._tables.wording import plural
from riskbound._workflow.evaluation.certify import Evaluation
from riskbound._workflow.guarantees.error import UNSEEN
from riskbound._workflow.sources.prepare import PreparedData
from riskbound.bounds import binomial_bound

# The checks of single columns look at this many rows and features at most.
_ROWS = 5_000
_FEATURES = 2_000
# A column gives the target away if rows that agree in it differ in the target this much less than
# random rows do. For a quantity that is an R^2 of 0.98.
_LEAK_OF_CLASSES = 0.08
_LEAK_OF_QUANTITY = 0.02

# Below this AUC, or R^2, a model has found next to nothing.
_USELESS_AUC, _USELESS_R2 = 0.6, 0.02
# A class is rare below this share of an equal part.
_RARE = 0.6


def check_columns(prepared: PreparedData) -> None:
    """Warn of a column that gives the target away."""
    if leaks := _target_leaks(prepared):
        names = listing(map(repr, leaks))
        warn(
            f"{'Column' if len(leaks) == 1 else 'Each of the columns'} {names} gives the "
            "target away almost by itself. If it will not be known when you predict, leave it out "
            f"with --drop {leaks[0]}."
        )


def _target_leaks(prepared: PreparedData) -> list[str]:
    sample = prepared.training.take(slice(_ROWS))
    if sample.X.shape[1] > _FEATURES:
        return []
    features = defaultdict(list)
    for index, name in enumerate(prepared.encoder.feature_columns):
        features[name].append(index)
    X = sample.X.tocsc() if sparse.issparse(sample.X) else sample.X
    if sample.n_classes:
        at_random = 1 - np.sum((np.bincount(sample.y) / len(sample)) ** 2)
        limit = _LEAK_OF_CLASSES * at_random
    else:
        limit = _LEAK_OF_QUANTITY * 2 * sample.y.var()
    # Neighbours in time are often alike, and the split already allows for that.
    features.pop(prepared.dependence.time or "", None)
    found = []
    for name, indices in features.items():
        # Orders a number by its value, and sets each category or missing flag apart.
        order = np.argsort(X[:, indices] @ (1 + 1e3 * np.arange(len(indices))), kind="stable")
        if sample.losses(order[1:], sample.y[order[:-1]]).mean() < limit:
            found.append(name)
    return found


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
    scores, observed = evaluation.scores, evaluation.certificate.observed or 0
    observed = scores.get("weighted_error", scores.get("weighted_rmse", observed))
    # A threshold set for precision or recall does not aim at a low error.
    moved = any(each.is_lower for each in evaluation.others)
    if moved and scores.get("auc", 0) >= _USELESS_AUC:
        return
    if observed >= scores.get("weighted_baseline", evaluation.baseline):
        advice = _advice(evaluation, len(classes))
        warn(f"The model is no better than the baseline, which always guesses the same.{advice}")


def _advice(evaluation: Evaluation, n_classes: int) -> str:
    """Only what the scores bear out."""
    scores = evaluation.scores
    if not n_classes:
        useless = scores.get("r2", 0) < _USELESS_R2
    elif "auc" in scores:
        useless = scores["auc"] < _USELESS_AUC
    else:
        useless = evaluation.certificate.metric == "balanced-error"
    if useless and not evaluation.certificate.period:
        return " The columns may say little about the target."
    counts = [other.rows for other in evaluation.others if other.metric == "class-error"]
    rare = n_classes and min(counts) < _RARE * sum(counts) / n_classes
    if useless or not rare or evaluation.certificate.metric == "balanced-error":
        period = evaluation.certificate.period
        return " What held in the earlier rows may not hold in the latest." if period else ""
    ranks = f" It does rank the rows (AUC {scores['auc']:.2f})." if "auc" in scores else ""
    return f"{ranks} If a rare class is what matters, try --metric balanced-error."


def _could_certify(rows: int, confidence: float, n_classes: int) -> bool:
    """Whether a flawless record on these rows would prove an error below one half."""
    each = 1 - (1 - confidence) / n_classes
    return rows > 0 and binomial_bound(errors=0, rows=rows, confidence=each) < 0.5
