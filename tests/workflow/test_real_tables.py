"""On public tables, one command does as well as a hand-built, grid-searched scikit-learn model."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

import riskbound
from riskbound._cli import main
from riskbound._workflow.sources.split import held_out_count, split_rows

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


def grid_searched(X, y, regression):
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    width = X.shape[1]
    grid = {"C": [0.3, 3, 30], "gamma": [0.1 / width, 1 / width]}
    search = GridSearchCV(SVR(epsilon=0.02) if regression else SVC(), grid, cv=KFold(3))
    return make_pipeline(encode, search).fit(X, y)


@pytest.mark.parametrize(
    ("name", "header", "target", "unused"),
    [
        ("tables/titanic.csv", 0, "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
        ("paper/arrhythmia.data", None, 279, []),
        ("paper/communities.data", None, 127, [0, 1, 2, 3, 4]),
    ],
)
@pytest.mark.slow
def test_as_good_as_a_grid_search_on_the_same_split(data_dir, name, header, target, unused):
    table = pd.read_csv(data_dir / name, header=header, na_values="?")
    X, y = table.drop(columns=[target, *unused]).rename(columns=str), table[target].to_numpy()
    split = split_rows(len(y), held_out_count(len(y), None), 0, None, None)

    model = riskbound.fit(data_dir / name, target=target if header == 0 else None)
    regression = model.task == "regression"
    rival = grid_searched(X.iloc[split.train], y[split.train], regression)

    def losses(predicted):
        return ((predicted - y) ** 2 if regression else 1.0 * (predicted != y))[split.held_out]

    difference = losses(model.predict(data_dir / name)) - losses(rival.predict(X))
    assert difference.mean() <= 2 * difference.std() / np.sqrt(len(difference))


@pytest.mark.slow
def test_adult_test_file_evaluates_as_it_stands(data_dir, tmp_path, capsys):
    riskbound.fit(data_dir / "tables/adult.data.gz", model="adaboost").save(tmp_path / "adult")
    main(["evaluate", str(tmp_path / "adult"), str(data_dir / "tables/adult.test.gz"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result["certificate"]["rows"] == 16_281
    assert result["certificate"]["observed"] <= 0.137
    assert "'>50K.' as '>50K'" in " ".join(result["warnings"])
