"""Copies, subjects and dates are found with no option given, and their look-alikes are not."""

import datetime

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import riskbound
from riskbound._tables.read.reader import read_table
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.dependence.find import find_dependence
from riskbound._workflow.sources.roles import Roles
from tests import dependent, synthetic

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def found(data, **options):
    table = read_table(data)
    dependence = find_dependence(table, Roles.of(table, FitOptions(**options)))
    return {
        "copies": dependence.copies is not None,
        "group": dependence.group,
        "time": dependence.time,
        "traits": dependence.traits,
        "stem": dependence.stem,
        "series": dependence.series,
    }


def only(**kinds):
    nothing = {"copies": False, "traits": (), "series": False}
    return nothing | dict.fromkeys(["group", "time", "stem"]) | kinds


def days(count, start=datetime.date(2021, 3, 1)):
    return pl.Series([start + datetime.timedelta(int(day)) for day in count])


def first(table, **columns):
    return table.select(**columns).hstack(table)


@pytest.mark.parametrize("make", [dependent.copied, dependent.oversampled])
def test_copies_are_found_even_under_ids_of_their_own(make, rng):
    table = make(rng)[0]
    assert found(table) == only(copies=True)
    assert found(table.with_row_index("ref")) == only(copies=True)
    assert found(table.with_columns(pl.col(pl.Float64).round(1))) == only(copies=True)


def test_a_few_copies_of_a_rare_class_count(rng):
    table = dependent.independent(rng, 5000, 0.004)
    assert found(pl.concat([table, table.filter("y")])) == only(copies=True)
    assert found(pl.concat([table, table.head(10)])) == only()


def test_copies_of_sparse_rows(rng):
    X, y = sparse.random_array((150, 5000), density=0.004, rng=rng).tocsr(), rng.random(150) < 0.5
    rows = rng.integers(150, size=400)
    assert riskbound.fit(X[rows], y[rows], model="logistic").certificate.unit == "distinct row"


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("width", [3, 9, 14])
def test_rows_that_repeat_by_nature_are_no_copies(noise, width, rng):
    shared = rng.normal(size=(4000, 1))
    answers = np.digitize(shared + 0.6 * rng.normal(size=(4000, width)), [-0.5, 0.5])
    table = pl.DataFrame(answers).with_columns(twin=pl.col("column_0") * 7)
    y = (answers.sum(axis=1) > width) ^ (rng.random(4000) < noise)
    assert found(table.with_columns(y=y)) == only()
    assert found(table.to_dummies().with_columns(y=y)) == only()


def test_a_category_that_fixes_the_class_makes_no_copies(rng):
    kind = rng.integers(4, size=300)
    assert found(pl.DataFrame({"kind": np.array(list("abcd"))[kind], "y": kind})) == only()


@pytest.mark.parametrize("column", ["patient", "SubjectID", "cust_no", "ward", "thing_id"])
@pytest.mark.parametrize("spell", [pl.col, lambda name: pl.format("S-{}", name)])
def test_subjects_by_name_or_by_likeness(column, spell, rng):
    table = dependent.subjects(rng, column=column)[0].with_columns(spell(column).alias(column))
    table = table[rng.permutation(len(table))]
    assert found(table) == found(table, drop=(column,)) == only(group=column)


def test_a_subject_whose_rows_share_only_the_label(rng):
    who = rng.integers(150, size=600)
    table = dependent.independent(rng, 600).with_columns(y=(rng.random(150) < 0.5)[who])
    assert found(first(table, tag=who)) == only(group="tag")


@pytest.mark.parametrize("count", [60, 1500])
@pytest.mark.parametrize("quantity", [False, True])
def test_subjects_without_an_id_are_known_by_what_never_changes(count, quantity, rng):
    table = dependent.anonymous(rng, count)[0]
    if quantity:
        effect = (pl.struct("x0", "x1", "x2").hash() % 1000) / 100
        table = table.with_columns(y=effect + rng.normal(0, 0.2, len(table)))
    assert found(table) == only(traits=("x0", "x1", "x2"))


def test_traits_may_be_coarse_or_words_or_missing(rng):
    who = rng.integers(120, size=700)
    weight = np.where(rng.random(120) < 0.1, np.nan, rng.normal(75, 12, 120).round(1))
    people = pl.DataFrame(
        {
            "age": rng.integers(20, 80, 120),
            "sex": rng.choice(["f", "m"], 120),
            "weight": pl.Series(weight, nan_to_null=True),
        }
    )
    table = people[who].with_columns(pulse=rng.normal(size=700), y=(rng.random(120) < 0.5)[who])
    assert found(table) == only(traits=("age", "sex", "weight"))
    assert found(first(table, tag=who)) == only(group="tag")


@pytest.mark.parametrize("spelling", ["phon_S{}_{}", "P{}-{}", "scans/{}/{}.png"])
def test_a_subject_inside_a_row_id(spelling, rng):
    table = dependent.subjects(rng)[0]
    names = pl.format(spelling, "patient", pl.int_range(pl.len()).over("patient"))
    table = first(table, name=names).drop("patient")
    assert found(table) == only(stem="name")
    assert found(table.with_columns(pl.col("name").shuffle(0))) == only()


