"""Settling whether a table writes one and a half as 1.5 or as 1,5."""

from dataclasses import dataclass, replace

import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._tables.layout import Layout
from riskbound._tables.read.numbers import GRAMMAR, bare_numbers, missing_cells
from riskbound._tables.read.units import without_units
from riskbound._tables.series import FEW_ROWS
from riskbound._tables.table import Table
from riskbound._tables.wording import quoted

# Only columns of numbers have a say: "1,2" among "1,2,3" and "2,3,5" is a list.
_NUMERIC_SHARE = 0.9
_SAMPLE_ROWS = 1000
# A file shows its own mark clearly if this many different cells do, and this share of the cells
# whose value depends on it.
_CLEAR_CELLS = 3
_CLEAR_SHARE = 0.05
_NAMES = {".": "point", ",": "comma"}
_REMEDY = "Say which is the decimal mark, with --decimal . or --decimal ,"


@dataclass
class _Cells:
    """How many different cells are of one kind, and the first of them, for a message."""

    count: int = 0
    example: str = ""

    def __bool__(self) -> bool:
        return self.count > 0

    def add(self, table: Table, name: str, rows: pl.Series) -> None:
        if len(found := rows.arg_true()):
            cells = table.text(name)
            self.count += cells.gather(found).n_unique()
            place = f"{table.where(found[0])}, column {quoted(name)}"
            self.example = self.example or f"{quoted(cells[found[0]])} ({place})"


class _Evidence:
    """The cells of a table's columns of numbers that bear on its decimal mark."""

    def __init__(self, table: Table, names: list[str]) -> None:
        #: Numbers only under one mark, such as 1.5 or 1.234,5.
        self.certain = {mark: _Cells() for mark in GRAMMAR}
        #: Numbers under both, such as 1,234; and those that no habit settles.
        self.ambiguous, self.doubtful = _Cells(), _Cells()
        for name in names:
            self._examine(table, name)

    def is_clear(self, mark: str) -> bool:
        return self.certain[mark].count >= max(_CLEAR_CELLS, _CLEAR_SHARE * self.ambiguous.count)

    def _examine(self, table: Table, name: str) -> None:
        series = table.text(name)
        # Once a mark is clear, only the other one can bring news.
        marks = [mark for mark in GRAMMAR if not self.is_clear(mark)]
        if not marks or not series.str.contains_any(marks).any():
            return
        if (bare := _bare_column(series)) is None:
            return
        valid = {mark: bare.str.contains(grammar) for mark, grammar in GRAMMAR.items()}
        for mark, other in (".,", ",."):
            holds = bare.str.contains(mark, literal=True)
            self.certain[mark].add(table, name, valid[mark] & ~valid[other])
            self.ambiguous.add(table, name, both := valid[mark] & valid[other] & holds)
            # 1.234 beside 830 may be thousands; a column that always has three decimals is not.
            if mark == "," or (table.separator == ";" and not holds.all()):
                self.doubtful.add(table, name, both)


def settle_decimal(table: Table, given: str | None, like: Layout | None) -> Table:
    """The table with its decimal mark, or an error if its numbers can be read in two ways."""
    if given is not None:
        return replace(table, decimal=given)
    usual = like.decimal if like is not None and like.separator == table.separator else None
    names = [
        name
        for name, kind in zip(table.names, table.frame.dtypes, strict=True)
        if type(kind) is pl.String
    ]
    if usual != "," and table.separator != ";" and not _has_comma(table, names):
        return table
    found = _Evidence(table, names)
    decimal = _choose(found, usual, table.separator)
    notes = table.notes
    if decimal != (usual or ".") and (like is None or found.ambiguous):
        notes += (f"Read {_NAMES[decimal]}s as decimal marks (--decimal overrides this).",)
    elif found.doubtful and not any(found.certain.values()) and usual is None:
        notes += (
            f"Read the comma in {found.doubtful.example} as a thousands mark (see --decimal).",
        )
    return replace(table, decimal=decimal, notes=notes)


def _has_comma(table: Table, names: list[str]) -> bool:
    if len(table) <= FEW_ROWS:
        return any("," in cell for row in table.frame.rows() for cell in row if type(cell) is str)
    text = [table.frame.get_column(name).alias("") for name in names]
    return bool(text) and pl.concat(text, rechunk=False).str.contains(",", literal=True).any()


def _bare_column(series: pl.Series) -> pl.Series | None:
    """The column without signs and units, or None if it is not mostly numbers."""
    sample = series.drop_nulls().head(_SAMPLE_ROWS)
    sample = sample.filter(~missing_cells(sample))
    for bare in (bare_numbers, lambda text: bare_numbers(without_units(text))):
        valid = bare(sample).str.contains("|".join(GRAMMAR.values())).sum()
        if valid and len(sample) - valid <= max(1, (1 - _NUMERIC_SHARE) * len(sample)):
            return bare(series)
    return None


def _choose(found: _Evidence, usual: str | None, separator: str | None) -> str:
    shown = [mark for mark, cells in found.certain.items() if cells]
    # Programs that separate by commas write decimal points.
    expected = usual or ("." if separator == "," else None)
    if len(shown) == 1:
        mark = shown[0]
        if expected in (None, mark) or not found.ambiguous or found.is_clear(mark):
            return mark
        raise InputError(
            f"{found.certain[mark].example} has a decimal {_NAMES[mark]}, which was not expected, "
            f"so {found.ambiguous.example} can be read in two ways. {_REMEDY}"
        )
    if shown and usual is None:
        raise InputError(
            f"{found.certain['.'].example} has a decimal point, but {found.certain[','].example} "
            f"has a decimal comma. {_REMEDY}"
        )
    if expected is None and found.doubtful:
        raise InputError(
            f"{found.doubtful.example} may hold a decimal mark or a thousands mark. {_REMEDY}"
        )
    return expected or "."
