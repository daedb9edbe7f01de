"""One column of categories, or of true and false, as 0/1 features."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from riskbound._matrices.packed import Column
from riskbound._runtime.errors import listing
from riskbound._runtime.types import Array
from riskbound._tables.cells import (
    MISSING_WORDS,
    TRUTH,
    as_text,
    case_matters,
    fold,
    key,
    missing_keys,
    plural,
    quoted,
)
from riskbound._tables.distinct import distinct
from riskbound._tables.parts.base import UNSEEN_CATEGORY, Entries, Part, Tally, description
from riskbound._tables.state import require
from riskbound._tables.table import Table

NO_FEATURE = -1
_UNSEEN = -2
# Up to this many categories all get a feature, unless a single row has them.
_ALWAYS_KEPT = 12
# In fewer rows than this, a category that comes once is not unusual.
_FEW_ROWS = 20
_MOST_FEATURES = 2_000
_MOST_COUNTED = 10_000


@dataclass(frozen=True, eq=False)
class Categories(Part):
    """A 1 in feature `slots[i]` for a cell whose key is `levels[i]`, and else 0.

    `spellings[i]` is that level's commonest spelling in training. Missing cells go to
    `missing_slot`, and other categories to `other_slot`. Rare ones are not stored, because they may
    be people's names. A slot of -1 sets no feature, as for the first of just two levels.
    """

    tag: ClassVar[str] = "categories"
    column: str
    levels: tuple[str, ...]
    spellings: tuple[str, ...]
    slots: tuple[int, ...]
    other_slot: int
    missing_slot: int
    missing: int
    keep_case: bool
    boolean: bool
    rare_rows: int = 0

    def __post_init__(self) -> None:
        require(len(self.levels) == len(self.spellings) == len(self.slots), "category lengths")
        used = {*self.slots, self.other_slot, self.missing_slot} - {NO_FEATURE}
        require(used == set(range(len(used))), "category positions")
        require(len(used) < 2**15, "too many categories")

    @classmethod
    def fit(cls, series: pl.Series, decimal: str, least_rows: int) -> "Categories":
        """Learn the levels, merging spellings of one, and pooling those under `least_rows`."""
        counts = as_text(series).drop_nulls().alias("text").value_counts(name="count")
        ranked = counts.sort("count", "text", descending=[True, False]).head(_MOST_COUNTED)
        written = ranked["text"].to_list()
        absent, keep_case = missing_keys(written), case_matters(written)
        present = [(text, count) for text, count in ranked.rows() if fold(text) not in absent]
        boolean = _is_boolean({key(text, decimal) for text, _ in present})
        rows: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        for text, count in present:
            level = _level(text, decimal, keep_case, boolean)
            rows[level] += count
            spellings.setdefault(level, text)
        forgotten = int(counts["count"].sum()) - int(ranked["count"].sum())
        missing = len(series) - rows.total() - forgotten

        if len(rows) <= _ALWAYS_KEPT:
            least_rows = min(least_rows, 1 if rows.total() < _FEW_ROWS else 2)
        common = sorted(sorted(rows), key=lambda level: -rows[level])[:_MOST_FEATURES]
        kept = sorted(level for level in common if rows[level] >= least_rows)
        pooled = len(kept) < len(rows) or forgotten > 0
        featured = kept[1:] if len(rows) <= 2 else kept
        slot_of = dict.fromkeys(kept, NO_FEATURE) | {level: i for i, level in enumerate(featured)}
        other_slot = len(featured) if pooled else NO_FEATURE
        levels = tuple(kept)
        return cls(
            column=series.name,
            levels=levels,
            spellings=tuple(spellings[level] for level in levels),
            slots=tuple(slot_of[level] for level in levels),
            other_slot=other_slot,
            missing_slot=len(featured) + pooled if missing else NO_FEATURE,
            missing=missing,
            keep_case=keep_case,
            boolean=boolean,
            rare_rows=len(series) - missing - sum(rows[level] for level in kept),
        )

    def presence_only(self) -> "Categories":
        """The same column with no levels, so that only its missing flag is left."""
        return replace(
            self, levels=(), spellings=(), slots=(), other_slot=NO_FEATURE, missing_slot=0
        )

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    @cached_property
    def width(self) -> int:
        return max([*self.slots, self.other_slot, self.missing_slot]) + 1

    def feature_names(self) -> list[str]:
        names = {slot: f"{self.column}={self.spellings[i]}" for i, slot in enumerate(self.slots)}
        names[self.other_slot] = f"{self.column} is rare"
        names[self.missing_slot] = f"{self.column} is missing"
        return [names[slot] for slot in range(self.width)]

    def encode(self, table: Table, tally: Tally) -> Entries:
        slots = self._slots(table, True, tally)
        rows = np.flatnonzero(slots != NO_FEATURE)
        return Entries(rows, slots[rows].astype(np.int64), np.ones(len(rows)))

    def pack(self, table: Table, kept: Array, tally: Tally) -> list[Column]:
        return [Column(0, self._slots(table, kept, tally) + 1, one_hot=True)] if self.width else []

    def _slots(self, table: Table, kept: Array | bool, tally: Tally) -> Array:
        cells = table.text(self.column)
        examples, index = distinct(cells)
        spellings = as_text(cells[examples]).to_list()
        answers = np.array([self._slot(text, table.decimal) for text in spellings], np.int16)
        if (unseen := answers == _UNSEEN).any():
            if self.levels:
                rows = np.flatnonzero(unseen[index] & kept)
                tally.record(table, self.column, UNSEEN_CATEGORY, rows)
            answers[unseen] = self.other_slot
        return answers.take(index, mode="clip")

    def _slot(self, text: str | None, decimal: str) -> int:
        if text is None:
            return self.missing_slot
        if text in self._by_spelling:
            return self._by_spelling[text]
        otherwise = self.missing_slot if fold(text) in MISSING_WORDS else _UNSEEN
        return self._by_level.get(_level(text, decimal, self.keep_case, self.boolean), otherwise)

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return dict(zip(self.spellings, self.slots, strict=True))

    @cached_property
    def _by_level(self) -> dict[str, int]:
        return dict(zip(self.levels, self.slots, strict=True))

    def describe(self) -> list[dict[str, Any]]:
        shown = [
            quoted(text)
            for text, slot in zip(self.spellings, self.slots, strict=True)
            if self.other_slot == NO_FEATURE or slot != self.other_slot
        ]
        sentence = f"{plural(len(shown), 'category', 'categories')}: {listing(shown, 6)}."
        if not self.levels:
            sentence = "Its values hardly ever repeat, so only their presence is used."
        if self.boolean:
            sentence = f"Yes or no, written {' and '.join(reversed(shown))}."
        if self.other_slot != NO_FEATURE:
            sentence += (
                f" One feature stands for the rare ones, in {plural(self.rare_rows, 'row')}."
            )
        if self.keep_case:
            sentence += " Letter case tells them apart."
        if self.missing:
            sentence += f" A flag marks {plural(self.missing, 'missing cell')}."
        kind = "boolean" if self.boolean else "category"
        return [description(self.column, kind, sentence, self.missing)]


def _is_boolean(keys: set[str]) -> bool:
    """Letters alone must be a pair: F, N, T and Y together are codes for something else."""
    letters = {word for word in keys if len(word) == 1 and word.isalpha()}
    paired = letters <= {"y", "n"} or letters <= {"t", "f"}
    return paired and {TRUTH.get(word) for word in keys} == {"true", "false"}


def _level(text: str, decimal: str, keep_case: bool, boolean: bool) -> str:
    level = key(text, decimal, keep_case)
    return TRUTH.get(level, level) if boolean else level
