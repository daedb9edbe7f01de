"""`certify` bounds the precision, the recall and the segments of any model."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

from riskbound import certify

X = pd.DataFrame({"said": ["spam"] * 50 + ["ham"] * 150, "box": ["work", "home"] * 100})
Y = ["spam"] * 45 + ["ham"] * 135 + ["spam"] * 20


class Echo:
    def predict(self, X):
        return X["said"]


def test_precision_and_recall_are_exact_lower_limits():
    precision, recall = (certify(Echo(), X, Y, metric=name) for name in ("precision", "recall"))
    assert (precision.observed, precision.rows, precision.label) == (0.9, 50, "spam")
    assert precision.bound == pytest.approx(beta.ppf(0.05, 45, 6))
    assert recall.bound == pytest.approx(beta.ppf(0.05, 45, 21))
    assert "at least 80.1% of new rows that are flagged as spam will be spam" in str(precision)
    assert certify(Echo(), X, Y, metric="recall", positive="ham").rows == 135


def test_nothing_flagged_proves_nothing():
    found = certify(Echo(), X[50:], Y[50:], metric="precision")
    assert (found.observed, found.bound, found.rows) == (None, 0, 0)


def test_segments_share_the_confidence():
    found = certify(Echo(), X, Y, by="box")
    assert found == certify(Echo(), X, Y, by=X["box"])
    assert found["home"].bound == pytest.approx(beta.ppf(0.975, 14, 87))
    assert "new rows whose 'box' is home" in str(found["home"])
    assert certify(Echo(), X, Y, metric="recall", by=[None, "b"] * 100)["(missing)"].rows == 33


def test_a_regressor_takes_a_coverage_and_skips_a_small_segment():
    rows, y = pd.DataFrame({"said": np.zeros(103)}), np.arange(103) + 0.5
    assert certify(Echo(), rows, y, coverage=0.5).bound == 60.5
    with pytest.warns(UserWarning, match="Too few rows .* 'True': 90% coverage takes 36"):
        assert list(certify(Echo(), rows, y, by=y > 100)) == ["False"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "metric must be one of"),
        ({"metric": "recall", "positive": "eggs"}, "no class 'eggs'"),
        ({"positive": "ham"}, "positive needs"),
        ({"coverage": 0.9}, "coverage is for a regressor"),
        ({"by": "folder"}, "no column 'folder'"),
        ({"by": [1, 2]}, "by has 2 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        certify(Echo(), X, Y, **options)
