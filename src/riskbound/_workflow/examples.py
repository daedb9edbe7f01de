"""Real tables that ship with scikit-learn, for trying the product without a download."""

import polars as pl
from sklearn import datasets

from riskbound._estimators.parameters import check_choice

# Each example's loader, and the name of its target.
_EXAMPLES = {
    "breast-cancer": (datasets.load_breast_cancer, "diagnosis"),
    "diabetes": (lambda: datasets.load_diabetes(scaled=False), "progression"),
    "digits": (datasets.load_digits, "digit"),
    "iris": (datasets.load_iris, "species"),
    "wine": (datasets.load_wine, "cultivar"),
}


def example_table(name: str) -> pl.DataFrame:
    """The table, with its target last."""
    load, target = _EXAMPLES[check_choice("--example", name, _EXAMPLES)]
    bunch = load()
    values = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    features = pl.DataFrame(
        bunch.data, schema=[str(column) for column in bunch.feature_names], orient="row"
    )
    return features.with_columns(pl.Series(target, values))
