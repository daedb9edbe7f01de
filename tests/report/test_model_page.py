import copy
import re
from html.parser import HTMLParser

import polars as pl
import pytest

import riskbound
from riskbound._report import model_figures, model_tables
from riskbound._report.model_page import render_card, render_page
from tests.synthetic import clinic, houses, rings

HOSTILE = ["<script>alert(1)</script>", "[red]", "$x^$", "=1+1", '"><img src=x>', "{{ 7 * 7 }}"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self._text = [], [], []
        self.feed(html)
        self.text = " ".join("".join(self._text).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.tags[-1:] != ["style"]:
            self._text.append(data)


def record(table, **options):
    contents = riskbound.fit(table, **options)._contents
    return contents.summary, contents.details


@pytest.fixture(scope="module")
def binary():
    table = clinic().with_columns(
        pl.col("outcome").replace({"sick": HOSTILE[4], "well": HOSTILE[5]})
    )
    return record(table.rename(dict(zip(table.columns, HOSTILE, strict=False))), model="logistic")


@pytest.fixture(scope="module")
def binary_page(binary):
    return Page(render_page(*binary))


def test_the_verdict_comes_first_and_the_sections_follow(binary, binary_page):
    summary, details = binary
    parts = [
        details["verdict"][0],
        "How the columns were read",
        "How the model was chosen",
        "Regularisation path",
        details["learning_curve"]["verdict"],
        "Confusion matrix",
        "ROC curve",
        "Margins",
        "The most influential columns",
        details["assumptions"][0],
        details["theory"][0]["name"],
        details["command"],
    ]
    positions = [binary_page.text.index(part) for part in parts]
    assert positions == sorted(positions)
    assert f"{summary['baseline']:.1%}" in binary_page.text


def test_the_page_refers_to_no_other_file(binary_page):
    assert len(binary_page.sources) == 4
    assert all(source.startswith("data:image/png;base64,") for source in binary_page.sources)


def test_names_and_labels_stay_text(binary, binary_page):
    card = Page(render_card(*binary))
    assert [name for name in HOSTILE if name not in binary_page.text] == []
    assert HOSTILE[3] in card.text
    assert "script" not in binary_page.tags
    assert set(card.tags) <= {"div", "span", "b"}


def test_the_tables_carry_the_records_numbers(binary):
    summary, details = binary
    seen, limit, guess = model_tables.headline(summary)
    assert seen.length / guess.length == pytest.approx(
        summary["certificate"]["observed"] / summary["baseline"]
    )
    assert float(limit.value.rstrip("%")) >= 100 * summary["certificate"]["bound"]
    counts = [[cell.count for cell in row] for _, row in model_tables.confusion(summary, details)]
    assert counts == details["held_out"]["confusion"]
    assert [claim.rows for claim in model_tables.class_bounds(summary)] == list(map(sum, counts))


def test_a_vacuous_bound_is_called_so(binary):
    summary, details = copy.deepcopy(binary)
    details["theory"][0]["value"] = 1.0
    assert model_tables.bounds(summary, details)[1].value == "vacuous"


def test_the_path_has_a_line_for_each_gamma_and_marks_the_choice():
    summary, details = record(rings(), model="svm")
    axes = model_figures.draw(summary, details, wide_margins=False)["path"]
    *curves, marker = axes.lines
    assert len(curves) > 1
    assert marker.get_xdata()[0] == summary["params"]["C"]
    boldest = max(curves, key=lambda line: line.get_linewidth())
    assert boldest.get_label() == f"gamma = {summary['params']['gamma']:.4g}"
    page = Page(render_page(summary, details))
    assert "ROC" not in page.text
    assert all(name in page.text for name in ("inner", "middle", "outer"))


def test_regression_shows_residuals_in_place_of_the_confusion_matrix():
    page = Page(render_page(*record(houses(), model="ridge")))
    assert "Residuals" in page.text
    assert "Always guessing the mean" in page.text
    assert "Confusion" not in page.text
    assert not re.search(r"\b(None|nan)\b", page.text)


@pytest.mark.parametrize("render", [render_page, render_card])
def test_a_refitted_model_shows_no_certificate(render):
    page = Page(render(*record(houses(), model="ridge", refit=True)))
    assert "There is no certificate" in page.text
    assert "confidence" not in page.text
