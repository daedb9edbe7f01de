"""What the two works assert, each put to the results.

One figure counts as lower than another if a paired t-test over the splits says so, at 5%.
The splits share one data set, so a verdict is about that data set alone.
"""

from dataclasses import dataclass

import numpy as np

from riskbound._estimators.ridge.linear import Ridge
from riskbound._runtime.types import Array
from riskbound._studies.curves import RAW, Curve, lower
from riskbound._studies.experiments import (
    ADABOOST,
    FIXED,
    NUDGED,
    RIDGE_PENALTIES,
    WIDEST,
    line_with_outlier,
)

_PAPERS_BEST_ROUND, _PAPERS_ROUNDS = 4, 8
_PAPERS_SAVING = 0.2
_PAPERS_RAW_NORM = 50
# "Really close to 0" is read as under this share of the unpenalised squared norm.
_NEAR_ZERO = 0.01


@dataclass(frozen=True)
class Claim:
    """An assertion, whether the results bear it out, and the figures that decide it."""

    statement: str
    held: bool
    evidence: str


def check_claims(curves: dict[str, dict[str, Curve]]) -> dict[str, list[Claim]]:
    """The claims, by the report's section. Least squares is judged as the paper solved it."""
    arrhythmia, boosting = curves["arrhythmia"], curves["boosting"][ADABOOST]
    communities, coil, separators = curves["communities"], curves["coil2000"], curves["separators"]
    return {
        "losses": [_surrogates([*arrhythmia.values(), boosting]), _slopes(*line_with_outlier())],
        "arrhythmia": _classification(arrhythmia[RAW], arrhythmia[FIXED]),
        "boosting": [_training_falls(boosting), four_rounds(boosting)],
        "communities": _communities(communities[NUDGED], communities[FIXED]),
        "coil2000": _insurance(coil[NUDGED], coil[FIXED]),
        "separators": [_widest_margin(separators[RAW], separators[WIDEST])],
    }


def _ends(values: Array, curve: Curve, form: str) -> str:
    first, last = values.mean(axis=0)[[0, -1]]
    rows = curve["rows"][0]
    return f"{first:{form}} at {rows[0]:,} rows and {last:{form}} at {rows[-1]:,}"


def _surrogates(curves: list[Curve]) -> Claim:
    above = np.concatenate([(c["train_surrogate"] >= c["train_error"]).ravel() for c in curves])
    return Claim(
        "The hinge and exponential losses bound the 0-1 loss.",
        bool(above.all()),
        f"The training loss is at least the training error in {above.sum():,} of {above.size:,} "
        "fits and boosting rounds.",
    )


def _slopes(x: Array, y: Array) -> Claim:
    X = x[:, None]
    slopes = [Ridge(alpha=penalty).fit(X, y).coef_[0] for penalty in RIDGE_PENALTIES]
    clean = Ridge(alpha=0).fit(X[:-1], y[:-1]).coef_[0]
    return Claim(
        "A ridge penalty flattens a line that an outlier has tilted.",
        bool(np.all(np.diff(slopes) < 0) and abs(slopes[-1] - clean) < abs(slopes[0] - clean)),
        f"The slopes are {', '.join(f'{slope:.2f}' for slope in slopes)}; least squares without "
        f"the outlier gives {clean:.2f}. The penalty flattens any line, outlier or none.",
    )


def _classification(raw: Curve, svm: Curve) -> list[Claim]:
    test, perfect = svm["test_error"], raw["train_error"] == 0
    gap = test - svm["train_error"]
    raw_swing, svm_swing = (np.abs(np.diff(c["test_error"])).mean(axis=1) for c in (raw, svm))
    return [
        Claim(
            "On Arrhythmia, the linear programme's training accuracy is always 1.",
            bool(perfect.all()),
            f"It is 1 in {perfect.sum()} of {perfect.size} fits.",
        ),
        Claim(
            "The SVM's test accuracy is higher than the linear programme's.",
            bool(lower(test, raw["test_error"]).all()),
            f"SVM {_ends(1 - test, svm, '.2f')}; "
            f"linear programme {_ends(1 - raw['test_error'], raw, '.2f')}.",
        ),
        Claim(
            "The SVM's test accuracy rises with the sample.",
            bool(lower(test[:, -1], test[:, 0]) and not lower(test[:, :-1], test[:, 1:]).any()),
            f"From the smallest sample to the largest: {_series(1 - test, '.2f')}.",
        ),
        Claim(
            "The linear programme's test accuracy swings more than the SVM's from size to size.",
            bool(lower(svm_swing, raw_swing)),
            f"The mean change is {raw_swing.mean():.3f} against {svm_swing.mean():.3f}.",
        ),
        Claim(
            "The SVM's training and test accuracy draw together.",
            bool(lower(gap[:, -1], gap[:, 0])),
            f"They differ by {_ends(gap, svm, '.2f')}.",
        ),
    ]


