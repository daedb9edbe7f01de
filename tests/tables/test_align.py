import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from riskbound._runtime.errors import InputError
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.layout import Layout
from riskbound._tables.read.reader import read_table
from tests.tables.samples import features, read, reloaded

X = np.array([[3.0, 0, 5], [0, 2, 7], [4, 6, 0], [1, 0, 0]])
Y = [1, 0, 1, 0]
LIBSVM = "1 1:3 3:5\n0 2:2 3:7\n1 1:4 2:6\n0 1:1\n"


@pytest.mark.parametrize("text", ["a,1,2\n", "1,2\n", "1;2", "a,1,2,,\n", "x,y\n1,2\n"])
def test_columns_without_names_match_with_or_without_the_target(tmp_path, text):
    like = read(tmp_path, "a,5,6\nb,7,8\na,9,1\n").layout("column_1")
    table = read(tmp_path, text, like)
    assert table.frame["column_2", "column_3"].rows() == [("1", "2")]


def test_an_empty_last_cell_of_a_single_row_is_still_a_column(tmp_path):
    like = read(tmp_path, "5,6,a\n7,8,b\n").layout("column_3")
    assert read(tmp_path, "1,\n", like).frame.to_dicts()[0] == {"column_1": "1", "column_2": None}


def test_a_wrong_number_of_unnamed_columns_is_refused(tmp_path):
    like = read(tmp_path, "5,6,a\n7,8,b\n").layout("column_3")
    with pytest.raises(InputError, match="has 4 columns, but the model was trained on 2"):
        read(tmp_path, "1,2,3,4\n", like)


def test_the_training_file_settles_what_one_row_cannot(tmp_path):
    train = read(tmp_path, "Unit price;colour;y\n1,5;red;a\n-1;blue;b\n", missing=("-1",))
    like = reloaded(train.layout("y"))
    assert like == train.layout("y")
    table = read(tmp_path, "COLOUR;unit_price\n-1;1,234\n", like)
    assert table.column("Unit price")[0] == 1.234
    assert table.text("colour")[0] is None
    assert read(tmp_path, "Unit price,colour\n1.234,red\n", like).column("Unit price")[0] == 1.234


def test_a_lone_input_column_is_not_split(tmp_path):
    like = read(tmp_path, "x;y\n1,5;a\n2,5;b\n").layout("y")
    assert read(tmp_path, "x\n1,5\n2,25\n", like).column("x").to_list() == [1.5, 2.25]
    like = read(tmp_path, "review,y\ngood,1\nbad,0\n").layout("y")
    assert read(tmp_path, "review\nnot bad, really\n", like).text("review")[0] == "not bad, really"


def test_a_missing_column_is_named_with_its_near_match(tmp_path):
    train = read(tmp_path, "age,income,y\n1,2,a\n3,4,b\n")
    new = read(tmp_path, "age,incme\n1,2\n", train.layout("y"))
    with pytest.raises(InputError, match=r"no column 'income'. Did you mean 'incme'"):
        Encoder.fit(train, ["age", "income"]).transform(new)


def test_a_column_is_resolved_by_name_and_else_by_position(tmp_path):
    table = read(tmp_path, "x,1,Price\n1,2,3\n", header=True)
    assert [table.resolve(given) for given in ("1", 3, "price")] == ["1", "Price", "Price"]
    with pytest.raises(InputError, match=r"--drop: .*no column 'prize'. Did you mean 'Price'"):
        table.resolve("prize", "--drop")
    with pytest.raises(InputError, match="no column '4'"):
        table.resolve(4)


@pytest.mark.parametrize("trained", ["array", "matrix", "libsvm", "libsvm from 0", "frame"])
@pytest.mark.parametrize("given", ["array", "matrix", "libsvm", "csv"])
def test_dense_and_sparse_data_can_stand_for_each_other(tmp_path, trained, given):
    def source(kind, like=None):
        if kind in ("array", "matrix", "frame"):
            make = {"array": np.array, "matrix": sparse.coo_array, "frame": pd.DataFrame}[kind]
            return read_table(make(X), like=like)
        if kind == "libsvm from 0" or (kind == "libsvm" and trained == "libsvm from 0"):
            return read(tmp_path, "1 0:3 2:5\n0 1:2 2:7\n1 0:4 1:6\n0 0:1\n", like)
        return read(tmp_path, LIBSVM if kind == "libsvm" else "3,0,5\n0,2,7\n4,6,0\n1,0,0\n", like)

    train = source(trained).with_column("label", Y)
    encoder = Encoder.fit(train, train.names[:-1])
    np.testing.assert_allclose(features(train, encoder), (X - X.mean(0)) / X.std(0))
    new = source(given, train.layout("label"))
    np.testing.assert_array_equal(features(new, encoder), features(train, encoder))


def test_a_matrix_of_another_width_is_refused():
    like = read_table(sparse.csr_array(X)).with_column("y", Y).layout("y")
    with pytest.raises(InputError, match="has 2 features, but the model was trained on 3"):
        read_table(sparse.csr_array(X[:, :2]), like=like)


@pytest.mark.parametrize("change", [{"names": ("a", "a")}, {"decimal": ";"}])
def test_a_damaged_layout_is_refused(change):
    with pytest.raises(InputError, match="damaged"):
        Layout(**{"names": ("a", "b"), "target": "b", "header": True} | change)
