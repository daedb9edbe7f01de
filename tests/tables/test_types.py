"""Columns get the type that their owner means."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from riskbound._tables.encode.target import target_numbers, target_task
from riskbound._tables.read.reader import read_table
from riskbound._tables.read.units import read_quantities, usual_unit
from tests.tables.samples import column_of, features, fit_encoder, kinds

RNG = np.random.default_rng(0)
VALUES = list(range(20, 60))


@pytest.mark.parametrize(
    "cells",
    [
        {"5 kg": 5, "6kg": 6, "1,200.5 kg": 1200.5, "500 g": 0.5, "7": 7},
        {"-3°C": -3, "4 ℃": 4, "(2)°C": -2},
        {"CHF 1'200": 1200, "CHF -5": -5, "-CHF 6": -6, "7 CHF": 7},
        {"US$1.5M": 1.5e6, "US$900k": 9e5, "US$2.5m": 2.5e6},
        {"850": 850, "1.2K": 1200, "3M": 3e6},
        {"120 mm Hg": 120, "80 mm Hg": 80},
        {'5.5"': 5.5, '6"': 6},
        {"1 visit": 1, "2 visits": 2},
        {"5 mg/dL": 5, "<0.5 mg/dL": 0.5, "≥ 9 mg/dL": 9},
        {"9:30": 34200, "12:15 AM": 900, "1:00:05 p.m.": 46805, "23:59:59.5": 86399.5},
        {"2 days 01:00:00": 176400, "-1 days +23:59:30": -30, "1 day, 0:00:01": 86401},
        {"PT1H30M": 5400, "P1DT2S": 86402, "2h 5m": 7500, "45m": 2700},
        {"59:30": 3570, "1:02:03": 3723},
    ],
)
def test_quantities_as_people_write_them(cells):
    text = pl.Series(list(cells))
    values = read_quantities(text, ".", usual_unit(text, ".")).values
    np.testing.assert_allclose(values, list(cells.values()))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"{value} sq ft" for value in VALUES], "number"),
        ([*map(str, VALUES), *["<20", ">59"] * 20], "number"),
        (pd.Categorical(VALUES), "category"),
        (["<=50K", ">50K"] * 20, "category"),
        (["<30", "30-60", ">60"] * 20, "category"),
        (["1st", "2nd", "3rd"] * 20, "category"),
        (["1A", "1B", "2A", "2B"] * 20, "category"),
        ([f"{value}:15" for value in range(24)], "number"),
        ([f"INV {value}" for value in VALUES], "identifier"),
    ],
)
def test_numbers_with_marks_are_told_from_codes(cells, kind):
    table = read_table({"x": cells, "other": RNG.normal(size=len(cells)), "y": cells})
    assert kinds(fit_encoder(table))["x"] == kind


def test_a_limit_is_read_as_its_number_and_counted():
    model = column_of(VALUES)
    X, said = model.encode({"x": ["<20", "> 59", "59+"]})
    np.testing.assert_array_equal(X, model.encode({"x": [20, 59, 59]})[0])
    assert "3 rows have a limit" in said


@pytest.mark.parametrize(
    "text",
    [
        "2024-07-04 08:30:00 EDT",
        "2024-07-04 14:30 CEST",
        "2024-07-04 13:30:00 Europe/London",
        "2024-07-04T14:30:00+02:00[Europe/Paris]",
        "Thu Jul 04 12:30:00 +0000 2024",
        "Thu Jul  4 05:30:00 PDT 2024",
        "Thu Jul 04 2024 13:30:00 GMT+0100 (British Summer Time)",
        "04/Jul/2024:05:30:00 -0700",
        "20240704T123000Z",
    ],
)
def test_time_zones_as_people_write_them(text):
    model = column_of([f"2024-07-0{day} 0{day}:00Z" for day in range(1, 9)])
    X, said = model.encode({"x": [text, "2024-07-04 12:30Z"]})
    assert (X[0].tolist(), said) == (X[1].tolist(), "")


def test_a_name_is_kept_without_its_serial_number():
    model = column_of(
        [f"{shop} *{100 + i}X{i}" for i in range(20) for shop in ("ALDI", "IKEA", "BP")]
    )
    assert model.encoder.feature_names == ["x=ALDI#", "x=BP#", "x=IKEA#"]
    assert model.encode({"x": ["IKEA 7"]})[0].tolist() == [[0, 0, 1]]
    assert features(model.table, model.encoder).sum() == 60


@pytest.mark.parametrize(
    ("name", "cells", "note"),
    [
        ("x", [*VALUES, *[-999] * 4], "--missing=-999"),
        ("x", [*range(0, 2000, 50), *[-200] * 4], "--missing=-200"),
        ("x", [*VALUES, *[9999] * 4], "--missing=9999"),
        ("x", [*range(100), *[99] * 9], ""),
        ("x", [-1, 0, 1, 2, 3] * 9, ""),
        ("ZipCode", [10115, 80331, 50667] * 5, "--categorical"),
        ("area_code", [212, 415, 617] * 5, "--categorical"),
        ("unzipped", [212, 415, 617] * 5, ""),
    ],
)
def test_numbers_that_may_be_no_quantities_are_said(name, cells, note):
    notes = " ".join(column_of(cells, name).encoder.notes)
    assert note in notes
    assert bool(note) == bool(notes)


@pytest.mark.parametrize(
    ("name", "cells", "task"),
    [
        ("y", RNG.poisson(3, 400), "regression"),
        ("num_children", RNG.integers(0, 5, 400), "regression"),
        ("y", RNG.integers(0, 10, 400), "classification"),
        ("y", RNG.geometric(0.4, 400).clip(max=12) - 1, "classification"),
        ("y", RNG.binomial(6, 0.5, 400) + 3, "classification"),
        ("y", pd.Categorical(RNG.integers(0, 30, 400)), "classification"),
        ("y", [f"{code:03}" for code in RNG.integers(0, 30, 400)], "classification"),
        ("y", [f"{value} kg" for value in VALUES], "regression"),
        ("y", ["12 months", "24 months"], "classification"),
    ],
)
def test_the_task_follows_what_the_target_is(name, cells, task):
    table = read_table({"x": range(len(cells))}).with_column(name, cells)
    assert target_task(table, name) == task


def test_a_target_may_have_a_unit():
    assert target_numbers(read_table({"y": ["5 kg", "6.5 kg"]}), "y").tolist() == [5, 6.5]


DAYS = np.arange(45_000, 45_900, 9)
WRITTEN = (np.datetime64("1899-12-30") + DAYS).astype(str)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("date", DAYS),
        ("OrderDate", DAYS.astype(str)),
        ("Date of birth", DAYS.astype(float)),
        ("created_at", DAYS),
        ("x", np.where(DAYS % 2, WRITTEN, DAYS.astype(str))),
    ],
)
def test_a_spreadsheets_day_counts_give_the_features_of_their_dates(name, cells):
    counted, written = (read_table({name: each, "y": DAYS}) for each in (cells, WRITTEN))
    encoder, expected = fit_encoder(counted), features(written)
    np.testing.assert_array_equal(features(counted, encoder), expected)
    np.testing.assert_array_equal(features(written, encoder), expected)


def test_day_counts_are_noted_and_then_no_number_is_lost():
    encoder = fit_encoder(read_table({"dob": DAYS, "y": DAYS}))
    assert "'dob' as dates" in encoder.notes[0]
    X, warnings = encoder.transform(read_table({"dob": ["9000.5", "1924-08-21 12:00"]}))
    assert (X[0].tolist(), list(warnings)) == (X[1].tolist(), [])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("salary", DAYS),
        ("sales_to_date", DAYS),
        ("candidate", DAYS),
        ("date", DAYS - 44_990),
        ("timestamp", pd.to_timedelta(DAYS, "s")),
    ],
)
def test_other_numbers_are_not_taken_for_day_counts(name, cells):
    assert fit_encoder(read_table({name: cells, "y": DAYS})).describe()[0]["kind"] == "number"
