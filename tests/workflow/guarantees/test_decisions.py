"""Thresholds, abstention, sets and segments, through fit, the file, predict and evaluate."""

import json
import re

import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._runtime.errors import DataWarning
from riskbound._tables.read.options import ReadOptions
from riskbound._workflow.guarantees.thresholds import last_to_pass, plan_selection
from riskbound._workflow.model.model import evaluate_rows
from riskbound.bounds import Certificate, binomial_bound
from tests import dependent, synthetic
from tests.cli.conftest import cli  # noqa: F401
from tests.interchange.test_onnx import exported, feed

pytestmark = [
    pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning"),
    pytest.mark.usefixtures("cli"),
]

OLD, NEW = synthetic.clinic(2400), synthetic.clinic(4000, seed=1)
LARGE = synthetic.clinic(8000, seed=3)
TRUTH = NEW["outcome"].to_numpy()


@pytest.fixture
def run(request):
    return request.getfixturevalue("cli")


def fit(table=OLD, **options):
    return riskbound.fit(table, model="logistic", **options)


def stated(model, metric):
    found = model.summary["other_certificates"]
    return [Certificate(**each) for each in found if each["metric"] == metric]


@pytest.mark.parametrize("positive", ["sick", "well"])
@pytest.mark.parametrize("goal", ["precision", "recall"])
def test_the_target_is_met_without_waste_and_leads_the_summary(goal, positive):
    model = fit(LARGE, positive=positive, stream=positive == "sick", **{goal: 0.88})
    flagged, actual = model.predict(NEW) == positive, positive == TRUTH
    assert 0.88 <= (actual[flagged] if goal == "precision" else flagged[actual]).mean() < 0.96
    chances = model.predict_proba(NEW)[:, model.classes.index(positive)]
    assert np.array_equal(flagged, chances > model.summary["threshold"])
    (own,) = stated(model, goal)
    assert (own.bound, own.met, own.label) == (0.88, True, positive)
    assert own.observed == model.summary["scores"][goal]
    assert str(model).startswith(f"{goal.title()}:")
    session = exported(model)
    assert np.array_equal(session.run(None, feed(session, NEW))[0] == positive, flagged)


def test_the_other_bounds_allow_for_the_choice_until_the_rows_are_fresh():
    model = fit(OLD, test=NEW, precision=0.88)
    errors = int(np.sum(model.predict(NEW) != TRUTH))
    assert model.certificate.confidence == 0.95
    assert model.certificate.bound == pytest.approx(
        binomial_bound(errors=errors, rows=4000, models=20)
    )
    model.save("model")
    assert riskbound.load("model").evaluate(NEW) == model.certificate
    fresh = model.evaluate(LARGE.head(500).with_columns(pl.col("dose") + 0.001))
    assert fresh.bound == binomial_bound(errors=round(500 * fresh.observed), rows=500)
    (recall,) = stated(model, "recall")
    missed = round((1 - recall.observed) * recall.rows)
    assert 1 - recall.bound == pytest.approx(
        binomial_bound(errors=missed, rows=recall.rows, models=20)
    )


def test_testing_stops_at_the_first_failure():
    wrong = {3: np.zeros(99, bool), 2: np.ones(99, bool), 1: np.zeros(99, bool)}
    assert last_to_pass([3, 2, 1], wrong.get, 0.1, 0.05) == 3


def test_tied_scores_are_never_parted():
    scores, wrong = np.repeat([0.9, 0.6, 0.1], 200), np.arange(600) >= 390
    assert plan_selection(scores, wrong, 0.1, 0.05).candidates.tolist() == [0.35]


@pytest.mark.parametrize(
    ("options", "metric"),
    [
        ({"recall": 0.99}, "recall"),
        ({"precision": 0.99}, "precision"),
        ({"max_error": 0.01}, "selective-error"),
    ],
)
def test_a_target_out_of_reach_says_what_holds_and_what_it_would_take(options, metric):
    table = OLD.head(400).with_columns(outcome=pl.col("dose") > 5.5)
    model = fit(table, **options)
    (own,) = stated(model, metric)
    assert not own.met
    assert own.needed >= 299
    assert (
        f"cannot be certified: that would take about {own.needed:,} held-out rows. With 95%"
        in str(model)
    )
    assert 0.3 < model.predict(NEW).mean() < 0.7


