"""The tables of the accuracy panel, and how each is split."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.data import locate

TARGET = "target"

_TRAINING_SHARE = 0.7
_MOST_TRAINING_ROWS = 8000
_MOST_TEST_ROWS = 10_000


@dataclass(frozen=True)
class Table:
    """A public file. The target is its last column unless it is named."""

    file: str
    classes: bool
    target: str | None = None
    drop: tuple[str, ...] = ()
    header: bool = True
    separator: str = ","

    def load(self) -> pd.DataFrame:
        """Numbers as floats and the rest as text, with the target last; classes are text too."""
        frame = self._read().rename(columns=str).dropna(how="all").dropna(how="all", axis=1)
        # The R data sets are served with a column of row names.
        frame = frame.drop(columns=[*self.drop, "rownames"], errors="ignore")
        y = frame.pop(self.target or frame.columns[-1])
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))
        frame[TARGET] = y.astype(str).radd("class ") if self.classes else y.astype(float)
        return frame

    def _read(self) -> pd.DataFrame:
        path = locate(self.file)
        if path.suffix == ".xlsx":
            return pd.read_excel(path)
        if self.file.startswith("libsvm/"):
            from sklearn.datasets import load_svmlight_file

            X, y = load_svmlight_file(path)
            return pd.DataFrame(X.toarray()).assign(label=y.astype(int))
        header = 0 if self.header else None
        return pd.read_csv(
            path, sep=self.separator, header=header, skipinitialspace=True, na_values="?"
        )


PANEL = {
    "adult": Table("tables/adult.data.gz", True, header=False),
    "bank": Table("tables/bank.csv", True, separator=";"),
    "telco": Table("tables/Telco-Customer-Churn.csv", True, drop=("customerID",)),
    "titanic": Table(
        "tables/titanic.csv", True, "Survived", ("PassengerId", "Name", "Ticket", "Cabin")
    ),
    "spambase": Table("dense/spambase.data.gz", True, header=False),
    "satimage": Table("libsvm/satimage.scale.gz", True),
    "email": Table("tables/email.csv.gz", True, "spam", ("time",)),
    "loans": Table("tables/loans.csv.gz", True, "Class"),
    "energy": Table("tables/ENB2012_data.xlsx", False, "Y1", ("Y2",)),
    "housing": Table("dense/cal_housing.data.gz", False, header=False),
    "abalone": Table("dense/abalone.data", False, header=False),
    "wine": Table("tables/winequality-red.csv", False, separator=";"),
    "diamonds": Table("tables/diamonds.csv.gz", False, "price"),
    "hotel-rates": Table(
        "tables/hotel-rates.csv.gz", False, "avg_price_per_room", ("arrival_date",)
    ),
    "saratoga": Table("tables/saratoga.csv.gz", False, "price"),
}


class Split(NamedTuple):
    """Training and test rows, each with the column TARGET. `classes` is None for a quantity."""

    train: pd.DataFrame
    test: pd.DataFrame
    classes: list[str] | None

    @property
    def categorical(self) -> list[str]:
        return list(self.train.drop(columns=TARGET).select_dtypes(exclude="number"))

    def loss(self, output: np.ndarray) -> float:
        """The test rows' Brier score (a column for each of `classes`) or mean squared error."""
        y = self.test[TARGET].to_numpy()
        if self.classes is None:
            return float(np.mean((output - y) ** 2))
        return float(np.mean(np.sum((output - (y[:, None] == self.classes)) ** 2, axis=1)))


def split(table: Table, shuffle: int) -> Split:
    """Train on 70% of the shuffled rows, at most 8,000, and test on at most 10,000 of the rest."""
    frame = table.load()
    frame = frame.iloc[np.random.default_rng(shuffle).permutation(len(frame))]
    cut = min(int(_TRAINING_SHARE * len(frame)), _MOST_TRAINING_ROWS)
    train, test = (
        part.reset_index(drop=True) for part in (frame[:cut], frame[cut : cut + _MOST_TEST_ROWS])
    )
    return Split(train, test, sorted(set(train[TARGET])) if table.classes else None)
