"""A linear model's coefficients as a table for people, with a reference level for categories."""

from typing import Any, NamedTuple, TypedDict

import numpy as np

from riskbound._functions.linear import LinearFunction
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import ColumnEncoder
from riskbound._tables.encode.categories import CategoryEncoder
from riskbound._workflow.model.member import Member
from riskbound._workflow.model.model_file import SavedModel
from riskbound._workflow.model.typical import one_hot, spans
from riskbound.bounds._wording import plain

_MOST_TERMS, _MOST_CLASSES = 50, 10
_MOST_LETTERS = 50
_SHRUNK = (
    "The coefficients are shrunk towards zero by the penalty, so an effect may be far larger than "
    "it looks here. They describe the model: they are no estimates of causes, and no tests."
)


class CoefficientTable(TypedDict):
    """Text throughout. A row has the term, then a cell for each further heading."""

    meaning: str
    caveat: str
    headings: list[str]
    rows: list[list[str]]


class _Terms(NamedTuple):
    """`coef` is (terms, outputs), in the user's units. `sizes` compares terms across units."""

    names: list[str]
    coef: Array
    sizes: Array
    #: The name of the reference level, which goes before the others, and its (outputs,) score.
    reference: str | None = None
    offset: Array | float = 0.0


def coefficient_table(contents: SavedModel) -> CoefficientTable | None:
    """None unless the model is one linear function."""
    predictor, summary = contents.predictor, contents.summary
    member, *others = predictor.members
    if others or member.inputs is not None or not isinstance(member.function, LinearFunction):
        return None
    scale = member.link.scale * (-1 if contents.spec.positive == 0 else 1)
    encoded = scale * member.function.coef[:_MOST_CLASSES]
    intercept = scale * member.function.intercept[:_MOST_CLASSES] + member.link.shift
    own_units = predictor.encoder.in_user_units(encoded, intercept)
    groups = [
        _terms(part, own_units.coef[:, own].T, encoded[:, own].T)
        for part, own in spans(predictor.encoder)
    ]
    sizes = np.concatenate([group.sizes for group in groups])
    shown = np.zeros(len(sizes), bool)
    shown[np.argsort(-sizes, kind="stable")[:_MOST_TERMS]] = True
    meaning, headings, ratio = _scale(dict(summary), member)

    def cells(name: str, values: Array, with_ratio: bool = True) -> list[str]:
        factor = [_factor(values[0]) if with_ratio else ""] if ratio else []
        return [name, *(plain(value + 0.0) for value in values), *factor]

    rows = [cells("(intercept)", own_units.intercept + sum(g.offset for g in groups), False)]
    masks = np.split(shown, np.cumsum([len(group.names) for group in groups]))
    for group, mask in zip(groups, masks, strict=False):
        if group.reference is not None and mask.any():
            rows.append([group.reference, *["reference"] * len(intercept), *[""] * bool(ratio)])
        rows += [cells(group.names[i], group.coef[i]) for i in np.flatnonzero(mask)]
    if not shown.all():
        meaning += f" These are the {_MOST_TERMS} strongest of {len(sizes):,} terms."
    if len(member.function.coef) > _MOST_CLASSES:
        meaning += f" Only the first {_MOST_CLASSES} classes are shown."
    headings = ["Term", *headings, *filter(None, [ratio])]
    return {"meaning": meaning, "caveat": _SHRUNK, "headings": headings, "rows": rows}


def coefficient_lines(table: CoefficientTable) -> list[str]:
    """The table in aligned columns, after its explanation."""
    rows = [[_shortened(cell) for cell in row] for row in [table["headings"], *table["rows"]]]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    aligned = (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )
    return [f"{table['meaning']} {table['caveat']}", "", *aligned]


def _terms(part: ColumnEncoder, coef: Array, encoded: Array) -> _Terms:
    """For a category, each level less the first, as is usual in statistics."""
    names = part.feature_names()
    if not isinstance(part, CategoryEncoder) or not part.slots:
        return _Terms(names, coef, np.abs(encoded).max(axis=1))
    first = part.slots[0]
    offset = one_hot(np.array(first), part.width) @ coef
    others = [slot for slot in range(part.width) if slot != first]
    differences = coef[others] - offset
    sizes, reference = np.abs(differences).max(axis=1), f"{part.column}={part.spellings[0]}"
    return _Terms([names[slot] for slot in others], differences, sizes, reference, offset)


def _scale(summary: dict[str, Any], member: Member) -> tuple[str, list[str], str | None]:
    """What a coefficient means, the headings of its columns, and the name of its exponential."""
    logistic, target, origin = summary["model"] == "logistic", summary["target"], member.link.origin
    headings, ratio = ["Coefficient"], None
    if summary["positive"] is not None:
        what = f"the {'log odds of' if logistic else 'score for'} {summary['positive']!r}"
        ratio = "Odds ratio" if logistic else None
    elif summary["classes"] is not None:
        what, headings = "each class's score", list(map(str, summary["classes"][:_MOST_CLASSES]))
    elif origin is None:
        what = repr(target)
    else:
        what = f"the logarithm of {target!r}" + (f" + {plain(-origin)}" if origin else "")
        ratio = None if origin else "Factor"
    meaning = f"The change in {what} for one unit more, or for a category against its reference."
    return meaning, headings, ratio


def _factor(logarithm: float) -> str:
    """With enough digits to tell it from 1, since a unit may be a small step."""
    if not 0 < abs(logarithm) < 0.01:
        return plain(np.exp(min(logarithm, 700)))
    return f"{np.exp(logarithm):.{min(12, 1 - int(np.floor(np.log10(abs(logarithm)))))}f}"


def _shortened(cell: str) -> str:
    cell = " ".join(cell.split())
    return cell if len(cell) <= _MOST_LETTERS else f"{cell[: _MOST_LETTERS - 3]}..."
