import copy
import re
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import riskbound
from riskbound._report import model_columns, model_figures, model_tables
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
def model():
    table = clinic(600).with_columns(
        pl.col("outcome").replace({"sick": HOSTILE[4], "well": HOSTILE[5]})
    )
    table = table.rename(dict(zip(table.columns, HOSTILE, strict=False)))
    return riskbound.fit(table, model="logistic", precision=0.8, by=HOSTILE[2])


@pytest.fixture(scope="module")
def binary(model):
    return model._contents.summary, model._contents.details


@pytest.fixture(scope="module")
def regression():
    return record(houses(400).with_columns(pl.col("price") * 1000), model="ridge")


@pytest.fixture(scope="module")
def binary_page(model, tmp_path_factory):
    model.report(path := tmp_path_factory.mktemp("report") / "page.html")
    return Page(path.read_text(encoding="utf-8"))


def test_the_verdict_comes_first_and_the_sections_follow(binary, binary_page):
    summary, details = binary
    parts = [
        details["verdict"][0],
        "Precision on the held-out rows",
        "Precision against recall",
        "Calibration",
        "Confusion matrix",
        "ROC curve",
        "Margins",
        f"By {HOSTILE[2]}",
        "The most influential columns",
        "Falls from",
        "shrunk towards zero",
        details["assumptions"][0],
        "How the model was chosen",
        "Regularisation path",
        details["learning_curve"]["verdict"],
        "How the columns were read",
        details["theory"][0]["name"],
        details["command"],
    ]
    positions = [binary_page.text.index(part) for part in parts]
    assert positions == sorted(positions)
    assert f"{summary['baseline']:.1%}" in binary_page.text


def test_the_page_refers_to_no_other_file(binary_page):
    assert len(binary_page.sources) == 6
    assert all(source.startswith("data:image/png;base64,") for source in binary_page.sources)


def test_names_and_labels_stay_text(model, binary_page):
    card = Page(model._repr_html_())
    assert [name for name in HOSTILE if name not in binary_page.text] == []
    assert HOSTILE[3] in card.text
    assert "script" not in binary_page.tags
    assert set(card.tags) <= {"div", "span", "b"}


def test_the_tables_carry_the_records_numbers(binary):
    summary, details = binary
    seen, limit, asked = model_tables.headline(summary)
    precision = next(c for c in summary["other_certificates"] if c["metric"] == "precision")
    assert (seen.length, asked.length) == (precision["observed"], 0.8)
    assert 0 <= 100 * precision["bound"] - float(limit.value.rstrip("%")) < 0.1
    (segments,) = model_tables.segments(summary).values()
    assert sum(claim.rows for claim in segments) == summary["rows"]["holdout"]
    seen, limit, guess = model_tables.headline({**summary, "other_certificates": []})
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
    axes = model_figures.draw(summary, details)["path"]
    *curves, marker = axes.lines
    assert len(curves) > 1
    assert marker.get_xdata()[0] == summary["params"]["C"]
    boldest = max(curves, key=lambda line: line.get_linewidth())
    assert boldest.get_label() == f"gamma = {summary['params']['gamma']:.4g}"
    page = Page(render_page(summary, details))
    assert "ROC" not in page.text
    assert all(name in page.text for name in ("inner", "middle", "outer"))


def test_the_certified_point_is_marked_on_the_curve(binary):
    summary, _ = binary
    *_, curve, own, certified = model_figures.draw(*binary)["precision_recall"].lines
    bounds = {each["metric"]: each["bound"] for each in summary["other_certificates"]}
    assert certified.get_xydata().tolist() == [[bounds["recall"], bounds["precision"]]]
    assert np.abs(curve.get_xydata() - own.get_xydata()).sum(axis=1).min() < 1e-9


def test_tick_labels_do_not_overlap(regression):
    summary, details = copy.deepcopy(regression)
    for point in details["path"]["candidates"]:
        point["params"]["alpha"] *= 1.234e-9
    details["path"]["chosen"]["alpha"] *= 1.234e-9
    details["learning_curve"]["rows"] = [2_000, 1_000_000, 1_100_000]
    for name, axes in model_figures.draw(summary, details).items():
        axes.figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
        assert len(boxes) > 1, name
        assert all(left.x1 < right.x0 for left, right in pairwise(boxes)), name


def test_only_warnings_about_a_few_rows_are_folded_away(binary):
    few = "Column 'a': 2 rows have no finite number, treated as missing (first: row 3)."
    serious = [few.replace("2 rows", "1,200 rows"), "Column 'b' gives the target away."]
    summary = {**binary[0], "warnings": [few, *serious]}
    assert model_tables.warnings(summary) == (serious, [few])
    assert "1 minor warning" in Page(render_card(summary, binary[1])).text


@pytest.mark.parametrize(
    ("outputs", "ordered", "direction"),
    [
        ([1, 2, 4], True, "Rises from 1 at a to 4 at c"),
        ([3, 9, 1], True, "Highest at b (9), lowest at c (1)"),
        ([1, 2, 4], False, "Highest for “c” (4), lowest for “a” (1)"),
        ([2, 2, 2], True, "No effect by itself at typical values"),
    ],
)
def test_an_effect_is_put_into_words(outputs, ordered, direction):
    effect = {"values": list("abc"), "outputs": outputs, "ordered": ordered, "label": None}
    (column,) = model_columns.influence({}, {"influence": {"x": 1}}, {"x": effect})
    assert column.direction == direction


def test_regression_shows_coverage_and_residuals_in_place_of_the_confusion_matrix(regression):
    summary, details = regression
    page, bins = Page(render_page(summary, details)), details["held_out"]["coverage"]
    interval = next(c for c in summary["other_certificates"] if c["metric"] == "interval")
    covered = np.average(bins["covered"], weights=bins["rows"])
    assert covered == pytest.approx(1 - interval["observed"])
    assert f"Coverage on the held-out rows {covered:.1%}" in page.text
    assert "Coverage by predicted value" in page.text
    assert "Residuals" in page.text
    assert "Confusion" not in page.text
    assert not re.search(r"\b(None|nan)\b", page.text)


@pytest.mark.parametrize(
    "options", [{"positive": "sick"}, {"metric": "balanced-error"}], ids=["two", "three"]
)
def test_calibration_bins_the_models_own_probabilities(options):
    train, test = clinic(), clinic(300, seed=1)
    if "metric" in options:
        train, test = (
            each.with_columns(
                outcome=pl.when(pl.col("dose") > 9).then(pl.lit("x")).otherwise("outcome")
            )
            for each in (train, test)
        )
    model = riskbound.fit(train, test=test, model="logistic", **options)
    labels = model.predict(test) if "metric" in options else np.repeat("sick", len(test))
    chances = model.predict_proba(test)[range(300), list(map(model.classes.index, labels))]
    order, bins = np.argsort(chances), model._contents.details["held_out"]["calibration"]
    assert bins["predicted"] == pytest.approx(chances[order].reshape(10, -1).mean(axis=1), abs=1e-5)
    happened = (labels == test["outcome"].to_numpy())[order]
    assert bins["observed"] == pytest.approx(happened.reshape(10, -1).mean(axis=1))


@pytest.mark.parametrize("render", [render_page, render_card])
def test_a_refitted_model_shows_no_certificate(render):
    page = Page(render(*record(houses(), model="ridge", refit=True)))
    assert "There is no certificate" in page.text
    assert "confidence" not in page.text
