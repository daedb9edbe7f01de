"""A fitted model's record as a page to hand on, and as a card in a notebook.

`summary` and `details` are the JSON that the model file keeps.
"""

from collections.abc import Mapping
from typing import Any

from riskbound._report import model_figures, model_tables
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
    """A whole HTML document that refers to no other file."""
    confusion = model_tables.confusion(summary, details)
    wide_confusion = _needs_a_whole_line([str(label) for label, _ in confusion])
    # The margins share a line with the confusion matrix if nothing else does and there is room.
    wide_margins = wide_confusion or not confusion or "roc" in details["held_out"]
    figures = model_figures.draw(summary, details, wide_margins)
    return render(
        "model.html",
        summary=summary,
        details=details,
        figures={name: inline_image(axes) for name, axes in figures.items()},
        headline=model_tables.headline(summary),
        scores=model_tables.scores(summary),
        families=model_tables.families(details),
        confusion=confusion,
        wide_confusion=wide_confusion,
        wide_margins=wide_margins,
        influence=model_tables.influence(details),
        certificates=model_tables.certificates(summary),
        class_bounds=model_tables.class_bounds(summary),
        bounds=model_tables.bounds(summary, details),
    )


def render_card(summary: Mapping[str, Any], details: Mapping[str, Any]) -> str:
    """A fragment that takes its colours from the notebook, so that it suits a dark theme too."""
    return render(
        "model_card.html",
        summary=summary,
        details=details,
        headline=model_tables.headline(summary),
        scores=model_tables.scores(summary),
    )


def _needs_a_whole_line(labels: list[str]) -> bool:
    """Whether the confusion matrix is too wide to share one. Two classes never are."""
    return len(labels) > _MOST_CLASSES or (len(labels) > 2 and len("".join(labels)) > _MOST_LETTERS)
