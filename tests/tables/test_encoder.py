import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from riskbound._runtime.errors import InputError
from riskbound._runtime.serialise import from_record
from riskbound._tables.encode.base import CellWarnings
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.read.reader import read_table
from tests.tables.samples import (
    NAMES,
    REGISTRIES,
    as_csv,
    clinic,
    features,
    fit_encoder,
    kinds,
    read,
    reloaded,
    state_of,
)

RNG = np.random.default_rng(0)
MEASURED = [f"{value:.3f}" for value in RNG.normal(size=40)]


def fitted(columns, **options):
    table = read_table(columns)
    return Encoder.fit(table, table.names, **options)


def encode(encoder, **columns):
    return encoder.transform(read_table(columns))


@pytest.fixture
def table(tmp_path):
    rows = clinic(60)
    rows[3][2] = rows[4][3] = rows[5][5] = ""
    return read(tmp_path, as_csv([NAMES, *rows]))


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", MEASURED, "number"),
        ("x", [*MEASURED[:20], *["NA", "?", "-", "#DIV/0!"] * 5], "number"),
        ("x", [*MEASURED[:39], "about 3"], "number"),
        ("x", [*MEASURED[:20], *["<LOD"] * 20], "number"),
        ("x", ["0", "1", "2", "3+"] * 10, "category"),
        ("x", ["01234", "90210"] * 20, "category"),
        ("x", ["Yes", "no", "TRUE", "0"] * 10, "boolean"),
        ("x", ["t", "f", "n", "y"] * 10, "category"),
        ("x", ["North of the river", "South of the river"] * 20, "category"),
        ("x", [f"ab-{i}-cd-ef" for i in range(40)], "identifier"),
        ("PassengerId", range(100, 140), "identifier"),
        ("Unnamed: 0", range(40), "identifier"),
        ("column_1", range(1, 41), "identifier"),
        ("year", range(1980, 2020), "number"),
        ("price index", range(100, 4100, 100), "number"),
        ("humid", range(40), "number"),
        ("x", [5] * 40, "constant"),
        ("x", ["red", "Red ", "red", "RED"] * 10, "constant"),
        ("x", ["?", None] * 20, "empty"),
        ("x", [np.nan] * 40, "empty"),
    ],
)
def test_columns_are_typed(name, cells, kind):
    assert kinds(fitted({name: list(cells), "other": MEASURED}))[name] == kind


def test_columns_left_out_are_said_and_not_needed_later():
    encoder = fitted({"id": [f"P{i}" for i in range(40)], "x": MEASURED})
    assert encoder.notes == ["Left out the identifier column 'id'."]
    assert encode(encoder, x=[1.0]).X.shape == (1, 1)
    with pytest.raises(InputError, match=r"no column to learn from.*'x' \(constant\)"):
        fitted({"x": [1, 1]})


def test_an_identifier_that_is_often_missing_keeps_its_flag():
    encoder = fitted({"cabin": [f"C{i}" for i in range(20)] + [None] * 20})
    X, warnings = encode(encoder, cabin=["Z9", None])
    assert (encoder.feature_names, X.tolist()) == (["cabin is missing"], [[0], [1]])
    assert not warnings


def test_numbers_are_filled_flagged_and_standardised():
    encoder = fitted({"x": [1, 2, 9, None], "flag": [0, 1, 1, 0]})
    filled = np.array([1, 2, 9, 2])
    X, warnings = encode(encoder, flag=["1", "no", "0", "TRUE"], x=["9", "NA", "oops", "inf"])
    assert encoder.feature_names == ["x", "flag", "x is missing"]
    np.testing.assert_allclose(X[:, 0], (np.array([9, 2, 2, 2]) - filled.mean()) / filled.std())
    assert X[:, 1:].tolist() == [[1, 0], [0, 1], [0, 1], [1, 1]]
    assert list(warnings) == [
        "Column 'x': 2 rows have no finite number, treated as missing "
        "(first: 'oops' in the data, row 3)."
    ]


