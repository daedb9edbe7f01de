"""The encoder as ONNX operators: an input for each column, and a matrix of features."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from riskbound._functions.onnx.graph import DOUBLE, Graph
from riskbound._runtime.errors import InputError, listing
from riskbound._tables.encode.base import CellWarnings, ColumnEncoder
from riskbound._tables.encode.categories import NO_FEATURE, CategoryEncoder
from riskbound._tables.encode.dates import CYCLE_DAYS, DateEncoder
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.numbers import NumberEncoder
from riskbound._tables.encode.sparse import SparseEncoder
from riskbound._tables.read.dates import SPREADSHEET_1970
from riskbound._tables.read.numbers import LARGEST_NUMBER, numbers
from riskbound._tables.read.options import ReadOptions
from riskbound._tables.read.reader import read_table
from riskbound._tables.read.spellings import MISSING_WORDS, TRUTH
from riskbound._tables.wording import quoted

#: The input that stands for the numbered features of a LIBSVM file or a sparse matrix.
FEATURES = "features"
# ONNX takes them as dense rows, which at this width are 8 MB each.
_WIDEST_FEATURES = 2**20


def add_features(graph: Graph, encoder: Encoder, missing: Sequence[str] = ()) -> str:
    """Declare the inputs, and return what `encoder.transform` would make of them.

    `missing` has the values that the user declared missing.
    """
    parts = [part for part in encoder.parts if part.width]
    if refused := [reason for part in parts if (reason := _refusal(part))]:
        raise InputError(
            f"ONNX cannot hold the encoding of {listing(refused)}. It takes numbers, dates and "
            "categories: fit again with --drop or --categorical for each column named."
        )
    used = {column for part in parts for column in part.inputs}
    words = {part.column for part in parts if isinstance(part, CategoryEncoder)}
    for column in encoder.columns:
        if column in used:
            graph.input(column, object if column in words else np.float64)
    return graph.apply("Concat", *(_encode(graph, part, missing) for part in parts), axis=1)


def _refusal(part: ColumnEncoder) -> str | None:
    if isinstance(part, SparseEncoder):
        if part.counts:
            return "the numbered features (word counts)"
        wide = part.indices[-1] >= _WIDEST_FEATURES
        return f"the numbered features (indices from {_WIDEST_FEATURES:,} up)" if wide else None
    if isinstance(part, CategoryEncoder) and part.serials:
        return f"the column {quoted(part.column)} (names with serial numbers)"
    if isinstance(part, NumberEncoder | CategoryEncoder | DateEncoder):
        return None
    return listing(f"the column {quoted(one['name'])} ({one['kind']})" for one in part.describe())


def _encode(graph: Graph, part: ColumnEncoder, missing: Sequence[str]) -> str:
    if isinstance(part, NumberEncoder):
        return _numbers(graph, part, missing)
    if isinstance(part, CategoryEncoder):
        return _categories(graph, part, missing)
    if isinstance(part, DateEncoder):
        return _dates(graph, part)
    assert isinstance(part, SparseEncoder)
    rows = graph.input(FEATURES, np.float64, int(part.indices[-1]) + 1)
    return _standardised(graph, graph.columns(rows, part.indices), part)


def _standardised(
    graph: Graph, values: str, part: NumberEncoder | DateEncoder | SparseEncoder
) -> str:
    return graph.apply("Div", graph.apply("Sub", values, part.centre), part.scale)


def _present(graph: Graph, values: str) -> str:
    # NaN fails the comparison, as do the infinite and huge values that also count as missing.
    return graph.apply("Less", graph.apply("Abs", values), np.nextafter(LARGEST_NUMBER, np.inf))


def _dates(graph: Graph, part: DateEncoder) -> str:
    """The input is Unix time or training's day count, as ONNX can neither hold nor parse dates."""
    given = graph.apply("Unsqueeze", part.column, [1])
    present = _present(graph, given)
    if part.day_counts:
        days = graph.apply("Sub", given, float(SPREADSHEET_1970))
    else:
        days = graph.apply("Div", given, 86_400.0)
    days = graph.apply("Where", present, days, float(part.fill))
    features = [_standardised(graph, days, part)]
    for cycle in part.cycles:
        turn = graph.apply("Mod", graph.apply("Div", days, CYCLE_DAYS[cycle]), 1.0, fmod=1)
        turn = graph.apply(
            "Where", graph.apply("Less", turn, 0.0), graph.apply("Add", turn, 1.0), turn
        )
        # Older runtimes have Sin in float64, but not Cos.
        angles = graph.apply("Add", graph.apply("Mul", turn, 2 * np.pi), [0, np.pi / 2])
        waves = graph.apply("Sin", angles)
        if part.decimals is not None:
            steps = graph.apply("Round", graph.apply("Mul", waves, 10.0**part.decimals))
            waves = graph.apply("Div", steps, 10.0**part.decimals)
        features.append(graph.apply("Where", present, waves, 0.0))
    if part.missing:
        features.append(graph.apply("Cast", graph.apply("Not", present), to=DOUBLE))
    return graph.apply("Concat", *features, axis=1)


def _numbers(graph: Graph, part: NumberEncoder, missing: Sequence[str]) -> str:
    columns = [graph.apply("Unsqueeze", column, [1]) for column in part.columns]
    values = graph.apply("Concat", *columns, axis=1)
    present = _present(graph, values)
    codes = numbers(pl.Series(missing, dtype=pl.String).str.replace(",", ".", literal=True))
    for code in codes[~np.isnan(codes)]:
        present = graph.apply(
            "And", present, graph.apply("Not", graph.apply("Equal", values, code))
        )
    features = _standardised(graph, graph.apply("Where", present, values, part.fill), part)
    if len(part.flagged) == 0:
        return features
    flags = graph.apply("Cast", graph.apply("Not", graph.columns(present, part.flagged)), to=DOUBLE)
    return graph.apply("Concat", features, flags, axis=1)


def _categories(graph: Graph, part: CategoryEncoder, missing: Sequence[str]) -> str:
    spellings = _spellings(part, missing)
    table = read_table({"cell": spellings}, ReadOptions(decimal=".", missing=tuple(missing)))
    table = table.with_column(part.column, table.text("cell"))
    entries = part.encode(table, CellWarnings())
    slots = np.full(len(spellings), NO_FEATURE)
    slots[entries.rows] = entries.features
    slot = graph.apply(
        "LabelEncoder",
        part.column,
        domain="ai.onnx.ml",
        keys_strings=spellings,
        values_int64s=slots.tolist(),
        default_int64=part.other_slot,
    )
    is_set = graph.apply("Equal", graph.apply("Unsqueeze", slot, [1]), np.arange(part.width))
    return graph.apply("Cast", is_set, to=DOUBLE)


def _spellings(part: CategoryEncoder, missing: Sequence[str]) -> list[str]:
    """ONNX can only look text up, so the likely ways of writing each category are listed."""
    words = {*part.spellings, *part.levels, *MISSING_WORDS, *missing}
    words |= set(TRUTH if part.boolean else ())
    words |= {f"{word}.0" for word in words if word.lstrip("-").isdecimal()}
    words |= {case(word) for word in words for case in (str.lower, str.upper, str.title)}
    return sorted(words | {f" {word}" for word in words} | {"NaN", "NaT"})
