"""A fitted model's record as a page to hand on, and as a card in a notebook.

`summary` and `details` are the JSON that the model file keeps.
"""

from collections.abc import Mapping
from typing import Any

from riskbound._report import model_columns, model_figures, model_tables
from riskbound._report.page import inline_image, render

# What half a line holds: narrow columns, or letters across the headings of wide ones.
_MOST_CLASSES = 8
_MOST_LETTERS = 30


def render_page(
    summary: Mapping[str, Any],
    details: Mapping[str, Any],
    coefficients: Mapping[str, Any] | None = None,
    effects: Mapping[str, Any] | None = None,
) -> str:
    """A whole HTML document that refers to no other file.

    `coefficients` is a linear model's table, and `effects` has the columns' partial dependence.
    """
    confusion = model_tables.confusion(summary, details)
    figures = model_figures.draw(summary, details)
    return render(
        "model.html",
        summary=summary,
        details=details,
        figures={name: inline_image(axes) for name, axes in figures.items()},
        **_opening(summary),
        families=model_tables.families(details),
        confusion=confusion,
        wide_confusion=_needs_a_whole_line([str(label) for label, _ in confusion]),
        segments=model_tables.segments(summary),
        influence=model_columns.influence(summary, details, effects or {}),
        coefficients=coefficients,
        certificates=model_tables.certificates(summary),
        class_bounds=model_tables.class_bounds(summary),
        set_bounds={c.limit.label: c for c in model_tables.class_bounds(summary, "set-coverage")},
        bounds=model_tables.bounds(summary, details),
    )


def render_card(summary: Mapping[str, Any], details: Mapping[str, Any]) -> str:
    """A fragment that takes its colours from the notebook, so that it suits a dark theme too."""
    return render("model_card.html", summary=summary, details=details, **_opening(summary))


def _opening(summary: Mapping[str, Any]) -> dict[str, Any]:
    warnings, minor_warnings = model_tables.warnings(summary)
    return {
        "headline": model_tables.headline(summary),
        "scores": model_tables.scores(summary),
        "warnings": warnings,
        "minor_warnings": minor_warnings,
    }


def _needs_a_whole_line(labels: list[str]) -> bool:
    """Whether the confusion matrix is too wide to share one. Two classes never are."""
    return len(labels) > _MOST_CLASSES or (len(labels) > 2 and len("".join(labels)) > _MOST_LETTERS)
