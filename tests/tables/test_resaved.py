"""However a table is saved again, it gives the clean file's features and labels."""

import bz2
import gzip
import io
import lzma
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from riskbound._tables.read.reader import read_batches, read_table
from riskbound._tables.table import concatenate
from tests.tables.samples import NAMES, as_csv, clinic, features, fit_encoder, kinds, saved

ROWS = clinic()
CLEAN = as_csv([NAMES, *ROWS])
HEADER, BODY = CLEAN.split("\n", 1)


def rewritten(column, write, **dialect):
    at = NAMES.index(column)
    rows = [[*row[:at], write(row[at]), *row[at + 1 :]] for row in ROWS]
    return as_csv([NAMES, *rows], **dialect)


def swap_marks(text):
    return text.translate(str.maketrans(".,", ",."))


def frame():
    return pl.DataFrame(ROWS, schema=NAMES, orient="row")


def workbook(above=(), left=0, sheets_before=0):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "yyyy-mm-dd"}) as book:
        for _ in range(sheets_before):
            book.add_worksheet()
        sheet = book.add_worksheet()
        for line, row in enumerate([*above, NAMES, *ROWS]):
            sheet.write_row(line, left, row)
    return data.getvalue()


def parquet():
    data = io.BytesIO()
    frame().write_parquet(data)
    return data.getvalue()


def arff():
    types = [
        "string",
        "string",
        "{NA,EU,APAC}",
        "integer",
        "real",
        "date",
        "{True,False}",
        "{no,yes}",
    ]
    declared = "".join(f"@ATTRIBUTE {n} {t}\n" for n, t in zip(NAMES, types, strict=True))
    return f"% A comment\n@relation clinic\n{declared}\n@data\n{as_csv(ROWS, quotechar=chr(39))}"


