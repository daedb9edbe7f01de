import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskbound import Certificate, certify
from riskbound.bounds._certificate import (
    balanced_certificate,
    block_certificate,
    class_certificates,
    clipped_certificates,
    error_certificate,
    fewest_rows,
    interval_certificate,
)
from riskbound.bounds._wording import percent, percent_up, rounded_up

ECHO = SimpleNamespace(predict=lambda X: X)


def test_error_certificate_as_json_and_as_a_sentence():
    certificate = certify(ECHO, [0] * 100, [0] * 97 + [1] * 3)
    assert certificate.to_dict() == {
        "metric": "error",
        "observed": 0.03,
        "bound": pytest.approx(0.075710794),
        "confidence": 0.95,
        "rows": 100,
        "method": "clopper-pearson",
        "condition": "these rows are independent and played no part in making the model",
    }
    assert str(certificate) == (
        "With 95% confidence, at most 7.6% of new rows will be misclassified, provided that these "
        "rows are independent and played no part in making the model."
    )


def test_interval_certificate():
    certificate = certify(ECHO, np.full(100, 0.5), np.arange(1.5, 101))
    assert (certificate.observed, certificate.bound, certificate.coverage) == (90, 96, 0.9)
    assert "at least 90% of new rows will be predicted to within 96, provided" in str(certificate)


def test_every_kind_survives_json():
    residuals = np.random.default_rng(0).normal(size=60)
    codes = np.array([0, 0, 1, 1, 1])
    classes = class_certificates(codes, codes[::-1], np.array([0, 1, 2]), 0.9)
    for certificate in [
        *classes,
        balanced_certificate(classes),
        *clipped_certificates(residuals, 4.0, 0.9),
        replace(interval_certificate(residuals, 0.9), unit="group", group="site"),
        block_certificate(residuals > 1, 0.9),
    ]:
        text = json.dumps(certificate.to_dict(), allow_nan=False)
        assert Certificate(**json.loads(text)) == certificate
        assert str(certificate).startswith("With 90% confidence, ")


def test_class_certificates_share_the_confidence():
    truth = np.repeat([0, 1], [20, 180])
    predicted = np.repeat([1, 0, 0, 1], [3, 17, 8, 172])
    balanced = balanced_certificate(class_certificates(truth, predicted, "ab", 0.95))
    assert balanced.bound == pytest.approx(0.232309702)
    assert balanced.observed == pytest.approx((3 / 20 + 8 / 180) / 2)
    absent = class_certificates(truth, predicted, "abc", 0.95)[2]
    assert (absent.label, absent.rows, absent.observed, absent.bound) == ("c", 0, None, 1)


def test_clipped_certificates_hold_together_on_heavy_tails():
    random = np.random.default_rng(0)
    population = random.standard_cauchy(5000)
    truth = [np.minimum(population**2, 9).mean(), np.mean(population**2 > 9)]
    samples = np.sort(np.abs(random.choice(population, (200, 300))))
    bounds = np.array([[c.bound for c in clipped_certificates(s, 9, 0.95)] for s in samples])
    assert np.any(bounds < truth, axis=1).sum() <= 21
    assert np.all(bounds.mean(axis=0) < 1.3 * np.array(truth))


def test_a_clip_of_zero_still_bounds_the_share_above_it():
    mean, above = clipped_certificates(np.array([0.0] * 97 + [1.0] * 3), 0.0, 0.99)
    assert mean.bound == 0
    assert above.bound == pytest.approx(0.105481254)


@given(st.floats(0, 1), st.floats(0, 1e300))
def test_sentences_never_understate(share, size):
    shown = float(percent_up(share)[:-1]) / 100
    assert share * (1 - 1e-15) <= shown <= share + 1e-3 * (1 + 1e-9)
    assert size <= float(rounded_up(size).replace(",", "")) <= 1.01 * size


def test_rounding():
    shown = [percent_up(share) for share in (0.07, 0.07001, 0.000123, 0, 1)]
    assert shown == ["7.0%", "7.1%", "0.013%", "0%", "100.0%"]
    assert [rounded_up(size) for size in (1.231, 123_001, np.inf)] == [
        "1.24",
        "124,000",
        "infinity",
    ]
    assert [percent(share) for share in (0.9, 0.99999)] == ["90%", "99.999%"]


def test_fewest_rows_is_the_threshold():
    assert fewest_rows("regression", 0.95) == 29
    rows = fewest_rows("classification", 0.95)
    assert error_certificate(np.zeros(rows), 0.95).bound <= 0.5
    assert error_certificate(np.zeros(rows - 1), 0.95).bound > 0.5


@pytest.mark.parametrize(
    "column",
    [list, np.array, pd.Series, pd.Categorical, pl.Series, pl.DataFrame, pd.DataFrame],
)
@pytest.mark.parametrize("labels", [("a", "unseen"), (0, 7), (False, True)])
def test_any_container_of_labels(column, labels):
    model = DummyClassifier().fit(np.zeros((2, 1)), [labels[0]] * 2)
    y = column([labels[0]] * 8 + [labels[1]] * 2)
    assert certify(model, np.zeros((10, 1)), y).observed == 0.2


def test_the_task_comes_from_the_caller_then_the_predictor_then_the_values():
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    regressor = make_pipeline(StandardScaler(), DummyRegressor(strategy="constant", constant=1))
    assert certify(regressor.fit(X, y), X, y).metric == "absolute-error-quantile"
    assert certify(regressor, X, y, task="classification").metric == "error"
    assert certify(ECHO, y, y).metric == "error"
    assert certify(ECHO, y + 0.5, y).metric == "absolute-error-quantile"


def test_missing_predictions_count_against_the_model():
    assert certify(ECHO, ["a", None, pd.NA, np.nan], ["a"] * 4).observed == 0.75
    assert certify(ECHO, [0.5] * 28 + [np.nan], [0.0] * 29).bound == np.inf


def test_unsigned_residuals_do_not_wrap_around():
    y = np.zeros(30, dtype=np.uint8)
    assert certify(ECHO, y + 1, y, task="regression").bound == 1


@pytest.mark.parametrize(
    ("predictions", "y", "options", "message"),
    [
        ([], [], {}, "Too few rows"),
        ([0.5] * 28, [0.0] * 28, {}, "needs 29 held-out rows"),
        ([0, 1], [0, 1, 1], {}, "returned 2 rows but y has 3"),
        ([0, 1], [0, np.nan], {}, "missing or infinite at row 1"),
        (["a", "b"], ["a", np.nan], {}, "missing or infinite at row 1"),
        (["a", "b"], pd.Series([None, "b"], dtype="string"), {}, "missing or infinite at row 0"),
        ([0, 1], ["0", "1"], {}, "both as text or both as numbers"),
        (np.eye(2), [0, 1], {}, "one value a row; got shape (2, 2)"),
        (range(50), range(50), {}, "Pass task="),
        (["a"], ["a"], {"task": "regression"}, "needs numbers"),
        ([0], [0], {"task": "ranking"}, "task must be"),
        ([0], [0], {"confidence": 1}, "confidence must be"),
    ],
)
def test_refusals(predictions, y, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        certify(ECHO, predictions, y, **options)


def test_an_object_that_cannot_predict_is_refused():
    with pytest.raises(ValueError, match="predict method"):
        certify(len, [0], [0])
