import shutil
from dataclasses import replace

import pytest

from benchmarks import results
from benchmarks.publish import PAGE, publish
from benchmarks.results import Growth, Results, Row, Timing

PEERS = {
    "scikit-learn": Timing(8.0, excess=1e-4, counts=True),
    "LIBLINEAR": Timing(0.5, excess=0.02),
    "Snap ML": Timing(cut_off=16),
    "intelex": Timing(note="not installed"),
}
OURS = Timing(2.0, excess=0, counts=True)
ROW = Row("linear", "a fit", 3, OURS, PEERS, 3.0, growth=Growth(100, [2.0, 30.0], [None, None]))


def test_the_ratio_is_against_the_fastest_peer_that_counts():
    assert (ROW.rival, ROW.ratio, ROW.verdict) == ("scikit-learn", 4, "met")
    assert replace(ROW, target=5).verdict == "short"


def test_the_closest_peer_stands_in_when_none_counts():
    row = replace(ROW, peers=PEERS | {"scikit-learn": Timing(0.1, excess=0.5)})
    assert (row.rival, row.ratio) == ("LIBLINEAR", 0.25)


def test_missing_the_optimum_fails_whatever_the_time():
    assert replace(ROW, ours=Timing(1e-3, excess=2e-4)).verdict == "failed"


def test_rows_are_merged_only_with_those_of_the_same_machine(tmp_path, monkeypatch):
    path = tmp_path / "results.json"
    for name, row in [("a", replace(ROW, target=1)), ("b", ROW), ("a", ROW)]:
        results.save(name, row, path)
    assert Results.read(path).rows == {"a": ROW, "b": ROW}
    monkeypatch.setattr(results, "this_machine", lambda: {"processor": "another"})
    results.save("c", ROW, path)
    assert list(Results.read(path).rows) == ["c"]


def test_publishing_replaces_the_tables_and_shows_losses(tmp_path):
    page = tmp_path / "benchmarks.md"
    shutil.copy(PAGE, page)
    for one_thread in (7.0, 3.0):
        row = replace(ROW, one_thread=one_thread)
        publish(Results(results.this_machine(), {"a": row}), ["a"], page)
    text = page.read_text(encoding="utf-8")
    cells = "**2.0** | 3.0 | 8.0 | not installed | 0.50 (2.0% off) | > 16 | **4.0x**"
    assert f"| a fit | {cells} |" in text
    assert "| 100 to 1,000 | 2.0 to 30 | **15** |" in text
    assert "| **2.0** | 7.0 |" not in text
    assert (tmp_path / "images/benchmarks.png").read_bytes().startswith(b"\x89PNG")


def test_the_page_shows_the_saved_results(tmp_path):
    from benchmarks.__main__ import TABLES

    if not (saved := Results.read()).rows:
        pytest.skip("no results have been saved")
    page = tmp_path / "benchmarks.md"
    shutil.copy(PAGE, page)
    publish(saved, list(TABLES), page)
    assert page.read_bytes() == PAGE.read_bytes(), "run: python -m benchmarks --publish"
