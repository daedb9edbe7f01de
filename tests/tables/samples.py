"""A small table of every kind of column, and short ways to read and encode files."""

import csv
import datetime
import io
import json

import numpy as np

from riskbound._runtime.serialise import from_record, to_record
from riskbound._tables.encode.base import ColumnEncoder
from riskbound._tables.encode.encoder import COLUMN_ENCODERS, Encoder
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_table

NAMES = ["id", "note", "site", "age", "income", "joined", "member", "outcome"]
_WORDS = ["pain", "in", "left", "knee", "after", "long", "walk", "mild", "fever", "café"]


def clinic(n_rows=30, seed=0):
    """Rows of Python values under NAMES."""
    rng = np.random.default_rng(seed)
    return [
        [
            f"P{row:03}",
            " ".join(rng.choice(_WORDS, 5)) + ", again" * (row % 4 == 0),
            str(rng.choice(["NA", "EU", "APAC"])),
            int(rng.integers(20, 80)),
            round(float(rng.normal(1500, 1500)), 2),
            datetime.date(2022, 1, 1) + datetime.timedelta(int(rng.integers(900))),
            bool(rng.integers(2)),
            str(rng.choice(["yes", "no"])),
        ]
        for row in range(n_rows)
    ]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **({"lineterminator": "\n"} | dialect)).writerows(rows)
    return text.getvalue()


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, content, like=None, **options):
    return read_table(saved(folder, content), ReadOptions(**options), like=like)


def fit_encoder(table, **options):
    """An encoder of all columns but the last."""
    return Encoder.fit(table, table.names[:-1], **options)


def features(table, encoder=None):
    X = (encoder or fit_encoder(table)).transform(table).X
    return X if isinstance(X, np.ndarray) else X.toarray()


def kinds(encoder):
    return {entry["name"]: entry["kind"] for entry in encoder.describe()}


class Trained:
    """The layout and the encoder of a table whose last column is the target."""

    def __init__(self, data, categorical=(), **options):
        self.table = read_table(data, ReadOptions(**options))
        self.layout = self.table.layout(self.table.default_target)
        self.encoder = fit_encoder(self.table, categorical=categorical)

    def encode(self, data, **options):
        """The features of new data, and all that was said about it."""
        table = read_table(data, ReadOptions(**options), like=self.layout)
        X, warnings = self.encoder.transform(table)
        return X, " ".join([*table.notes, *warnings])


def column_of(cells, name="x", **options):
    """`Trained` on one input column."""
    return Trained({name: cells, "y": range(len(cells))}, **options)


REGISTRIES = {ColumnEncoder: COLUMN_ENCODERS}


def state_of(item):
    """The record and the arrays that a model file would hold."""
    record, arrays = to_record(item, REGISTRIES)
    return json.loads(json.dumps(record, allow_nan=False)), arrays


def reloaded(item):
    return from_record(type(item), *state_of(item), REGISTRIES)
