"""One column of free text, as tf-idf weights of its words."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.encode.base import CellWarnings, ColumnEncoder, SparseEntries, description
from riskbound._tables.read.numbers import as_text
from riskbound._tables.read.spellings import MISSING_WORDS
from riskbound._tables.state import require, require_vectors
from riskbound._tables.table import Table
from riskbound._tables.wording import plural

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}]+"
_LEAST_ROWS = 3
_MOST_WORDS = 50_000


def split_words(series: pl.Series) -> pl.Series:
    """A list of lower-case words for each cell, null where the cell is missing."""
    text = as_text(series).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return text.replace(list(MISSING_WORDS), None).str.extract_all(_WORD)


def inverse_document_frequency(rows_with_word: Array, rows: int) -> Array:
    """The smoothed inverse document frequency."""
    return 1 + np.log((1 + rows) / (1 + rows_with_word))


def tf_idf(counts: SparseEntries, weights: Array) -> SparseEntries:
    """(1 + log count) times each word's weight, with each row scaled to unit length."""
    values = (1 + np.log(np.maximum(counts.values, 1))) * weights[counts.features]
    lengths = np.sqrt(np.bincount(counts.rows, values**2))
    return SparseEntries(counts.rows, counts.features, values / lengths[counts.rows])


@dataclass(frozen=True, eq=False)
class TextEncoder(ColumnEncoder):
    """A feature for each word that several training rows used. Other words are ignored."""

    tag: ClassVar[str] = "words"
    packs: ClassVar[bool] = False
    column: str
    words: tuple[str, ...]
    weights: Array
    missing: int

    def __post_init__(self) -> None:
        require_vectors(len(self.words), "f", self.weights)
        require(len(set(self.words)) == len(self.words) and (self.weights >= 1).all(), "words")

    @classmethod
    def fit(cls, name: str, series: pl.Series) -> "TextEncoder":
        """Learn the vocabulary."""
        lists = split_words(series).alias("word")
        counts = lists.list.unique().explode().drop_nulls().value_counts(name="rows")
        common = counts.filter(pl.col("rows") >= _LEAST_ROWS)
        kept = common.sort("rows", "word", descending=[True, False]).head(_MOST_WORDS).sort("word")
        weights = inverse_document_frequency(kept["rows"].to_numpy(), len(series))
        return cls(name, tuple(kept["word"]), weights, lists.null_count())

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.words)

    def feature_names(self) -> list[str]:
        return [f"{self.column} has {word!r}" for word in self.words]

    def encode(self, table: Table, tally: CellWarnings) -> SparseEntries:
        lists = split_words(table.text(self.column)).alias("word")
        used = lists.to_frame().with_row_index("row").explode("word")
        known = used["word"].cast(pl.Enum(self.words), strict=False).to_physical()
        features = known.cast(pl.Int64).fill_null(-1).to_numpy()
        pairs = used["row"].to_numpy().astype(np.int64) * self.width + features
        pairs, counts = np.unique(pairs[features >= 0], return_counts=True)
        return tf_idf(SparseEntries(*np.divmod(pairs, self.width), counts), self.weights)

    def describe(self) -> list[dict[str, Any]]:
        sentence = f"Free text, as the tf-idf weights of {plural(self.width, 'word')}."
        return [description(self.column, "text", sentence, self.missing)]