def test_a_rare_value_is_not_blown_up():
    values = np.zeros(1000)
    values[0] = 5
    assert encode(fitted({"x": values}), x=values).X.max() < 3.2


def test_pixels_share_one_scale():
    lit = RNG.random((200, 64)) < np.linspace(0.02, 0.5, 64)
    pixels = lit * RNG.choice([100, 255], size=(200, 64))
    assert np.ptp(fitted(pixels).parts[0].scale) == 0
    assert np.ptp(fitted(RNG.normal(size=(200, 64))).parts[0].scale) > 0


def test_na_is_a_site_among_codes_and_missing_among_words():
    encoder = fitted({"site": ["NA", "EU", "APAC", None], "pet": ["NA", "cat", "dog", "?"]})
    sites = ["site=APAC", "site=EU", "site=NA", "site is missing"]
    assert encoder.feature_names == [*sites, "pet=dog", "pet is missing"]
    X = encode(encoder, site=["NA", "n/a"], pet=["NA", "Dog"]).X
    assert X.tolist() == [[0, 0, 1, 0, 0, 1], [0, 0, 0, 1, 1, 0]]


@pytest.mark.parametrize("cells", [["101.0", "0103"], [101.0, 103.0], [101, 103]])
def test_a_numeric_code_is_one_category_however_it_is_written(cells):
    encoder = fitted({"ward": [101, 102, 103]}, categorical=["ward"])
    X, warnings = encode(encoder, ward=cells)
    assert X.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert not warnings


def test_a_declared_category_is_never_taken_for_an_identifier():
    assert fitted({"ward": range(40)}, categorical=["ward"]).width == 40


def test_genotypes_keep_their_case():
    assert fitted({"gene": ["AA", "Aa", "aa"]}).width == 3


def test_rare_and_unseen_categories_share_a_feature_and_are_counted():
    encoder = fitted({"town": ["big"] * 20 + ["vast"] * 5 + [f"small{i}" for i in range(15)]})
    assert encoder.feature_names == ["town=big", "town=vast", "town is rare"]
    X, warnings = encode(encoder, town=["small3", "new", "BIG", "newer"])
    assert X.argmax(axis=1).tolist() == [2, 2, 0, 2]
    (message,) = CellWarnings() + warnings + encode(encoder, town=["newest"]).warnings
    assert "4 rows have a category not seen in training" in message
    assert "'small3'" in message


def test_text_agrees_with_scikit_learns_tf_idf():
    notes = [row[1] for row in clinic(60)]
    expected = TfidfVectorizer(min_df=3, sublinear_tf=True).fit_transform(notes).toarray()
    encoder = fitted({"note": notes})
    np.testing.assert_allclose(encode(encoder, note=notes).X, expected)
    assert not encode(encoder, note=["entirely new", None]).X.any()


def test_dates_keep_their_order_and_survive_a_spreadsheet():
    encoder = fitted({"day": ["25/12/2020", "03/04/2023", "05/06/2021"]})
    X, warnings = encode(encoder, day=["01/02/2024", "2024-02-01", "45323", "soon"])
    np.testing.assert_array_equal(X[:3], X[[1, 1, 1]])
    assert "'soon'" in next(iter(warnings))


def test_a_week_has_seven_sines_and_four_cosines():
    days = np.arange("2000-01-01", "2020-01-01", dtype="datetime64[D]")
    X = encode(fitted({"day": days}), day=days).X
    assert [len(np.unique(wave)) for wave in X.T[3:]] == [7, 4]


def test_wide_and_mostly_zero_features_are_sparse():
    codes = [f"c{i}" for i in range(400)] * 5
    columns = {"code": codes, "x": RNG.normal(size=2000)}
    encoder = fitted(columns)
    X = encode(encoder, **columns).X
    assert (X.format, X.nnz, X.has_canonical_format) == ("csr", 4000, True)
    dense = Encoder(encoder.columns, False, encoder.parts)
    np.testing.assert_array_equal(X.toarray(), encode(dense, **columns).X)