def test_no_rows_would_help_a_model_that_knows_nothing():
    model = fit(OLD.with_columns(pl.col("outcome").shuffle(0)), precision=0.9)
    assert "it may take a better model" in str(model)
    assert stated(model, "precision")[0].bound < 0.6


def test_a_cost_moves_the_threshold_and_is_bounded():
    model = fit(cost=(1, 4))
    assert model.summary["threshold"] == pytest.approx(0.2)
    predicted = model.predict(NEW)
    cost = np.mean((predicted != TRUTH) * np.where(predicted == "well", 1, 4))
    assert cost < stated(model, "cost")[0].bound < 1.3 * cost


def test_a_given_threshold_needs_no_held_out_rows():
    model = fit(threshold=0.3, positive="sick", refit=True)
    assert model.summary["threshold"] == pytest.approx(0.3)
    assert np.array_equal(model.predict(NEW) == "sick", model.predict_proba(NEW)[:, 0] > 0.3)


@pytest.mark.parametrize("options", [{"recall": 0.9}, {"max_error": 0.1}, {"by": "site"}])
def test_a_table_too_small_to_certify_says_so_and_still_decides(options):
    with pytest.warns(DataWarning, match=r"--[\w-]+ is not certified: that takes"):
        model = fit(OLD.head(16), **options)
    assert model.certificate is None
    assert model.evaluate(NEW).rows == 4000


def test_groups_count_once_and_a_period_is_only_described():
    rng = np.random.default_rng(0)
    model = fit(dependent.subjects(rng, 200)[0], recall=0.5)
    assert sum(each.rows for each in stated(model, "set-coverage")) == 50
    assert stated(model, "recall")[0].unit == "group"
    model = fit(OLD.with_row_index("day"), time="day", precision=0.8, by="site")
    assert "In the held-out period, at least 80.0% of the rows that were flagged" in str(model)
    assert "in the held-out period only" in str(model)


def test_abstention_and_sets_reach_predict_and_onnx(run):
    model = fit(LARGE, max_error=0.08, coverage=0.95)
    session = exported(model)
    NEW.write_csv("new.csv")
    run("predict", "model", "new.csv", "--sets", "--out", "out.csv")
    out = pl.read_csv("out.csv")
    declined, sets = model.abstains(NEW), model.predict_set(NEW)
    assert 0.04 < np.mean((model.predict(NEW) != TRUTH)[~declined]) <= 0.08
    assert all(
        0.95 <= sets[name == TRUTH, k].mean() < 0.995 for k, name in enumerate(model.classes)
    )
    assert out["abstain"].to_list() == declined.tolist()
    assert out["set"].to_list() == ["|".join(np.array(model.classes)[row]) for row in sets]
    graph = session.run(["abstain", "sets"], feed(session, NEW))
    assert np.array_equal(graph[0], declined)
    assert np.array_equal(graph[1], sets)


def test_a_rare_class_is_in_every_set_and_none_is_empty(run):
    rare = pl.when(pl.int_range(pl.len()) % 100 == 0).then(pl.lit("a|b")).otherwise("outcome")
    model = fit(OLD.with_columns(outcome=rare), coverage=0.8)
    with pytest.warns(DataWarning, match=r"Every set holds 'a\|b': .* takes 19 held-out rows"):
        assert model.predict_set(NEW)[:, 0].all()
    assert stated(model, "set-coverage")[0].bound == 0
    model.save("model")
    NEW.write_csv("new.csv")
    out = pl.read_csv(run("predict", "model", "new.csv", "--sets").out.encode())
    assert out["set"].str.starts_with('"a|b"|').all()
    assert str(model).startswith("Sets:        With 95% confidence, at least 80.0% of new rows of")
    assert fit(coverage=0.5).predict_set(NEW).sum(axis=1).min() == 1