SAVINGS = {
    "crlf": lambda: CLEAN.replace("\n", "\r\n"),
    "cr": lambda: CLEAN.replace("\n", "\r"),
    "no final newline": lambda: CLEAN.rstrip(),
    "blank lines": lambda: "\n\n" + CLEAN.replace("\nP007", "\n\n   \nP007") + "\n\n",
    "bom": lambda: CLEAN.encode("utf-8-sig"),
    "utf-16": lambda: as_csv([NAMES, *ROWS], delimiter="\t").encode("utf-16"),
    "utf-16 without a bom": lambda: CLEAN.encode("utf-16-le"),
    "utf-32": lambda: CLEAN.encode("utf-32"),
    "windows-1252": lambda: CLEAN.encode("cp1252"),
    "decomposed accents": lambda: unicodedata.normalize("NFD", CLEAN),
    "gzip": lambda: gzip.compress(CLEAN.encode()),
    "bzip2": lambda: bz2.compress(CLEAN.encode()),
    "xz": lambda: lzma.compress(CLEAN.encode()),
    "semicolons": lambda: as_csv([NAMES, *ROWS], delimiter=";"),
    "pipes": lambda: as_csv([NAMES, *ROWS], delimiter="|"),
    "spaces": lambda: as_csv([NAMES, *ROWS], delimiter=" "),
    "all quoted": lambda: as_csv([NAMES, *ROWS], quoting=1),
    "space after commas": lambda: as_csv([NAMES, *ROWS], delimiter="|", quoting=2).replace(
        "|", ", "
    ),
    "separator hint": lambda: "sep=;\n" + as_csv([NAMES, *ROWS], delimiter=";"),
    "separator ends each line": lambda: CLEAN.replace("\n", ",\n"),
    "separator ends the rows": lambda: HEADER + "\n" + BODY.replace("\n", ",\n"),
    "separator ends the header": lambda: HEADER + ",\n" + BODY,
    "blank first column": lambda: as_csv([["", *row] for row in [NAMES, *ROWS]]),
    "title": lambda: "Clinic export, March\n\n" + CLEAN,
    "padded title": lambda: "Clinic export,,,,,,,\nBy:,Ann,,,,,,\n" + CLEAN,
    "comments": lambda: "# a, b, c, d, e, f\n# Exported: 2024-01-02\n" + CLEAN,
    "header as a comment": lambda: "# " + CLEAN,
    "group names": lambda: "Who,,,How much,,When,,\n" + CLEAN,
    "units": lambda: f"{HEADER}\n,,,years,EUR,,,\n{BODY}",
    "dashes for units": lambda: f"{HEADER}\n,,,-,-,,,\n{BODY}",
    "rule under the names": lambda: f"{HEADER}\n{'---,' * 7}---\n{BODY}",
    "column numbers": lambda: "0,1,2,3,4,5,6,7\n" + CLEAN,
    "joined files": lambda: CLEAN.replace("\nP010", f"\n{HEADER}\nP010"),
    "code fence": lambda: f"```csv\n{CLEAN}```\n",
    "names in capitals": lambda: HEADER.upper().replace(",", " , ") + "\n" + BODY,
    "line breaks in text": lambda: rewritten("note", lambda text: text.replace(" ", "\n", 1)),
    "stray spaces": lambda: rewritten("site", lambda text: f" {text}\u00a0"),
    "whole numbers with a point": lambda: rewritten("age", float),
    "exponents": lambda: rewritten("income", "{:.8E}".format),
    "decimal commas": lambda: rewritten("income", lambda x: swap_marks(str(x)), delimiter=";"),
    "quoted decimal commas": lambda: rewritten("income", lambda x: swap_marks(str(x))),
    "thousands commas": lambda: rewritten("income", "{:,}".format),
    "thousands points": lambda: rewritten("income", lambda x: swap_marks(f"{x:,}"), delimiter=";"),
    "thousands spaces": lambda: rewritten("income", lambda x: f"{x:,}".replace(",", "\u202f")),
    "money": lambda: rewritten("income", lambda x: f"(${-x:,})" if x < 0 else f"${x:,}"),
    "currency code": lambda: rewritten("income", "EUR {}".format),
    "unit and decimal commas": lambda: rewritten("income", lambda x: swap_marks(f"{x} kg")),
    "trailing minus": lambda: rewritten("income", lambda x: f"{abs(x)}{'-' * (x < 0)}"),
    "minus sign": lambda: rewritten("income", lambda x: str(x).replace("-", "\u2212")),
    "day first": lambda: rewritten("joined", "{:%d/%m/%Y}".format),
    "month first": lambda: rewritten("joined", "{:%m/%d/%y}".format),
    "dotted dates": lambda: rewritten("joined", "{:%d.%m.%Y}".format),
    "month names": lambda: rewritten("joined", "{:%B %d, %Y}".format),
    "midnight": lambda: rewritten("joined", "{}T00:00:00".format),
    "yes and no": lambda: rewritten("member", lambda x: "Y" if x else "n"),
    "excel": workbook,
    "excel with a title": lambda: workbook([[], ["Clinic export"], []], left=2, sheets_before=1),
    "parquet": parquet,
    "arff": arff,
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read_table(saved(tmp_path_factory.mktemp("clean"), CLEAN))


def test_the_clean_file_has_every_kind_of_column(clean):
    expected = ["identifier", "text", "category", "number", "number", "date", "boolean"]
    assert kinds(fit_encoder(clean)) == dict(zip(NAMES, expected, strict=False))
    assert clean.notes == ()


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_file_trains_and_predicts_like_the_clean_one(saving, clean, tmp_path):
    path = saved(tmp_path, SAVINGS[saving]())
    np.testing.assert_allclose(features(read_table(path)), features(clean), atol=1e-12)

    new = concatenate(list(read_batches(path, like=clean.layout("outcome"), batch_rows=7)))
    X, warnings = fit_encoder(clean).transform(new)
    np.testing.assert_allclose(X, features(clean), atol=1e-12)
    assert all("the unit kg" in warning for warning in warnings)
    assert new.column("outcome").to_list() == clean.column("outcome").to_list()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\nP007", "\n,,,,,,,\nP007"),
        f"{HEADER}\n-,-,-,-,-,-,-,-\n{BODY}",
        CLEAN + "Total,,,1500,45000.5,,,\n",
    ],
    ids=["blank", "dashes", "totals"],
)
def test_a_row_of_no_data_is_not_trained_on_but_keeps_its_place_in_new_data(text, clean, tmp_path):
    path = saved(tmp_path, text)
    np.testing.assert_allclose(features(read_table(path)), features(clean), atol=1e-12)
    assert len(read_table(path, like=clean.layout("outcome"))) == len(clean) + 1


@pytest.mark.parametrize(
    "make",
    [
        frame,
        lambda: frame().lazy(),
        lambda: frame().to_dict(as_series=False),
        lambda: frame().to_dicts(),
        lambda: pd.DataFrame(ROWS, columns=NAMES),
        lambda: pd.DataFrame(ROWS, columns=NAMES).convert_dtypes().astype({"site": "category"}),
        lambda: pd.read_csv(io.StringIO(CLEAN), parse_dates=["joined"], na_filter=False),
        lambda: np.array(ROWS, dtype=object),
    ],
)
def test_data_in_memory_gives_the_features_of_the_file(make, clean):
    np.testing.assert_allclose(features(read_table(make())), features(clean), atol=1e-12)