def test_sparse_blocks_stay_sparse():
    block = sparse.random_array((300, 2000), density=0.01, rng=0, format="csr")
    used = np.unique(block.indices)
    unit = fitted(block).transform(read_table(block)).X
    assert (unit != block[:, used]).nnz == 0
    large = fitted(block * 50).transform(read_table(block * 50)).X
    np.testing.assert_allclose(large.max(axis=0).toarray(), 1)
    counts = (block * 5).ceil()
    weighted = fitted(counts).transform(read_table(counts)).X
    np.testing.assert_allclose(weighted.power(2).sum(axis=1), 1)


def test_features_unseen_in_training_are_counted(tmp_path):
    encoder = Encoder.fit(read(tmp_path, "1 1:1\n0 2:1\n"), [])
    X, warnings = encoder.transform(read(tmp_path, "1 1:1 7:1 9:1\n0 2:1 8:0\n"))
    assert X.tolist() == [[1, 0], [0, 1]]
    assert next(iter(warnings)).startswith("1 row has features not seen in training")


def test_each_row_is_encoded_alike_alone_and_in_company(table):
    encoder = fit_encoder(table)
    X = encoder.transform(table).X
    assert (X.dtype, X.flags.c_contiguous) == (np.float64, True)
    assert len(encoder.feature_names) == len(encoder.feature_columns) == X.shape[1]
    for row in range(8):
        np.testing.assert_array_equal(features(table.take([row]), encoder), X[[row]])
    assert features(table.take([]), encoder).shape == (0, X.shape[1])


def test_encoding_held_out_rows_teaches_the_encoder_nothing(table, tmp_path):
    def state():
        fields, arrays = state_of(encoder)
        return json.dumps(fields), {name: array.tobytes() for name, array in arrays.items()}

    rows = clinic(6, seed=1)
    for row in rows[:3]:
        row[1:6] = ["novel words here", "MARS", 10**9, "", "1850-01-01"]
    held_out, encoder = read(tmp_path, as_csv([NAMES, *rows])), fit_encoder(table)
    before, trained = state(), features(table, encoder)
    X = features(held_out, encoder)
    assert state() == before
    np.testing.assert_array_equal(features(table, encoder), trained)
    for row in range(len(rows)):
        np.testing.assert_array_equal(features(held_out.take([row]), encoder), X[[row]])


def test_coefficients_in_the_users_units_give_the_same_scores():
    raw = RNG.normal([50, -3], [10, 0.1], size=(30, 2))
    encoder = fitted(raw)
    coef, intercept = np.array([[2.0, -1.0]]), np.array([0.5])
    expected = features(read_table(raw), encoder) @ coef.T + intercept
    np.testing.assert_allclose(encoder.in_user_units(coef, intercept).scores(raw), expected)


def test_the_state_is_plain_and_restores_the_encoder(table):
    encoder = fit_encoder(table)
    restored = reloaded(encoder)
    np.testing.assert_array_equal(features(table, restored), features(table, encoder))
    assert restored.describe() == encoder.describe()
    assert [entry["missing"] for entry in encoder.describe()] == [0, 0, 1, 1, 0, 1, 0]


