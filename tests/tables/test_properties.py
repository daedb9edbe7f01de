"""Seeded random frames: a file predicts as its frame does, and no row changes another unsaid."""

import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskbound
from tests.tables.samples import as_csv, saved

START = datetime.datetime(2021, 1, 1)
WORDS = ["NA", "Na", "007", "7", "1.5", "1.50", "1.234", "Total", 'a "b"', "c,d", "e\nf", "é", "=1"]
CELLS = {
    "float": lambda rng: float(rng.normal() * 10.0 ** rng.integers(-2, 4)),
    "thousandths": lambda rng: int(rng.integers(1000, 9999)) / 1000,
    "whole": lambda rng: int(rng.integers(-5, 2000)),
    "flag": lambda rng: bool(rng.integers(2)),
    "word": lambda rng: str(rng.choice(WORDS)),
    "text": lambda rng: " ".join(rng.choice(WORDS, 4)),
    "weight": lambda rng: f"{rng.integers(900) / 10} kg",
    "day": lambda rng: START.date() + datetime.timedelta(int(rng.integers(900))),
    "moment": lambda rng: START + datetime.timedelta(seconds=int(rng.integers(10**8))),
    "clock": lambda rng: datetime.time(*map(int, rng.integers([24, 60, 60]))),
    "wait": lambda rng: datetime.timedelta(seconds=int(rng.integers(10**4, 10**6))),
}


def random_columns(rng, kinds, n_rows):
    """Columns with gaps, and with one row that is all gaps. A sheet cannot end in such a row."""
    gaps = rng.random((n_rows, len(kinds))) < 0.15
    gaps[-1], gaps[rng.integers(n_rows - 1)] = False, True
    return {
        kind: [None if gap else CELLS[kind](rng) for gap in gaps[:, i]]
        for i, kind in enumerate(kinds)
    }


def polars_csv(columns, path):
    frame = pl.DataFrame(columns)
    frame.with_columns(pl.col(pl.Duration).dt.to_string("iso")).write_csv(path)


WRITERS = {
    "pandas.csv": lambda columns, path: pd.DataFrame(columns).to_csv(path, index=False),
    "pandas-index.csv": lambda columns, path: pd.DataFrame(columns).to_csv(path),
    "pandas.xlsx": lambda columns, path: pd.DataFrame(columns).to_excel(
        path, index=False, engine_kwargs={"options": {"strings_to_formulas": False}}
    ),
    "pandas.parquet": lambda columns, path: pd.DataFrame(columns).to_parquet(path, index=True),
    "polars.csv": polars_csv,
    "polars.xlsx": lambda columns, path: pl.DataFrame(columns).write_excel(path),
    "polars.parquet": lambda columns, path: pl.DataFrame(columns).write_parquet(path),
}


def seeds(quick, all_told):
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, all_told)]
    return [*range(quick), *slow]


def predicted(model, data):
    """The predictions, None if they were refused, and the messages."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return model.predict(data), {str(warning.message) for warning in caught}
        except ValueError as refusal:
            return None, {str(refusal)}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", seeds(4, 40))
def test_a_saved_frame_predicts_as_the_frame_does(tmp_path, seed):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(list(CELLS))[: [len(CELLS), 1, 2, 4][seed % 4]].tolist()
    training = pl.DataFrame(random_columns(rng, kinds, 150))
    model = riskbound.fit(training, rng.normal(size=150), model="ridge")
    columns = random_columns(rng, kinds, int(rng.integers(2, 12)))
    expected = model.predict(pl.DataFrame(columns))
    for name, write in WRITERS.items():
        write(columns, tmp_path / name)
        found, said = predicted(model, tmp_path / name)
        assert found is not None, (name, said)
        np.testing.assert_allclose(found, expected, rtol=1e-9, err_msg=name)


ODD_CELLS = [
    "",
    "Total",
    "TBD",
    "1,5",
    "1.5",
    "2.500",
    "4/30/2021",
    "30/4/2021",
    "5%",
    "500",
    "0.1",
]
ODD_CELLS += ["7 lb", "a;b;c;d;e", "2021-01-01 10:00 EST", "é", "-", "date"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", seeds(2, 12))
def test_a_new_row_never_changes_another_without_a_message(tmp_path, seed):
    rng, separator = np.random.default_rng(seed), ",;"[seed % 2]

    def rows(count, days):
        return [
            [
                f"{rng.integers(1, days)}/{rng.integers(1, 13)}/2021",
                f"{rng.integers(1000, 9999):,}" + ".5" * (days > 13),
                f"{rng.integers(1, 30)}" + "%" * (days > 13 or seed % 3 > 0),
                str(rng.choice(["red", "Rosé"])),
                rng.normal(),
            ]
            for _ in range(count)
        ]

    def written(rows):
        text = as_csv(
            [["date", "sum", "rate", "wine", "y"][: len(rows[0])], *rows], delimiter=separator
        )
        return saved(tmp_path, text)

    model = riskbound.fit(written(rows(150, 29)), model="ridge")
    plain = [row[:-1] for row in rows(3, 13)]
    before, _ = predicted(model, written(plain))
    assert len(before) == len(plain)
    for _ in range(30):
        at, odd = int(rng.integers(4)), rng.choice(ODD_CELLS, rng.choice([1, 4])).tolist()
        after, said = predicted(model, written([*plain[:at], (odd * 4)[:4], *plain[at:]]))
        if after is not None and not np.allclose(np.delete(after, at), before, rtol=1e-12):
            assert any(word in " ".join(said) for word in ("--date-order", "--decimal", "per cent"))
