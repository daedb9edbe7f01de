import csv

import polars as pl
import pytest

from riskbound._tables.write import write_csv


def test_formulas_become_text_and_numbers_do_not(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1"]
    harmless = ["-1", "+1", "-1.5e3", "-", "+", "a=b", "<script>", 'say "a, b"\nagain']
    cells = formulas + harmless
    batch = pl.DataFrame({"=name": cells, "n": [-1] * len(cells)})
    assert write_csv([batch[:3], batch[3:]], tmp_path / "out.csv") == len(cells)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["'=name", "n"]
    assert rows == [[f"'{cell}" if cell in formulas else cell, "-1"] for cell in cells]


def test_a_failure_leaves_the_existing_file(tmp_path):
    def batches():
        yield pl.DataFrame({"a": [1]})
        raise ValueError("a bad row")

    path = tmp_path / "out.csv"
    path.write_text("precious")
    with pytest.raises(ValueError, match="a bad row"):
        write_csv(batches(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_without_a_path_rows_go_to_standard_output(capsys):
    write_csv([pl.DataFrame({"a": ["é"], "b": [0.1]})])
    assert capsys.readouterr().out == "a,b\né,0.1\n"