def test_a_state_of_the_first_format_still_encodes_alike():
    categories = {"column": "c", "levels": ["a", "b"], "spellings": ["A", "b"], "slots": [0, 1]}
    categories |= {"other_slot": 1, "missing_slot": 2, "missing": 1}
    date = {"column": "d", "fill": 0.0, "centre": 1.0, "scale": 2.0, "missing": 0}
    parts = [
        {"type": "numbers", "columns": ["x"]},
        {"type": "categories", "keep_case": False, "boolean": False} | categories,
        {"type": "dates", "cycles": ["day of the week"], "day_first": True} | date,
        {"type": "words", "column": "t", "words": ["cat", "dog"], "missing": 0},
        {"type": "left out", "column": "id", "kind": "identifier", "missing": 0},
        {"type": "sparse", "counts": False},
    ]
    arrays = {"0.fill": [3.0], "0.centre": [1.0], "0.scale": [4.0], "0.missing": [1]}
    arrays |= {"3.weights": [3.0, 4.0], "5.indices": [1], "5.centre": [0.0], "5.scale": [2.0]}
    for name in arrays:
        position, field = name.split(".")
        parts[int(position)][field] = {"array": name}
    record = {"columns": list("xcdt"), "sparse": False, "parts": parts}
    encoder = from_record(Encoder, record, {k: np.array(v) for k, v in arrays.items()}, REGISTRIES)
    table = read_table(sparse.csr_array([[0, 6]]))
    for name, cell in {"x": None, "c": "a", "d": "08/01/1970", "t": "Dog, cat!"}.items():
        table = table.with_column(name, [cell])
    assert features(table, encoder).tolist() == [[0.5, 1, 1, 0, 0, 3, 0, 1, 0.6, 0.8, 3]]


@pytest.mark.parametrize("one_offs", [3, 60])
def test_no_string_that_one_row_had_is_saved(one_offs):
    mail = [f"secret{i}@example.org" for i in range(one_offs)] + ["none given", "refused"] * 20
    mail[-1] = "REFUSED"
    notes = [f"the note of secret{i}" for i in range(len(mail))]
    encoder = fitted({"mail": mail, "note": notes})
    assert kinds(encoder) == {"mail": "category", "note": "text"}
    saved = json.dumps([state_of(encoder)[0], encoder.describe(), encoder.notes])
    assert "secret" not in saved
    assert "REFUSED" not in saved


@pytest.mark.parametrize("form", ["2024-01-{:02}", "Q1 20{:02}", "Jan-{:02}"])
def test_dates_that_never_repeat_are_a_feature(form):
    assert kinds(fitted({"when": [form.format(i) for i in range(1, 25)]})) == {"when": "date"}


@pytest.mark.parametrize("last", [2.5, -3, 2**62, 2**70, 1e300, np.inf, True, "7", None])
@pytest.mark.parametrize("name", ["x", "", "^x$", " two  words "])
def test_one_plain_row_is_read_and_encoded_as_it_is_among_many(name, last):
    records = [{"site": "ab"[i % 2], "ok": i % 3 == 0, name: i / 4} for i in range(60)]
    encoder, record = fitted(pd.DataFrame(records)), {"site": "b", "ok": True, name: last}
    for form in (list, pd.DataFrame):
        one, many = read_table(form([record])), read_table(form([record] * 40))
        assert one.frame.schema == many.frame.schema
        X, warnings = encoder.transform(one)
        np.testing.assert_array_equal(X, encoder.transform(many).X[:1])
        assert warnings.counts.keys() == encoder.transform(many)[1].counts.keys()


@pytest.mark.parametrize("rows", [1, 5])
def test_a_few_rows_of_a_frame_are_encoded_as_they_are_among_many(rows):
    frame = pd.DataFrame(clinic(60), columns=NAMES).assign(
        big=np.arange(60) + 2**60, half=np.float32(0.1), ward=pd.Categorical([1, 2, 3] * 20)
    )
    encoder = fitted(frame, categorical=["big"])
    frame.loc[1, ["site", "income"]], frame.loc[2, "site"] = None, " eu"
    X = encoder.transform(read_table(frame)).X
    for start in range(4):
        few = frame.iloc[start : start + rows]
        for data in (few, few.to_dict("records")):
            np.testing.assert_array_equal(features(read_table(data), encoder), X[start:][:rows])
