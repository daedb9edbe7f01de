"""Settling whether a table writes one and a half as 1.5 or as 1,5."""

from dataclasses import dataclass, field, replace

import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._tables.cells import GRAMMAR, bare_numbers, no_value, number_like, quoted
from riskbound._tables.layout import Layout
from riskbound._tables.table import Table

# Only columns of numbers have a say: "1,2" among "1,2,3" and "2,3,5" is a list.
_NUMERIC_SHARE = 0.9
_SAMPLE_ROWS = 1000


@dataclass
class _Evidence:
    """A cell of each kind, described for a message."""

    # Cells that are numbers only if the key is the decimal mark, such as 1.5 or 1.234,5.
    certain: dict[str, str] = field(default_factory=dict)
    # Cells such as 1,234, by the mark that they hold.
    ambiguous: dict[str, str] = field(default_factory=dict)


def settle_decimal(table: Table, given: str | None, like: Layout | None) -> Table:
    """The table with its decimal mark, or an error if its numbers can be read in two ways."""
    if given is not None:
        return replace(table, decimal=given)
    usual = like.decimal if like is not None and like.separator == table.separator else None
    text = [series for series in table.frame.get_columns() if series.dtype == pl.String]
    if usual != "," and table.separator != ";" and not _has_comma(text):
        return table
    found = _Evidence()
    for series in text:
        _examine(table, series, found)
    decimal = _choose(found, usual, table.separator)
    notes = table.notes
    if decimal == "," and like is None:
        notes += ("Read commas as decimal marks (--decimal overrides this).",)
    elif "," in found.ambiguous and not found.certain and usual is None:
        notes += (f"Read the comma in {found.ambiguous[',']} as a thousands mark (see --decimal).",)
    return replace(table, decimal=decimal, notes=notes)


def _has_comma(text: list[pl.Series]) -> bool:
    cells = pl.concat(text, rechunk=False) if text else pl.Series(dtype=pl.String)
    return bool(cells.str.contains(",", literal=True).any())


def _examine(table: Table, series: pl.Series, found: _Evidence) -> None:
    # Once a mark is certain, only the other one can bring news.
    marks = [mark for mark in ".," if mark not in found.certain]
    if not marks or not series.str.contains_any(marks).any() or not _mostly_numbers(series):
        return
    bare = bare_numbers(series)
    valid = {mark: bare.str.contains(grammar) for mark, grammar in GRAMMAR.items()}
    for mark, other in (".,", ",."):
        holds = bare.str.contains(mark, literal=True)
        # 1.234 beside 830 may be thousands; a column that always has three decimals is not.
        doubted = mark == "," or (table.separator == ";" and not holds.all())
        cases = [(found.certain, valid[mark] & ~valid[other])]
        if doubted:
            cases.append((found.ambiguous, valid[mark] & valid[other] & holds))
        for examples, cells in cases:
            if mark not in examples and cells.any():
                row = cells.arg_true()[0]
                place = f"{table.where(row)}, column {quoted(series.name)}"
                examples[mark] = f"{quoted(series[row])} ({place})"


def _mostly_numbers(series: pl.Series) -> bool:
    sample = series.drop_nulls().head(_SAMPLE_ROWS)
    sample = sample.filter(~no_value(sample))
    if not number_like(sample).any():
        return False
    valid = bare_numbers(sample).str.contains("|".join(GRAMMAR.values()))
    return len(sample) - valid.sum() <= max(1, (1 - _NUMERIC_SHARE) * len(sample))


def _choose(found: _Evidence, usual: str | None, separator: str | None) -> str:
    remedy = "Say which is the decimal mark, with --decimal . or --decimal ,"
    if len(found.certain) == 1:
        return next(iter(found.certain))
    if usual is not None:
        return usual
    if found.certain:
        raise InputError(
            f"{found.certain['.']} has a decimal point, but {found.certain[',']} has a "
            f"decimal comma. {remedy}"
        )
    # Programs that separate by commas write decimal points.
    if found.ambiguous and separator != ",":
        cell = next(iter(found.ambiguous.values()))
        raise InputError(f"{cell} may hold a decimal mark or a thousands mark. {remedy}")
    return "."
