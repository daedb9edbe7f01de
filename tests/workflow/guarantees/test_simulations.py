"""Each guarantee is false in at most 5% of runs, where its naive version is false far more often.

The model's probability p is uniform and right, so every risk of a threshold t is known:
the precision is (1 + t) / 2, the recall 1 - t^2, and the error (t^2 + (1 - t)^2) / 2.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import riskbound
from riskbound._functions.decision import Decision
from riskbound._workflow.evaluation.certify import calibrate, disproved
from riskbound._workflow.evaluation.outcomes import Outcomes
from riskbound._workflow.evaluation.scores import chances_of
from riskbound._workflow.guarantees.abstention import Abstention
from riskbound._workflow.guarantees.error import ErrorRate
from riskbound._workflow.guarantees.interval import Interval
from riskbound._workflow.guarantees.operating_point import OperatingPoint
from riskbound._workflow.guarantees.segments import Grouping, Segments
from riskbound._workflow.guarantees.sets import PredictionSets
from riskbound._workflow.guarantees.thresholds import plan_selection
from riskbound._workflow.sources.dependence.find import Dependence
from riskbound.bounds import binomial_bound
from tests import synthetic

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning"),
]

# A miss rate of 8% then shows 99 times in 100.
RUNS = 2000
SEGMENTS = Segments(Grouping("site", tuple("abcdefgh")), None)
ERRORS = ErrorRate((0, 1), False)


def most_misses(runs=RUNS):
    """A valid 95% bound exceeds this many misses once in a thousand suites."""
    return binom.ppf(0.999, runs, 0.05)


def outcomes(truth, predicted, chances=(), **kept):
    none = np.empty(0)
    return Outcomes(truth, predicted, none, np.array(chances), none, none, none, kept, Dependence())


def classified(rng, rows, threshold=0.5):
    p = rng.random(rows)
    truth, output = (rng.random(rows) < p).astype(np.uint8), np.column_stack([1 - p, p])
    kept = {"segment of site": rng.integers(2, 10, rows), "certainty": output.max(axis=1)}
    predicted = (p > threshold).astype(np.uint8)
    return outcomes(truth, predicted, chances_of(output, truth), output=output, **kept)


def true_value(certificate, t):
    missed, alarms = t**2, (1 - t) ** 2
    return {
        "precision": (1 + t) / 2,
        "recall": 1 - missed,
        "error": (missed + alarms) / 2,
        "balanced-error": (missed + alarms) / 2,
        "class-error": missed if certificate.label else alarms,
        "cost": (alarms + 4 * missed) / 2,
    }[certificate.metric]


def false_families(certificates, t):
    """The kinds of statement that have a false one: all the classes, or segments, are one kind."""
    return {
        (each.metric, each.column)
        for each in certificates
        if (true_value(each, t) - each.bound) * (-1 if each.is_lower else 1) > 0
    }


@pytest.mark.parametrize(
    ("goal", "wanted", "rows"),
    [
        ("precision", 0.8, 500),
        ("precision", 0.95, 150),
        ("recall", 0.9, 500),
        ("recall", 0.97, 150),
    ],
)
def test_a_chosen_threshold_and_every_bound_beside_it(goal, wanted, rows):
    rng, misses, naive, met = np.random.default_rng(0), Counter(), 0, 0
    for run in range(RUNS):
        if run % 20 == 0:
            past = classified(rng, 3 * rows)
            point = OperatingPoint(goal, 1, 1, 0.5)
            point = point.planned(past.kept["output"][:, 1], past.truth == 1, wanted, 0.95)
        held_out = classified(rng, rows)
        guarantees = (ERRORS, point, SEGMENTS)
        _, decision, found = calibrate(guarantees, Decision(np.ones(2)), held_out, 0.95)
        misses.update(false_families(found, decision.threshold))
        (own,) = [each for each in found if each.wanted]
        met += own.met
        p = held_out.kept["output"][:, 1]
        falling, hits = np.sort(p)[::-1], np.cumsum(held_out.truth[np.argsort(-p)])
        if goal == "precision":
            best = falling[hits >= wanted * np.arange(1, rows + 1)].min(initial=1)
        else:
            best = falling[hits >= wanted * hits[-1]].max()
        naive += true_value(own, best) < wanted
    assert max(misses.values()) <= most_misses() < naive / 2
    assert met > 0.9 * RUNS if rows == 500 else met < 0.1 * RUNS


def test_the_cost_of_a_fixed_threshold():
    rng, misses, naive = np.random.default_rng(0), Counter(), 0
    point = OperatingPoint("cost", 1, 1, 0.2, costs=(1.0, 4.0))
    for _ in range(RUNS):
        found = point.evaluate(classified(rng, 300, 0.2), 0.95)
        misses.update(false_families(found, 0.2))
        naive += found[0].observed < true_value(found[0], 0.2)
    assert max(misses.values()) <= most_misses() < naive / 2


def test_the_error_on_the_answered_rows_and_the_share_declined():
    rng, wrong, declined, naive = np.random.default_rng(0), 0, 0, 0
    for run in range(RUNS):
        if run % 20 == 0:
            past = classified(rng, 1500)
            plan = plan_selection(past.kept["certainty"], past.truth != past.predicted, 0.15, 0.05)
        rows = classified(rng, 500)
        settled, (error, share) = Abstention(0.15, 0, tuple(plan.candidates)).calibrate(rows, 0.95)
        # The certainty is uniform from a half to one.
        t = max(settled.threshold, 0.5)
        wrong += (1 - t) / 2 > error.bound
        declined += 2 * t - 1 > share.bound
        order = np.argsort(-rows.kept["certainty"])
        passes = np.cumsum((rows.truth != rows.predicted)[order]) <= 0.15 * np.arange(1, 501)
        naive += (1 - rows.kept["certainty"][order][passes].min()) / 2 > 0.15
    assert max(wrong, declined) <= most_misses() < naive / 2


def test_sets_cover_every_class_at_once():
    rng, misses, naive = np.random.default_rng(0), 0, 0
    for _ in range(RUNS):
        rows = classified(rng, 400)
        limits = PredictionSets((0, 1), 0.9, False).calibrate(rows, 0.95)[0].limits
        misses += max(limits) ** 2 > 0.1
        own = [np.sort(rows.chances[rows.truth == code]) for code in (0, 1)]
        naive += max(each[(len(each) + 1) // 10 - 1] for each in own) ** 2 > 0.1
    assert misses <= most_misses() < naive / 2


def test_segments_hold_together():
    rng, misses, naive = np.random.default_rng(0), 0, 0
    for _ in range(RUNS):
        found = SEGMENTS.evaluate(classified(rng, 1600), 0.95)
        misses += min(each.bound for each in found) < 0.25
        alone = [binomial_bound(errors=round(c.observed * c.rows), rows=c.rows) for c in found]
        naive += min(alone) < 0.25
    assert misses <= most_misses() < naive / 2


def test_intervals_cover_though_their_shape_is_wrong():
    """The errors are exponential less 1, times a scale that the widths know."""
    rng, misses, naive = np.random.default_rng(0), 0, 0

    def coverage(t):
        return np.exp(-max(0, 1 - 0.5 * t)) - np.exp(-1 - t)

    for _ in range(RUNS):
        scale, errors = rng.uniform(1, 9, 100), rng.exponential(size=100) - 1
        rows = outcomes(scale * errors, np.zeros(100), sides=scale[:, None] * [0.5, 1])
        misses += coverage(Interval(0.0, None).calibrate(rows, 0.95)[0].multiplier) < 0.9
        naive += coverage(np.sort(np.maximum(-2 * errors, errors))[90]) < 0.9
    assert misses <= most_misses() < naive / 2


def test_true_statements_are_seldom_refuted_however_many_there_are():
    """Each saved bound is put at the very truth, where a test errs most."""
    rng, alarms = np.random.default_rng(0), 0
    guarantees = (ERRORS, OperatingPoint("threshold", 1, 1, 0.5), SEGMENTS)
    for _ in range(RUNS):
        rows = classified(rng, 2000)
        fresh = [found for each in guarantees for found in each.evaluate(rows, 0.95)]
        saved = [replace(each, bound=true_value(each, 0.5)) for each in fresh]
        alarms += bool(disproved(guarantees, rows, fresh, saved))
    assert 0 < alarms <= most_misses()


@pytest.mark.parametrize("options", [{"precision": 0.85}, {"recall": 0.8}, {"max_error": 0.12}])
def test_whole_fits_keep_their_targets(options):
    population, runs, misses = synthetic.clinic(4000), 60, 0
    well = (population["outcome"] == "well").to_numpy()
    for run in range(runs):
        sample = population.sample(800, with_replacement=True, seed=run)
        model = riskbound.fit(sample, model="logistic", jobs=1, independent=True, **options)
        (own,) = [c for c in model.summary["other_certificates"] if "wanted" in c]
        flagged = model.predict(population) == "well"
        if "max_error" in options:
            misses += (flagged != well)[~model.abstains(population)].mean() > own["bound"]
        else:
            share = well[flagged] if "precision" in options else flagged[well]
            misses += share.mean() < own["bound"]
    assert misses <= most_misses(runs)


def test_adult_keeps_its_precision_and_recall_on_the_test_file(data_dir):
    def read(name, **options):
        table = pl.read_csv(data_dir / "tables" / name, has_header=False, **options).drop_nulls()
        return table.with_columns(pl.last().str.strip_chars(" ."))

    train, test = read("adult.data.gz"), read("adult.test.gz", skip_rows=1)
    rich = (test[:, -1] == ">50K").to_numpy()
    recall = (riskbound.fit(train, recall=0.9).predict(test) == ">50K")[rich].mean()
    assert recall >= 0.9
    model = riskbound.fit(train, precision=0.8)
    flagged = model.predict(test) == ">50K"
    hits = np.cumsum(rich[np.argsort(-model.predict_proba(test)[:, 1])])
    best = np.flatnonzero(hits >= 0.8 * np.arange(1, len(hits) + 1)).max() + 1
    assert rich[flagged].mean() >= 0.8
    assert flagged.sum() >= 0.85 * best
