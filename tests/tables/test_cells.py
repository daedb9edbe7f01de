import datetime

import numpy as np
import polars as pl
import pytest

from riskbound._runtime.errors import InputError
from riskbound._tables.read.dates import DateStyle, read_dates
from riskbound._tables.read.numbers import numbers
from riskbound._tables.read.reader import read_table
from riskbound._tables.read.spellings import key


@pytest.mark.parametrize(
    ("decimal", "cells"),
    [
        (".", {"1,234.5": 1234.5, "12,34,567": 1234567, "1'234": 1234, " 7 ": 7, "-$5": -5}),
        (".", {"(3.5)": -3.5, "12.5%": 0.125, "\uff11\uff12": 12, "1e3": 1000, "\u22122": -2}),
        (",", {"1.234": 1234, "1,234": 1.234, "1 234,5 €": 1234.5, "1,5E-1": 0.15, "1.5": 1.5}),
        (".", dict.fromkeys(["1,5", "1,2,3", "1-2", "2024-01-02", "1 2", "inf", "5 kg"], np.nan)),
    ],
)
def test_numbers_as_people_write_them(decimal, cells):
    np.testing.assert_allclose(numbers(pl.Series(list(cells)), decimal), list(cells.values()))


def test_keys_are_fixed_because_saved_models_hold_them():
    keys = {
        "101.0": "101",
        "+0101": "101",
        "1.50": "1.5",
        "100": "100",
        "12345678901234567891": "12345678901234567891",
        " New\u00a0 YORK.": "new york",
        "O\u2019Ne\u0301ill": "o'néill",
        ".": ".",
    }
    assert {text: key(text) for text in keys} == keys
    assert key("1,50", ",") == "1.5"


def test_codes_that_look_like_exponents_stay_apart():
    assert key("1E2") != key("10E1")


def days(cells, day_first=None):
    return read_dates(read_table({"when": cells}), "when", DateStyle(day_first)).days


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14 15:30",
        "2024/3/14 3:30 PM",
        "2024-03-14T10:00:00.000-05:30",
        "14.03.2024 15:30:00",
        "3/14/24 15:30",
        "Thu, 14 Mar 2024 15:30:00 GMT",
        "March 14th, 2024 3:30pm",
        "14-MAR-24 15:30",
    ],
)
def test_dates_as_people_write_them(text):
    moment = datetime.datetime(2024, 3, 14, 15, 30)
    assert (
        days([text])[0]
        == days([moment])[0]
        == moment.replace(tzinfo=datetime.UTC).timestamp() / 86400
    )


def test_impossible_dates_are_not_rolled_over():
    assert np.isnan(days(["2023-02-29", "2024-13-01", "soon", None])).all()


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"row 1, column 'when': '01/02/2024' may have the day or"):
        days(["01/02/2024", "03/04/2024"])
    with pytest.raises(InputError, match=r"'13/01/2024' has the day first, but .*row 2"):
        days(["13/01/2024", "01/13/2024"])
    assert days(["01/02/2024"], day_first=True) == days(["2024-02-01"])
    assert days(["01/02/2024"], day_first=False) == days(["2024-01-02"])


def test_monthly_dates_settle_their_own_order():
    written = [f"{month}/1/{year}" for year in (2020, 2021) for month in range(1, 13)]
    assert set(np.diff(days(written))) == {28, 29, 30, 31}


@pytest.mark.parametrize(
    "text",
    [
        "Q2 2019",
        "2019Q2",
        "2019-Q2",
        "Q2'19",
        "2Q2019",
        "Apr-19",
        "April 2019",
        "2019-04",
        "4/2019",
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(text):
    assert days([text]) == days(["2019-04-01"])


def test_a_word_that_starts_like_a_month_is_no_date():
    assert np.isnan(days(["market-22", "junior 2019"])).all()
