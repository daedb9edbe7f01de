import csv
import io
import itertools
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import riskbound
from riskbound._cli import main
from riskbound._functions.linear import LinearFunction
from riskbound._tables.read.reader import read_batches
from riskbound._workflow.model.explain import Explainer
from riskbound._workflow.model.member import Member
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.typical import typical_rows
from tests.synthetic import clinic, houses, rings

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")

RELEASED = Path(__file__).parent / "released"


@dataclass(frozen=True)
class Formula(LinearFunction):
    formula: object

    def scores(self, X):
        return self.formula(X)[:, None]


@pytest.fixture(scope="module")
def priced():
    return riskbound.fit(
        houses().with_columns(pl.lit(1).alias("floors")), target="price", model="ridge"
    )


def with_formula(width, formula):
    """A model of normal columns whose output is `formula` of the features, and some rows."""
    X = np.random.default_rng(0).normal(size=(120, width))
    contents = riskbound.fit(X, X[:, 0], model="ridge")._contents
    member = Member(Formula(np.zeros((1, width)), np.zeros(1), formula), None)
    predictor = replace(contents.predictor, members=(member,))
    return riskbound.Model(replace(contents, predictor=predictor)), X[:4]


def features_of(model, X):
    part = model._contents.predictor.encoder.parts[0]
    return (X - part.centre) / part.scale


def shapley_by_every_order(formula, row, typical, players):
    values, orders = np.zeros(len(row)), list(itertools.permutations(range(players)))
    for order in orders:
        mixed = typical.copy()
        for column in order:
            before = formula(mixed).mean()
            mixed[:, column] = row[column]
            values[column] += formula(mixed).mean() - before
    return values / len(orders)


def explained_output(model, data):
    if model.classes is None:
        return model.predict(data)
    labels = model.predict(data).tolist()
    if (positive := model.summary["positive"]) is not None:
        labels = [positive] * len(labels)
    return model.predict_proba(data)[np.arange(len(labels)), list(map(model.classes.index, labels))]


def assert_adds_up(model, data):
    found = model.explain(data).to_numpy()
    assert found.sum(axis=1) == pytest.approx(explained_output(model, data), rel=1e-9, abs=1e-11)
    assert found[:, 1:].any()
    return found


def three_way(X):
    return np.tanh(X[:, 0] * X[:, 1] * X[:, 2]) + np.maximum(X[:, 1], X[:, 3])


def two_way(X):
    return np.sin(X[:, 0] * X[:, 1]) + np.maximum(X[:, 1], X[:, 2]) + X[:, 3] ** 2


@pytest.mark.parametrize(("width", "formula"), [(5, three_way), (20, two_way)])
def test_the_values_are_shapleys_and_unused_columns_get_none(width, formula):
    model, X = with_formula(width, formula)
    typical = typical_rows(model._contents.predictor)
    expected = [shapley_by_every_order(formula, row, typical, 4) for row in features_of(model, X)]
    found = assert_adds_up(model, X)
    assert found[:, 1:] == pytest.approx(np.array(expected), abs=1e-12)
    assert not found[:, 5:].any()


def test_a_linear_effect_is_the_coefficient_times_the_distance_from_the_mean(priced):
    table = houses(20, seed=1)
    found = priced.explain(table)
    assert found.columns == ["baseline", "area", "year", "garden", "floors"]
    mean = priced._contents.predictor.encoder.parts[0].centre[0]
    expected = priced.coefficients["area"] * (table["area"].to_numpy() - mean)
    assert found["area"].to_numpy() == pytest.approx(expected, rel=1e-9)
    assert found["floors"].to_list() == [0] * 20
    assert found["baseline"][0] == pytest.approx(houses()["price"].mean(), rel=0.05)


def test_a_wide_table_costs_a_bounded_number_of_predictions(monkeypatch):
    weights = np.random.default_rng(1).normal(size=400) * (np.arange(400) % 4 > 0)
    model, X = with_formula(400, lambda X: X @ weights)
    typical = typical_rows(model._contents.predictor).mean(axis=0)
    found = assert_adds_up(model, X)
    assert found[:, 1:] == pytest.approx(weights * (features_of(model, X) - typical), abs=1e-9)
    assert not found[:, 1::4].any()

    counts, output = [], Predictor.output
    monkeypatch.setattr(Predictor, "output", lambda p, X: counts.append(len(X)) or output(p, X))
    model.explain(X[:1])
    for_one = sum(counts)
    model.explain(X[:2])
    assert 0 < sum(counts) - 2 * for_one <= 1 + 8 * 2 * 48