def test_a_model_of_subjects_inside_row_ids_needs_no_id_to_predict(rng):
    table, true_error = dependent.subjects(rng)
    names = pl.format("S{}_{}", "patient", pl.int_range(pl.len()))
    table = first(table, name=names).drop("patient")
    model = riskbound.fit(table, model="svm")
    assert "share 'name' (up to its last part)" in str(model)
    assert (model.certificate.unit, model.certificate.rows) == ("group", 20)
    assert model.certificate.bound >= true_error(model)
    with pytest.warns(UserWarning, match="are left out"):
        assert model.evaluate(table.with_columns(pl.col("x0") + 0.01)).rows == 20


def test_a_text_that_repeats_is_kept_together_and_stays_a_feature(rng):
    y = rng.random(200) < 0.5
    words = [f"word{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(300)]
    texts = np.array([" ".join([*rng.choice(words, 9), "good" if up else "bad"]) for up in y])
    who = rng.integers(200, size=700)
    table = pl.DataFrame({"review": texts[who], "hour": rng.normal(size=700), "y": y[who]})
    assert found(table) == only(traits=("review",))
    certificate = riskbound.fit(table, model="logistic").certificate
    assert (certificate.unit, certificate.observed) == ("group", 0)


def test_what_places_share_makes_no_subjects(rng):
    place, (east, north) = rng.integers(300, size=2000), rng.random((2, 300))
    table = pl.DataFrame({"east": east[place], "north": north[place], "size": rng.random(2000)})
    smooth = np.sin(6 * east[place]) + np.cos(6 * north[place]) + rng.normal(0, 0.1, 2000)
    assert found(table.with_columns(y=smooth)) == only()
    assert found(first(table, postcode=place).with_columns(y=rng.random(300)[place])) == only()


def test_evaluate_leaves_out_new_visits_of_subjects_without_an_id(rng, tmp_path):
    table = dependent.anonymous(rng, 200)[0]
    riskbound.fit(table, model="logistic").save(tmp_path / "model.riskbound")
    model = riskbound.load(tmp_path / "model.riskbound")
    table.with_columns(pl.col("x5") + 0.01).write_csv(tmp_path / "later.csv")
    with pytest.warns(UserWarning, match="share their 'x0', 'x1', 'x2' with rows that were"):
        later = model.evaluate(tmp_path / "later.csv")
    assert (later.unit, later.rows) == ("group", model.certificate.rows)
    assert "x0" in model.coefficients


def test_the_time_column_is_not_called_a_leak(rng, recwarn):
    table = first(dependent.independent(rng, 600), day=1_600_000_000 + 3600 * np.arange(600))
    table = table.with_columns(y=np.arange(600) // 60 % 2)
    assert riskbound.fit(table, model="logistic").certificate.period
    assert not [each for each in recwarn if "gives the target away" in str(each.message)]


def test_rows_without_a_subject_stand_alone(rng):
    table = dependent.subjects(rng)[0]
    table = table.with_columns(patient=pl.when(pl.col("patient") >= 10).then("patient"))
    assert riskbound.fit(table, model="logistic").certificate.unit == "group"


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        ("postcode", 300),
        ("Neighborhood", 60),
        ("band", 35),
        ("store_id", 30),
        ("days_as_customer", 200),
    ],
)
def test_places_grades_and_measurements_are_features(column, levels, rng):
    level = rng.integers(levels, size=3000)
    effects = (
        rng.normal(size=(levels, 3))[level] if "days" not in column else level[:, None] * [1, 2, 3]
    )
    table = pl.DataFrame(effects + 0.01 * rng.normal(size=(3000, 3)))
    table = first(table, **{column: level}).with_columns(y=effects[:, 0] + rng.normal(size=3000))
    assert found(table) == only()


@pytest.mark.parametrize(
    "written",
    [
        pl.col("day"),
        pl.col("day").dt.strftime("%d/%m/%Y"),
        pl.col("day").dt.strftime("%b-%y"),
        pl.format("Q{} {}", pl.col("day").dt.quarter(), pl.col("day").dt.year()),
        pl.col("day").dt.strftime("%Y%m%d").cast(int),
        pl.when(pl.int_range(pl.len()) % 50 > 0).then("day"),
    ],
)
def test_rows_in_date_order_up_or_down(written, rng):
    table = first(dependent.independent(rng, 800), day=days(range(800)))
    table = table.with_columns(day=written)
    assert found(table) == found(table.reverse()) == only(time="day")


def test_dates_that_a_spreadsheet_left_as_day_counts(rng):
    table = first(dependent.independent(rng, 300), date=np.arange(45_000, 45_300))
    assert found(table) == only(time="date")


def test_dates_that_restart_for_each_shop_or_are_shuffled_but_drift(rng):
    shops = first(dependent.independent(rng, 900), day=days(np.arange(900) % 300))
    assert found(shops) == only(time="day")
    assert found(dependent.drifting(rng)[0][rng.permutation(300)]) == only(time="day")


