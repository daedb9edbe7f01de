"""A fitted model's record as a page to hand on, and as a card in a notebook.

`summary` and `details` are the JSON that the model file keeps.
"""

from collections.abc import Mapping
from typing import Any

from riskbound._report import model_figures, model_tables
from riskbound._report.page import inline_image, render


def render_page(summary: Mapping[str, Any], details: Mapping[str, Any]) -> str:
    """A whole HTML document that refers to no other file."""
    figures = model_figures.draw(summary, details)
    return render(
        "model.html",
        summary=summary,
        details=details,
        figures={name: inline_image(axes) for name, axes in figures.items()},
        headline=model_tables.headline(summary),
        scores=model_tables.scores(summary),
        families=model_tables.families(details),
        confusion=model_tables.confusion(summary, details),
        influence=model_tables.influence(details),
        certificates=model_tables.certificates(summary),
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
