import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from riskbound._runtime.errors import InputError
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.read import streams
from riskbound._tables.read.libsvm import read_libsvm
from riskbound._tables.read.reader import read_table
from tests.tables.samples import features, read, saved


@pytest.mark.parametrize("block_bytes", [400, 2**20])
def test_a_file_written_by_scikit_learn_is_read_back(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    X = sparse.random_array((40, 12), density=0.2, rng=0, format="csr")
    y = np.random.default_rng(0).normal(size=40)
    path = str(tmp_path / "data")
    dump_svmlight_file(X, y, path, zero_based=False, comment="made here", query_id=range(40))
    data = read_libsvm(path)
    np.testing.assert_allclose(data.features.toarray()[:, 1:], X.toarray(), rtol=1e-14)
    np.testing.assert_allclose(data.labels, y, rtol=1e-14)
    np.testing.assert_array_equal(read_table(path).column("label"), data.labels)


def test_spacing_comments_and_empty_rows(tmp_path):
    data = read_libsvm(saved(tmp_path, "\n+1\t0:7  2:.5 # note\r\n\n-1 \n  2 1:-1e-2"))
    assert data.labels.tolist() == [1, -1, 2]
    assert data.lines.tolist() == [2, 4, 5]
    assert data.features.toarray().tolist() == [[7, 0, 0.5], [0, 0, 0], [0, -0.01, 0]]


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("1 1:2 3", "'3' is not of the form"),
        ("1 1: 2:3", "'1:' is not of the form"),
        ("1 :2", "':2' is not of the form"),
        ("1 1:2:3", "'1:2:3' is not of the form"),
        ("1 1::2", "'1::2' is not of the form"),
        ("1 1:x", "'1:x' is not made of finite numbers"),
        ("1 1:2x", "'1:2x' is not made of finite numbers"),
        ("1 1:nan", "'1:nan' is not made of finite numbers"),
        ("1 1:1,5", "'1:1,5' is not made of finite numbers"),
        ("1,2 1:1", "'1,2' is not made of finite numbers"),
        ("1 -1:2", "'-1:2' has a bad index"),
        ("1 1.5:2", "'1.5:2' has a bad index"),
        ("1 99999999999999999999:1", "above the limit"),
        ("1 2:1 1:1", "'1:1' is out of order"),
        ("1 2:1 2:3", "'2:3' is out of order"),
    ],
)
def test_a_malformed_line_is_refused_with_its_number(tmp_path, line, fault):
    with pytest.raises(InputError, match=f"data.csv, line 3: .*{fault}"):
        read(tmp_path, f"1 1:1\n\n{line}\n0 2:1\n")


def test_a_faulty_file_is_not_taken_for_space_separated_words(tmp_path):
    with pytest.raises(InputError, match="line 1: 'good'"):
        read(tmp_path, "good 1:1 2:3\nbad 1:2 2:1\n")


def test_labels_are_needed_only_for_learning(tmp_path):
    table = read(tmp_path, "1:2 3:4\n2:1\n")
    assert (len(table), table.names) == (2, [])
    with pytest.raises(InputError, match="no labels"):
        _ = table.default_target
    with pytest.raises(InputError, match="line 1 does not start with a label"):
        read_libsvm(tmp_path / "data.csv")


@pytest.mark.parametrize("index", [2**31 - 1, 2**52])
def test_a_huge_index_costs_only_its_non_zeros(tmp_path, index):
    table = read(tmp_path, f"1 1:1 {index}:1\n-1 2:1\n1 {index}:1\n")
    encoder = Encoder.fit(table.take([0, 1]), [])
    assert encoder.feature_names == ["feature 1", "feature 2", f"feature {index}"]
    assert features(table, encoder).tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 1]]
