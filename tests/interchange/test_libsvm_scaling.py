from pathlib import Path

import numpy as np
import pytest

from tests.interchange.libsvm_runs import theirs, write_data

RANGES = "y\n0 1\n-5 5\nx\n-1 1\n1 0 4\n3 -2 2\n"


def write_awkward_columns(path, seed):
    """Sparse, constant, empty, binary, one-signed and huge columns."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(40, 8)) * (random.random((40, 8)) < 0.6)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = 7, 0, X[:, 3] > 0, 1 + random.random(40)
    X[:, 5], X[:, 6] = -np.abs(X[:, 5]), 1e12 * X[:, 6]
    write_data(path, random.normal(size=40).round(2), X)


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -2.5 -u 0", "-y -1 3", "-l 1 -u 2 -y 0 1"])
def test_output_and_ranges_are_libsvms_to_the_byte(ours, flags):
    write_awkward_columns("train", 0)
    write_awkward_columns("test", 1)
    assert ours("scale", flags, "-s a train") == theirs("scale", flags, "-s b train")
    assert Path("a").read_text() == Path("b").read_text()
    for again in ("", "-l 5 -u 6 -y 7 8"):
        assert ours("scale", again, "-r b test") == theirs("scale", again, "-r a test")


def test_saved_ranges_fill_absent_features_and_drop_unknown_ones(ours):
    Path("ranges").write_text(RANGES)
    Path("data").write_text("5 1:8 2:1\n0\n")
    assert ours("scale -r ranges data") == "1 1:3 \n0.5 1:-1 \n"
    assert "no range for the features 2" in ours.warnings


def test_filling_in_zeros_is_warned_of(ours):
    Path("data").write_text("1 1:1\n2 2:1\n")
    assert ours("scale data") == "1 1:1 2:-1 \n2 1:-1 2:1 \n"
    assert "use -l 0" in ours.warnings


def test_rows_without_features_keep_their_labels(ours):
    Path("data").write_text("1\n2\n")
    assert ours("scale -s ranges data") == ours("scale -r ranges data") == "1 \n2 \n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("y\n", "", "line 1: a range file has the line x here"),
        ("-5 5\n", "", "line 4: a range file has the line x here"),
        ("-1 1\n1 0 4\n3 -2 2\n", "", "line 4: the range file ends here"),
        ("-1 1\n", "", "line 5: this line needs 2 numbers, and has 3"),
        ("-1 1", "1 1", "line 5 must give a finite lower limit below"),
        ("1 0 4", "1 0", "line 6: a feature's range needs 3 numbers"),
        ("1 0 4", "1 0 4,5", "line 6: '4,5' is not a finite number"),
        ("1 0 4", "1.5 0 4", "line 6: '1.5' is not a feature's index"),
        ("1 0 4", "1 4 0", "line 6: the lower limit is above"),
        ("3 -2", "1 -2", "line 7: the feature 1 is given twice"),
        ("-5 5", "5 5", "line 1: the label cannot be scaled"),
        (RANGES, "", "ranges is empty"),
    ],
)
def test_a_malformed_range_file_is_refused_with_its_line(ours, old, new, message):
    Path("ranges").write_text(RANGES.replace(old, new))
    Path("data").write_text("1 1:1\n")
    assert message in ours.refusal("scale -r ranges data")


def test_index_zero_is_a_feature_whose_omitted_zeros_are_scaled_and_whose_range_is_saved(ours):
    Path("train").write_text("1 0:1\n2 0:4\n3\n")
    assert ours("scale -s ranges train") == "1 0:-0.5 \n2 0:1 \n3 0:-1 \n"
    assert "index 0" in ours.warnings
    Path("test").write_text("1 0:3\n2 0:8\n")
    assert ours("scale -r ranges test") == "1 0:0.5 \n2 0:3 \n"


def test_libsvms_ranges_lack_index_zero_which_is_not_lost_for_that(ours):
    Path("data").write_text("1 0:1 1:1\n2 0:4 1:2\n3 0:2 1:5\n")
    theirs("scale", "-s ranges data")
    assert ours("scale -r ranges data") == theirs("scale", "-r ranges data")
    assert "no range for index 0" in ours.warnings
