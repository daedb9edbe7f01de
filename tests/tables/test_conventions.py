"""New data is read by the training data's conventions, unless it clearly has its own."""

import datetime

import numpy as np
import pandas as pd
import pytest

from riskbound._runtime.errors import InputError
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_batches
from tests.tables.samples import Trained, column_of, saved

DAY_FIRST = [f"{day}/{day % 12 + 1}/2021" for day in range(1, 29)]


def same(model, cells, meant, **options):
    """Assert that `cells` are read as `meant` are, and give what was said."""
    X, said = model.encode({"x": cells}, **options)
    np.testing.assert_allclose(X, model.encode({"x": meant})[0], atol=1e-9)
    return said


def test_one_date_does_not_turn_the_others():
    model, cells = column_of(DAY_FIRST), ["2/3/2021", "4/30/2021"]
    with pytest.raises(InputError, match=r"'4/30/2021'.*'2/3/2021'.*--date-order"):
        model.encode({"x": cells})
    assert not same(model, cells, ["2021-02-03", "2021-04-30"], date_order="month-first")
    assert "no date" in same(model, [*cells, "30/4/2021"], ["2021-03-02", None, "2021-04-30"])


def test_a_file_that_clearly_has_the_other_order_keeps_it_in_every_batch():
    model, cells = column_of(DAY_FIRST), ["1/20/2021", "1/21/2021", "1/22/2021", "2/3/2021"]
    *_, last = read_batches({"x": cells}, ReadOptions(), like=model.layout, batch_rows=3)
    X, warnings = model.encoder.transform(last)
    np.testing.assert_array_equal(X, model.encode({"x": ["2021-02-03"]})[0])
    assert "month first" in next(iter(warnings))


@pytest.mark.parametrize("mark", "/.")
def test_the_date_order_option_is_remembered(mark):
    model = column_of([f"0{i}{mark}01{mark}2021" for i in range(1, 6)], date_order="month-first")
    assert not same(model, [f"02{mark}03{mark}2021"], ["2021-02-03"])


def test_one_decimal_comma_does_not_turn_the_others(tmp_path):
    model = column_of([500.0, 1500.0, 4000.0])
    with pytest.raises(InputError, match=r"'1,5'.*'2,500'.*--decimal"):
        model.encode(saved(tmp_path, 'x,k\n"2,500",1\n"1,5",1\n'))
    assert "commas" in same(model, ["2,500", "1,5", "2,5", "3,5"], [2.5, 1.5, 2.5, 3.5])


@pytest.mark.parametrize("encoding", ["koi8-r", "utf-8", "utf-16"])
def test_new_text_is_unicode_or_else_in_the_training_encoding(tmp_path, encoding):
    text = "x,y\nПермь,1\nЧита,2\nУфа,3\n"  # noqa: RUF001
    model = Trained(saved(tmp_path, text.encode("koi8-r")), encoding="koi8-r")
    X, _ = model.encode(saved(tmp_path, text.encode(encoding)))
    assert X.tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("trained", "cells", "meant", "said"),
    [
        ("{}%", [12.5, 9], ["12.5%", "9%"], "per cent"),
        ("{}%", [0.125, 0.09], ["12.5%", "9%"], "per cent"),
        ("{}", ["12.5%"], [12.5], "per cent"),
        ("0.{}", ["12.5%"], [0.125], "per cent"),
        ("{} kg", [12, "9000 g", "9 KG"], ["12 kg", "9 kg", "9 kg"], ""),
        ("{} kg", ["12 km"], [None], "no finite number"),
        ("{} min", ["0:12:30"], [12.5], ""),
        ("{} min", [datetime.timedelta(hours=1)], [60], ""),
        ("${}", ["€12"], [12], "another currency"),
        ("{}", ["12 kg"], [12], "the unit kg"),
    ],
)
def test_units_are_remembered(trained, cells, meant, said):
    heard = same(column_of([trained.format(value) for value in range(10, 16)]), cells, meant)
    assert said in heard
    assert bool(said) == bool(heard)


def test_times_without_a_zone_are_in_the_training_zone():
    times = pd.Series(pd.date_range("2023-01-01", periods=30, freq="301h", tz="Europe/Berlin"))
    assert "Europe/Berlin" in same(column_of(times), times.dt.tz_localize(None), times)
    assert "zone" in same(column_of(times.dt.tz_localize(None)), times, times.dt.tz_localize(None))
    fixed = times.dt.tz_convert(datetime.timezone(datetime.timedelta(hours=-3.5)))
    assert "UTC-03:30" in same(column_of(fixed), fixed.dt.tz_localize(None), times)
    written = column_of([f"2023-01-{day:02} 08:00+05:30" for day in range(1, 9)])
    assert "zone" in same(written, ["2023-01-04 09:00"], ["2023-01-04 03:30Z"])


@pytest.mark.parametrize(("name", "years"), [("x", range(1938, 2004)), ("DOB", range(1931, 1960))])
def test_two_digit_years_stay_together(name, years):
    short = column_of([f"25/06/{year % 100:02}" for year in years], name)
    full = {name: [f"{year}-06-25" for year in years]}
    expected = column_of(full[name], name)
    np.testing.assert_allclose(short.encode(full)[0], expected.encode(full)[0])
    same(column_of(full[name]), [f"25/06/{years[0] % 100}"], full[name][:1])


def test_a_missing_code_is_found_under_a_decimal_comma(tmp_path):
    model = Trained(saved(tmp_path, "x;y\n1,5;a\n-200,0;b\n-200;a\n"), missing=("-200",))
    assert model.table.column("x").to_list() == [1.5, None, None]