def _series(values: Array, form: str) -> str:
    return ", ".join(f"{mean:{form}}" for mean in values.mean(axis=0))


def _by_round(errors: Array) -> str:
    rounds = np.array([1, _PAPERS_BEST_ROUND, _PAPERS_ROUNDS, errors.shape[1]])
    return (
        f"After {', '.join(map(str, rounds))} rounds it is {_series(errors[:, rounds - 1], '.2f')}."
    )


def _training_falls(boosting: Curve) -> Claim:
    train = boosting["train_error"]
    stages = train[:, [0, _PAPERS_BEST_ROUND - 1, _PAPERS_ROUNDS - 1, -1]]
    return Claim(
        "AdaBoost's training error keeps falling.",
        bool(lower(stages[:, 1:], stages[:, :-1]).all()),
        _by_round(train),
    )


def four_rounds(boosting: Curve) -> Claim:
    """The paper read this off one split's test rows."""
    test, best = boosting["test_error"], _PAPERS_BEST_ROUND - 1
    means = test.mean(axis=0)
    agreeing = np.sum(test[:, best] == test[:, :_PAPERS_ROUNDS].min(axis=1))
    held = means.argmin() == best and bool(lower(test[:, best], test[:, _PAPERS_ROUNDS - 1]))
    return Claim(
        f"AdaBoost's test error is least after {_PAPERS_BEST_ROUND} rounds, and then rises.",
        bool(held),
        f"{_by_round(test)} The mean is least after {means.argmin() + 1} rounds. Round "
        f"{_PAPERS_BEST_ROUND} is best, or joint best, of the first {_PAPERS_ROUNDS} in {agreeing} "
        f"of {len(test)} splits{'' if held else ', so that minimum is not a general result'}.",
    )


def _communities(raw: Curve, ridge: Curve) -> list[Claim]:
    saving = 1 - ridge["test_error"].mean(axis=0) / raw["test_error"].mean(axis=0)
    return [
        Claim(
            "On Communities, ridge helps most on the smallest sample, cutting the error by "
            f"{_PAPERS_SAVING:.0%} or more.",
            bool(saving.argmax() == 0 and saving[0] >= _PAPERS_SAVING),
            f"It cuts the test MSE by {_ends(saving[None], raw, '.0%')}.",
        ),
        Claim(
            "On Communities, least squares has larger weights than ridge.",
            bool(lower(np.log(ridge["squared_norm"]), np.log(raw["squared_norm"])).all()),
            f"The squared norm is {_ends(raw['squared_norm'], raw, '.3g')}; for ridge, "
            f"{_ends(ridge['squared_norm'], ridge, '.2g')}.",
        ),
    ]


def _insurance(raw: Curve, ridge: Curve) -> list[Claim]:
    raw_norms, ridge_norms = raw["squared_norm"], ridge["squared_norm"]
    large = raw_norms[:, 0] > _PAPERS_RAW_NORM
    raw_mse, ridge_mse = raw["test_error"][:, 0], ridge["test_error"][:, 0]
    return [
        Claim(
            "On a small sample of COIL 2000, ridge has a lower test error than least squares.",
            bool(lower(ridge_mse, raw_mse)),
            f"At {raw['rows'][0, 0]} rows the MSE is {ridge_mse.mean():.4f} against "
            f"{raw_mse.mean():.4f}. Always predicting the mean gives "
            f"{ridge['baseline_error'][:, 0].mean():.4f}.",
        ),
        Claim(
            "On COIL 2000, ridge's weights are close to 0.",
            bool(np.all(ridge_norms.mean(axis=0) < _NEAR_ZERO * raw_norms.mean(axis=0))),
            f"The squared norm is {_ends(ridge_norms, ridge, '.2g')}.",
        ),
        Claim(
            f"On COIL 2000, the squared norm of least squares starts above {_PAPERS_RAW_NORM}.",
            bool(np.median(raw_norms[:, 0]) > _PAPERS_RAW_NORM),
            f"It is {_ends(raw_norms, raw, '.2g')}, and starts above {_PAPERS_RAW_NORM} in "
            f"{large.sum()} of {len(large)} splits.",
        ),
    ]


def _widest_margin(raw: Curve, widest: Curve) -> Claim:
    return Claim(
        "Among lines with no training mistake, the widest margin does better on new rows.",
        bool(lower(widest["test_error"].mean(axis=1), raw["test_error"].mean(axis=1))),
        f"Its test error is {_ends(widest['test_error'], widest, '.1%')}; the linear programme's "
        f"line has {_ends(raw['test_error'], raw, '.1%')}.",
    )
