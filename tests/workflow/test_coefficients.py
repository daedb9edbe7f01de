from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import riskbound
from riskbound._cli import main
from riskbound._workflow.model.coefficients import coefficient_table
from riskbound._workflow.model.effects import column_effects
from tests.synthetic import clinic, houses, rings

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


@pytest.fixture(scope="module")
def model():
    return riskbound.fit(clinic(), model="logistic", positive="sick")


def test_the_table_gives_the_models_log_odds_against_reference_levels(model):
    table = coefficient_table(model._contents)
    rows = {name: cells for name, *cells in table["rows"]}
    assert table["headings"] == ["Term", "Coefficient", "Odds ratio"]
    assert rows.pop("site=AS") == ["reference", ""]
    coef = {name: float(cells[0]) for name, cells in rows.items()}
    new = pl.DataFrame({"age": [60, 60], "dose": [4, 4], "site": ["AS", "NA"]})
    odds = (
        coef["(intercept)"] + 60 * coef["age"] + 4 * coef["dose"] + np.array([0, coef["site=NA"]])
    )
    assert logit(model.predict_proba(new)[:, 0]) == pytest.approx(odds, abs=0.01)
    assert float(rows["dose"][1]) == pytest.approx(np.exp(coef["dose"]), rel=1e-3)


def test_show_prints_the_table_and_says_that_it_is_shrunk(model, tmp_path, capsys):
    model.save(tmp_path / "model")
    main(["show", str(tmp_path / "model")])
    out = capsys.readouterr().out
    assert "shrunk towards zero" in out
    assert ["site=AS", "reference"] in [line.split() for line in out.splitlines()]


def test_a_log_scale_gives_factors():
    X = np.random.default_rng(0).normal(size=(160, 1))
    contents = riskbound.fit(X, X[:, 0], model="ridge")._contents
    member = contents.predictor.members[0]
    member = replace(member, link=replace(member.link, origin=0.0, ceiling=9.0))
    table = coefficient_table(
        replace(contents, predictor=replace(contents.predictor, members=(member,)))
    )
    assert table["headings"][-1] == "Factor"
    assert float(table["rows"][1][-1]) == pytest.approx(np.e, rel=0.01)


def test_many_terms_are_cut_to_the_strongest_and_classes_get_a_column_each():
    X = np.random.default_rng(0).normal(size=(150, 70))
    model = riskbound.fit(X, np.digitize(X[:, 65], [-0.5, 0.5]), model="logistic")
    table = coefficient_table(model._contents)
    assert table["headings"] == ["Term", "0", "1", "2"]
    assert len(table["rows"]) == 51
    assert "column_66" in [row[0] for row in table["rows"]]


def test_other_models_have_no_table():
    assert coefficient_table(riskbound.fit(rings(90), model="laplace")._contents) is None


def test_effects_point_the_way_that_the_columns_do(model):
    effects = column_effects(model._contents)
    assert effects["age"]["label"] == "sick"
    assert (np.diff(effects["age"]["outputs"]) > 0).all()
    assert (np.diff(effects["dose"]["outputs"]) < 0).all()
    assert effects["site"]["values"][np.argmax(effects["site"]["outputs"])] == "NA"
    area = column_effects(riskbound.fit(houses(), model="ridge")._contents)["area"]
    slope = np.polyfit(list(map(float, area["values"])), area["outputs"], 1)[0]
    assert slope == pytest.approx(1000, rel=0.05)