def test_a_wide_table_may_come_in_several_batches():
    model, X = with_formula(60, two_way)
    predictor = model._contents.predictor
    batches = predictor.predict(read_batches(X, like=predictor.layout, batch_rows=1))
    found = Explainer(predictor, None).frame(batches).to_numpy()
    assert found == pytest.approx(assert_adds_up(model, X), abs=1e-12)


def reviews(rows=200):
    rng = np.random.default_rng(0)
    words = [f"w{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(400)]
    good = rng.random(rows) < 0.5
    text = [" ".join([*rng.choice(words, 12), "fine" if each else "poor"]) for each in good]
    return pl.DataFrame({"text": text, "length": rng.normal(size=rows), "good": good})


def counts_of_words():
    X = sparse.random_array((150, 1500), density=0.04, rng=0, format="csr")
    return X, X @ np.random.default_rng(0).normal(size=1500) > 0


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: (clinic(), None), {"model": "logistic", "positive": "sick"}),
        (lambda: (rings(150), None), {"model": ["trees", "laplace"]}),
        (lambda: (reviews(), None), {"model": "logistic"}),
        (counts_of_words, {"model": "logistic"}),
    ],
    ids=["missing", "classes", "text", "sparse"],
)
def test_rows_add_up_whatever_their_batch_and_after_saving(make, options, tmp_path):
    data, y = make()
    model = riskbound.fit(data, y, **options)
    found = assert_adds_up(model, data[:40])
    model.save(tmp_path / "model")
    alone = riskbound.load(tmp_path / "model").explain(data[17:18]).to_numpy()
    assert alone == pytest.approx(found[17:18], abs=1e-12)
    if sparse.issparse(data):
        assert (found[:, 1:] != 0).sum(axis=1).max() <= np.diff(data.indptr).max()
        assert not model.explain(0 * data[:1]).to_numpy()[:, 1:].any()


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.riskbound")), ids=lambda path: path.stem)
def test_released_files_are_explained(path):
    data = path.with_name(json.loads(path.with_suffix(".json").read_text())["data"])
    assert_adds_up(riskbound.load(path), data)


def test_typical_rows_are_valid_and_keep_correlations_but_no_real_value():
    rng = np.random.default_rng(0)
    size = rng.lognormal(size=400)
    table = pl.DataFrame(
        {
            "size": size,
            "twin": size + rng.normal(0, 0.01, 400),
            "seldom": np.where(rng.random(400) < 0.7, np.nan, rng.normal(size=400)),
            "kind": rng.choice(["a", "b", "c"], 400, p=[0.5, 0.25, 0.25]),
            "y": size + rng.normal(size=400),
        }
    )
    predictor = riskbound.fit(table, model="ridge")._contents.predictor
    part, typical = predictor.encoder.parts[0], predictor.typical
    sizes = typical[:, 0] * part.scale[0] + part.centre[0]
    assert np.abs(sizes[:, None] - size).min() > 1e-9
    assert np.corrcoef(typical[:, 0], typical[:, 1])[0, 1] > 0.9
    assert sorted(typical[:, 3]) == [0, 0, 1, 1, 1, 1, 1, 1]
    assert typical[:, 4:].sum(axis=0).tolist() == [4, 2, 2]


def test_a_column_may_be_called_baseline():
    table = houses().rename({"area": "baseline"})
    found = riskbound.fit(table, model="ridge").explain(table[:3])
    assert found.columns[:2] == ["baseline", "baseline (column)"]


def test_predict_names_the_strongest_columns(priced, tmp_path, capsys):
    table = houses(5, seed=1)
    priced.save(tmp_path / "model")
    table.write_csv(tmp_path / "new.csv")
    main(["predict", str(tmp_path / "model"), str(tmp_path / "new.csv"), "--explain", "9"])
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    effects = priced.explain(table).drop("baseline").to_dicts()
    for row, cells, expected in zip(rows, table.to_dicts(), effects, strict=True):
        names = sorted(expected, key=lambda name: -abs(expected[name]))[:3]
        assert [row[f"reason_{rank}"] for rank in (1, 2, 3)] == names
        assert row["value_1"] == str(cells[names[0]])
        parts = [float(row[name]) for name in ("baseline", "effect_1", "effect_2", "effect_3")]
        assert sum(parts) == pytest.approx(float(row["prediction"]))
        assert "reason_4" not in row