@pytest.mark.parametrize("rows", [300, 5000])
def test_a_series_without_dates_is_known_by_its_order(rows, rng):
    table = dependent.undated(rng, rows)[0]
    assert found(table) == only(series=True)
    assert found(table.with_columns(y=rng.normal(size=rows).cumsum())) == only(series=True)
    assert found(table[rng.permutation(rows)]) == only()


@pytest.mark.parametrize("by", ["column_0", "y", ["kind", "column_0"]])
def test_a_sorted_table_is_no_series(by, rng):
    size = rng.normal(size=(3000, 1))
    table = pl.DataFrame(size + 0.02 * rng.normal(size=(3000, 4)))
    table = table.with_columns(kind=rng.integers(40, size=3000), y=size[:, 0] ** 3)
    assert found(table.sort(by)) == only()


def test_dates_and_counts_that_order_nothing(rng):
    table = dependent.independent(rng, 600)
    assert found(first(table, joined=days(rng.permutation(600)))) == only()
    assert found(first(table, date_of_birth=days(range(600)))) == only()
    assert found(first(table, lead_time=np.arange(600))) == only()


def test_subjects_who_keep_arriving_are_held_out_by_their_start(rng):
    table = dependent.subjects(rng)[0]
    table = first(table, day=days(range(len(table))))
    assert found(table) == only(group="patient", time="day")


@pytest.mark.parametrize(
    ("make", "covered", "note"),
    [
        (dependent.copied, "new distinct rows", "copies are kept together"),
        (dependent.subjects, "each value of 'patient' counts once", "share 'patient'"),
        (dependent.drifting, "over the held-out period", "follow 'day'"),
        (dependent.undated, "over the held-out period", "follows on from the last"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_the_sentence_names_what_it_covers(make, covered, note, stream, rng):
    table, true_error = make(rng)
    model = riskbound.fit(table, model="svm", stream=stream)
    assert covered in str(model.certificate)
    assert "new rows" not in str(model)
    assert note in str(model)
    assert model.certificate.bound >= true_error(model)
    naive = riskbound.fit(table, model="svm", stream=stream, independent=True)
    assert "new rows" in str(naive.certificate)
    assert naive.certificate.observed < model.certificate.observed


@pytest.mark.parametrize("stream", [False, True])
def test_trees_that_learn_subjects_by_heart_get_a_true_bound(stream, rng):
    table, true_error = dependent.anonymous(rng, 200)
    model = riskbound.fit(table, model="trees", stream=stream)
    assert "rows from new groups" in str(model.certificate)
    assert "share 'x0', 'x1', 'x2'" in str(model)
    assert model.certificate.bound >= true_error(model)
    naive = riskbound.fit(table, model="trees", stream=stream, independent=True)
    assert naive.certificate.bound < true_error(naive)


def test_a_streamed_file_that_drifts_unsorted_gets_no_certificate(rng):
    table = dependent.drifting(rng)[0][rng.permutation(300)]
    model = riskbound.fit(table, model="logistic", stream=True)
    assert (model.certificate, model.summary["rows"]["train"]) == (None, 300)
    assert "--stream cannot find the latest rows" in str(model)


def test_copies_count_once_in_the_scores_and_the_baseline(rng):
    summary = riskbound.fit(dependent.oversampled(rng, 1200)[0], model="logistic").summary
    assert summary["certificate"]["rows"] == 300
    assert summary["baseline"] == pytest.approx(0.15, abs=0.05)
    assert summary["scores"]["error"] == summary["certificate"]["observed"]


def test_time_stays_a_feature_and_evaluate_remembers_it(rng):
    count = np.arange(1300)
    sales = 50 + 20 * np.cos(2 * np.pi * count / 365.25) + rng.normal(size=1300)
    table = pl.DataFrame({"day": days(count), "sales": sales})
    model = riskbound.fit(table.head(1100), time="day", model="ridge")
    assert model.summary["scores"]["r2"] > 0.95
    later = model.evaluate(table.tail(200)[rng.permutation(200)])
    for certificate in (model.certificate, later):
        assert str(certificate).startswith("In the held-out period")
        assert "new rows" not in str(certificate)


def test_the_baseline_in_time_is_the_latest_periods(rng):
    table = dependent.independent(rng, 400).with_columns(y=np.arange(400) > 190)
    assert (
        riskbound.fit(first(table, day=days(range(400))), model="logistic").summary["baseline"] == 0
    )


def test_independent_contradicts_group_and_time():
    with pytest.raises(ValueError, match="--independent and --group cannot be combined"):
        riskbound.fit(synthetic.visits(), independent=True, group="patient")


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("titanic.csv", "Survived", only()),
        ("loans.csv.gz", None, only()),
        ("saratoga.csv.gz", None, only()),
        ("email.csv.gz", None, only()),
        ("diamonds.csv.gz", "price", only()),
        ("winequality-red.csv", None, only(copies=True)),
        ("hotel-rates.csv.gz", None, only(copies=True, time="arrival_date_num")),
    ],
)
def test_public_tables(name, target, expected, data_dir):
    assert found(data_dir / "tables" / name, target=target) == expected