def test_segments_expose_what_the_headline_hides_and_keep_no_rare_value(run):
    def with_wards(table):
        row = pl.int_range(pl.len())
        ward = (
            pl.when(row % 5 == 0)
            .then(pl.lit("chaos"))
            .when(row % 97 == 1)
            .then(pl.format("Dr {}", row))
        )
        table = table.with_columns(ward=ward.when(row % 11 > 0).then(pl.lit("calm")))
        noise = pl.when(pl.col("ward") == "chaos").then(pl.col("outcome").shuffle(0))
        return table.with_columns(outcome=noise.otherwise("outcome"))

    model = fit(with_wards(OLD), target="outcome", by="ward", drop="ward", stream=True)
    found = {each.segment: each for each in stated(model, "error")}
    assert list(found) == ["calm", "chaos", "(missing)", "(other)"]
    assert sum(each.rows for each in found.values()) == model.certificate.rows
    assert found["calm"].bound < 0.3 < 0.4 < found["chaos"].observed
    assert "Dr " not in json.dumps(model.summary)
    with pytest.warns(DataWarning, match="no column 'ward', so its segments are not checked"):
        model.evaluate(NEW)
    model.save("model")
    with_wards(NEW).with_columns(pl.col("ward").str.to_uppercase()).write_csv("new.csv")
    result = json.loads(run("evaluate", "model", "new.csv", "--by", "dose", "--json").out)
    rows = {
        (c["column"], c["segment"]): c["rows"]
        for c in result["other_certificates"]
        if "segment" in c
    }
    assert rows["ward", "chaos"] == 800
    assert [n for (column, _), n in rows.items() if column == "dose"] == pytest.approx(
        [800] * 5, abs=20
    )


def test_evaluate_finds_the_values_of_later_batches():
    saved = fit()._contents
    parts = [
        t for part in NEW.partition_by("site") for t in saved.predictor.read(part, ReadOptions())
    ]
    found = {c.segment: c.rows for c in evaluate_rows(saved, parts, "site").others if c.segment}
    assert found == dict(NEW["site"].value_counts().rows())


@pytest.mark.parametrize(
    ("options", "claim"),
    [({"precision": 0.85}, "that are flagged"), ({"cost": "9:1"}, "mean cost")],
)
def test_strict_covers_the_decision_where_the_headline_holds(options, claim, run):
    """The worse rows have few mistakes, but every one is a false alarm."""
    (model := fit(**options)).save("model")
    flagged, well = model.predict(NEW) == "well", TRUTH == "well"
    NEW.write_csv("same.csv")
    alarms = synthetic.clinic(80_000, seed=2)
    alarms = alarms.filter(
        (model.predict(alarms) == "well") & (alarms["outcome"] == "sick").to_numpy()
    )
    pl.concat([NEW.filter(flagged == well), alarms.head(400)]).write_csv("worse.csv")
    assert run("evaluate", "model", "same.csv", "--strict").status == 0
    outcome = run("evaluate", "model", "worse.csv", "--strict")
    assert outcome.status == 1
    assert re.search(f"statement is refuted.*{claim}", outcome.out)
    assert "saved bound of" not in outcome.out


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (OLD, {"precision": 0.8, "recall": 0.8}, "--precision and --recall cannot be combined"),
        (OLD, {"cost": "1:2", "threshold": 0.2}, "--cost and --threshold cannot be combined"),
        (OLD, {"recall": 0.8, "max_error": 0.1}, "--recall and --max-error cannot be combined"),
        (OLD, {"cost": "1:2", "metric": "balanced-error"}, "--cost and --metric balanced-error"),
        (OLD, {"by": "site", "refit": True}, "--refit and --by cannot be combined"),
        (OLD, {"precision": 80}, "--precision must be a fraction"),
        (OLD, {"coverage": 1}, "--coverage must be a fraction"),
        *((OLD, {"cost": bad}, "--cost takes") for bad in ("5", "0:1", "1:inf", "a:b", "1:2:3")),
        (OLD, {"by": "sight"}, "--by: .*sight"),
        (OLD, {"by": "outcome"}, "--by: 'outcome' is the target"),
        (synthetic.rings(), {"recall": 0.9}, "--recall needs two classes"),
        (synthetic.houses(), {"max_error": 0.1}, "--max-error is for classes"),
    ],
)
def test_refusals_name_the_options(table, options, message):
    with pytest.raises(ValueError, match=message):
        riskbound.fit(table, **options)
