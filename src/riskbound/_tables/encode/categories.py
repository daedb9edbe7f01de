"""One column of categories, or of true and false, as 0/1 features."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from riskbound._matrices.packed import Column
from riskbound._runtime.errors import listing
from riskbound._runtime.types import Array
from riskbound._tables.distinct import distinct
from riskbound._tables.encode.base import (
    UNSEEN_CATEGORY,
    CellWarnings,
    ColumnEncoder,
    SparseEntries,
    description,
)
from riskbound._tables.read.numbers import as_text
from riskbound._tables.read.spellings import (
    IGNORING_CASE,
    KEEPING_CASE,
    MISSING_WORDS,
    NA,
    NO_MATCH,
    TRUTH,
    Matcher,
    fold,
    is_missing,
    is_yes_no,
    key,
    merge_untidy,
)
from riskbound._tables.series import FEW_ROWS
from riskbound._tables.state import require
from riskbound._tables.table import Table
from riskbound._tables.wording import plural, quoted

NO_FEATURE = -1
_UNSEEN = -2
# Up to this many categories all get a feature, unless a single row has them.
_ALWAYS_KEPT = 12
# In fewer rows than this, a category that comes once is not unusual.
_FEW_ROWS = 20
_MOST_FEATURES = 2_000
_MOST_COUNTED = 10_000
_CODE = re.compile(r"[A-Z]{2,5}")


@dataclass(frozen=True, eq=False)
class CategoryEncoder(ColumnEncoder):
    """A 1 in feature `slots[i]` for a cell that matches `spellings[i]`, and else 0.

    `levels[i]` is that spelling's key, for the loosest match. Missing cells go to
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
    #: The number of untidy spellings that were merged into others.
    merged: int = 0
    #: Whether a cell is read without its serial number, by `without_serials`.
    serials: bool = False

    def __post_init__(self) -> None:
        require(len(self.levels) == len(self.spellings) == len(self.slots), "category lengths")
        used = {*self.slots, self.other_slot, self.missing_slot} - {NO_FEATURE}
        require(used == set(range(len(used))), "category positions")
        require(len(used) < 2**15, "too many categories")

    @classmethod
    def fit(
        cls, name: str, series: pl.Series, decimal: str, least_rows: int, exact: bool
    ) -> "CategoryEncoder":
        """Learn the levels, pooling those under `least_rows`. With `exact`, none are merged."""
        counts = as_text(series).drop_nulls().alias("text").value_counts(name="count")
        ranked = counts.sort("count", "text", descending=[True, False]).head(_MOST_COUNTED)
        present = {text: count for text, count in ranked.rows() if text.strip()}
        if not exact:
            present = _without_missing(present, series.has_nulls())
        boolean = is_yes_no(present) and (len(present) == 2 or not exact)
        if boolean:
            first: dict[str, str] = {}
            merged = {text: first.setdefault(TRUTH[key(text)], text) for text in present}
        else:
            merged = {text: text for text in present} if exact else merge_untidy(present)
        # A level is known by its key, which sets the order, and by its commonest spelling.
        rows: Counter[tuple[str, str]] = Counter()
        for text, count in present.items():
            rows[_level(merged[text], decimal, False, boolean), merged[text]] += count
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
        return cls(
            column=name,
            levels=tuple(level for level, _ in kept),
            spellings=tuple(spelling for _, spelling in kept),
            slots=tuple(slot_of[level] for level in kept),
            other_slot=other_slot,
            missing_slot=len(featured) + pooled if missing else NO_FEATURE,
            missing=missing,
            keep_case=False,
            boolean=boolean,
            rare_rows=len(series) - missing - sum(rows[level] for level in kept),
            merged=len(present) - len(rows),
        )

    def presence_only(self) -> "CategoryEncoder":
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

    def encode(self, table: Table, tally: CellWarnings) -> SparseEntries:
        slots = self._slots(table, True, tally)
        rows = np.flatnonzero(slots != NO_FEATURE)
        return SparseEntries(rows, slots[rows].astype(np.int64), np.ones(len(rows)))

    def write(self, table: Table, tally: CellWarnings, out: Array) -> None:
        if len(table) <= FEW_ROWS and not self.serials:
            # Cells that are spelled as in training need no more than a look-up.
            slots = [self._by_spelling.get(cell) for cell in table.cells(self.column)]
            if None not in slots:
                for row, slot in enumerate(slots):
                    if slot != NO_FEATURE:
                        out[row, slot] = 1
                return
        super().write(table, tally, out)

    def pack(self, table: Table, kept: Array, tally: CellWarnings) -> list[Column]:
        return [Column(0, self._slots(table, kept, tally) + 1, one_hot=True)] if self.width else []

    def _slots(self, table: Table, kept: Array | bool, tally: CellWarnings) -> Array:
        cells = table.text(self.column)
        cells = without_serials(cells) if self.serials else cells
        index = np.arange(len(cells))
        if len(cells) > FEW_ROWS:
            examples, index = distinct(cells)
            cells = cells[examples]
        spellings = as_text(cells).to_list()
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
        if is_missing(text):
            return self.missing_slot
        if (position := self._spellings.find(text)) == NO_MATCH:
            position = self._levels.find(_level(text, decimal, self.keep_case, self.boolean))
        if position != NO_MATCH:
            return self.slots[position]
        return self.missing_slot if fold(text) in MISSING_WORDS else _UNSEEN

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return dict(zip(self.spellings, self.slots, strict=True))

    @cached_property
    def _spellings(self) -> Matcher:
        return Matcher(self.spellings, KEEPING_CASE if self.keep_case else IGNORING_CASE)

    @cached_property
    def _levels(self) -> Matcher:
        return Matcher(self.levels, [str])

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
        if self.serials:
            sentence += " Serial numbers are ignored."
        if self.missing:
            sentence += f" A flag marks {plural(self.missing, 'missing cell')}."
        kind = "boolean" if self.boolean else "category"
        return [description(self.column, kind, sentence, self.missing)]


def without_serials(cells: pl.Series) -> pl.Series:
    """Each cell with "#" for its numbers: "UBER 8X7Y2" and "UBER *1204" are both "UBER#"."""
    return as_text(cells).str.replace_all(r"(?:[\W_]+\w*\d\w*|\d+)+", "#")


def _without_missing(counts: dict[str, int], has_blanks: bool) -> dict[str, int]:
    """NA is a value beside codes such as EU and APAC, beside Na, or if gaps are left blank."""
    present = {text: count for text, count in counts.items() if not is_missing(text)}
    others = {text: count for text, count in present.items() if text.strip() not in NA}
    codes = sum(bool(_CODE.fullmatch(text)) and fold(text) not in TRUTH for text in others)
    is_value = 2 * codes > len(others) or "Na" in others or (has_blanks and others)
    return present if is_value and not is_yes_no(others) else others


def _level(text: str, decimal: str, keep_case: bool, boolean: bool) -> str:
    level = key(text, decimal, keep_case)
    return TRUTH.get(level, level) if boolean else level
