"""The public data sets, read with no options."""

import pytest

from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.target import ClassNames
from riskbound._tables.read.reader import read_table
from tests.tables.samples import fit_encoder, kinds


@pytest.mark.parametrize(
    ("name", "rows", "columns", "header"),
    [
        ("paper/arrhythmia.data", 452, 280, False),
        ("paper/communities.data", 1994, 128, False),
        ("paper/ticdata2000.txt", 5822, 86, False),
        ("paper/tictgts2000.txt", 4000, 1, False),
        ("dense/sonar.all-data", 208, 61, False),
        ("dense/letter-recognition.data.gz", 20000, 17, False),
        ("dense/shuttle.trn.gz", 43500, 10, False),
        ("dense/abalone.data", 4177, 9, False),
        ("libsvm/a9a.gz", 32561, 1, False),
        ("libsvm/svmguide1", 3089, 1, False),
        ("tables/bank.csv", 4521, 17, True),
        ("tables/winequality-red.csv", 1599, 12, True),
        ("tables/ENB2012_data.xlsx", 768, 10, True),
        ("tables/credit-g.arff", 1000, 21, True),
    ],
)
def test_shapes_are_as_published(data_dir, name, rows, columns, header):
    table = read_table(data_dir / name)
    assert (len(table), len(table.names), table.header) == (rows, columns, header)


def test_adults_test_file_is_read_as_it_stands(data_dir):
    train = read_table(data_dir / "tables/adult.data.gz")
    test = read_table(data_dir / "tables/adult.test.gz", like=train.layout("column_15"))
    codes, notes = ClassNames.fit(train.column("column_15")).encode(test.column("column_15"))
    assert (len(test), codes.min(), codes.sum()) == (16281, 0, 3846)
    assert "Skipped line 1" in test.notes[0]
    assert "'>50K.' as '>50K'" in notes[0]
    assert not fit_encoder(train).transform(test).warnings


def test_telcos_cells_of_one_space_are_missing_numbers(data_dir):
    encoder = fit_encoder(read_table(data_dir / "tables/Telco-Customer-Churn.csv"))
    charges = encoder.describe()[-1]
    assert (charges["name"], charges["kind"], charges["missing"]) == ("TotalCharges", "number", 11)
    assert kinds(encoder)["customerID"] == "identifier"


def test_titanics_columns_are_typed(data_dir):
    names = ["PassengerId", "Name", "Sex", "Age"]
    encoder = Encoder.fit(read_table(data_dir / "tables/titanic.csv"), names)
    assert list(kinds(encoder).values()) == ["identifier", "text", "category", "number"]
