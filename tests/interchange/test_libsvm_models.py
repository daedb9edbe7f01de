import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from riskbound._interchange.libsvm.model_file import read_model
from riskbound._tables.read.libsvm import read_libsvm
from tests.interchange.libsvm_runs import theirs, write_problem

KERNELS = ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.02 -r -0.5", "-t 4"]
# If nu times the rows is whole, LIBSVM's answer is one of many optima.
PROBLEMS = [
    ("-s 0 -c 2", (7, -2, 3, 0)),
    ("-s 0 -w0 3", (0, 1)),
    ("-s 0", (-1, 1)),
    ("-s 1 -n 0.41", (7, -2, 3)),
    ("-s 1 -n 0.41", (2, 1)),
    ("-s 2 -n 0.3", (1,)),
    ("-s 3 -c 2 -p 0.2", None),
    ("-s 4 -n 0.4", None),
]


def output(path):
    """The header line, if there is one, and the numbers."""
    lines = Path(path).read_text().splitlines()
    header = lines.pop(0) if lines[0].startswith("label") else None
    return header, np.loadtxt(lines, ndmin=2)


def assert_both_predict_alike(ours, model, flags=""):
    assert ours("predict", flags, "test", model, "a") == theirs(
        "predict", flags, "test", model, "b"
    )
    (our_header, our_numbers), (their_header, their_numbers) = output("a"), output("b")
    assert our_header == their_header
    # Probabilities are printed to six digits.
    np.testing.assert_allclose(
        our_numbers, their_numbers, atol=2e-6 if our_header else 1e-9, rtol=0
    )


def figures(summary):
    """The summary's named figures, except for the count of iterations."""
    return [
        (name, float(value)) for name, value in re.findall(r"(?<!#)\b(\w+) = ([-\d.]+)", summary)
    ]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("flags", "labels"), PROBLEMS)
def test_models_go_both_ways(ours, flags, labels, kernel):
    write_problem(labels, precomputed=kernel == "-t 4")
    flags += "" if "-s 2" in flags else " -b 1"
    theirs("train", flags, kernel, "train their_model")
    ours("train", flags, kernel, "train our_model")
    for model in ("their_model", "our_model"):
        assert_both_predict_alike(ours, model)
        if "-b 1" in flags:
            assert_both_predict_alike(ours, model, "-b 1")


# The sigmoid kernel is left out: its problem is not convex, so solvers may differ.
@pytest.mark.parametrize("kernel", [kernel for kernel in KERNELS if "-t 3" not in kernel])
@pytest.mark.parametrize(("flags", "labels"), PROBLEMS)
def test_training_finds_libsvms_model(ours, flags, labels, kernel):
    if "-s 2" in flags and kernel == "-t 0":
        kernel = "-t 1 -d 1 -r 1"  # These rows surround the origin, so a linear score is all zero.
    write_problem(labels, precomputed=kernel == "-t 4")
    expected = figures(theirs("train", "-e 1e-8", flags, kernel, "train their_model"))
    printed = figures(ours("train", "-e 1e-8", flags, kernel, "train our_model"))
    their_model, our_model = read_model("their_model"), read_model("our_model")
    np.testing.assert_array_equal(our_model.label, their_model.label)
    test = read_libsvm("test")
    np.testing.assert_allclose(our_model.scores(test, ""), their_model.scores(test, ""), atol=2e-3)
    assert [name for name, _ in printed] == [name for name, _ in expected]
    for (name, value), (_, reference) in zip(printed, expected, strict=True):
        if "SV" not in name or kernel in ("-t 2", "-t 4"):  # Otherwise the duals are not unique.
            assert value == pytest.approx(reference, rel=1e-3, abs=1e-3), name


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (7, -2, 3)])
def test_our_probabilities_are_close_to_libsvms(ours, labels):
    write_problem(labels)
    for train, name in ((ours, "a"), (theirs, "b")):
        train("train", "-b 1 train model")
        theirs("predict", "-b 1 test model", name)
    assert np.abs(output("a")[1] - output("b")[1])[:, 1:].mean() < 0.04


def test_the_laplace_scale_is_close_to_libsvms(ours):
    write_problem(None)
    ours("train", "-s 3 -b 1 train a")
    theirs("train", "-s 3 -b 1 train b")
    assert read_model("a").probA == pytest.approx(read_model("b").probA, rel=0.15)


def test_one_class_probabilities_agree_with_recent_libsvm(ours):
    recent = pytest.importorskip("libsvm.svmutil", reason="needs the bench extra")
    write_problem((1,))
    flags = "-s 2 -b 1 -n 0.3 -e 1e-8 -q"
    ours("train", flags, "train model")
    ours("predict -b 1 test model out")
    *_, expected = recent.svm_predict(
        *recent.svm_read_problem("test"), recent.svm_load_model("model"), "-b 1 -q"
    )
    assert output("out")[0] == "label normal outlier"
    np.testing.assert_allclose(output("out")[1][:, 1:], expected)
    marks = recent.svm_train(*recent.svm_read_problem("train"), flags).prob_density_marks[:10]
    # Rows on the boundary fall to either side by rounding, which moves the marks a little.
    assert read_model("model").prob_density_marks == pytest.approx(marks, abs=0.1 * np.ptp(marks))


def test_a_single_class_is_always_predicted(ours):
    write_problem((3,))
    assert ours("train -b 1 train model") == "Total nSV = 0\n"
    assert "only one class" in ours.warnings
    theirs("train", "train their_model")
    for model in ("model", "their_model"):
        assert_both_predict_alike(ours, model)


def test_a_tube_around_every_row_leaves_no_vectors(ours):
    write_problem(None)
    assert "nSV = 0" in ours("train -s 3 -p 100 train model")
    ours("predict", "test model a")
    theirs("predict", "test model b")
    assert Path("a").read_text() == Path("b").read_text()


def test_features_that_the_model_lacks_still_count_in_the_distance(ours):
    write_problem(None)
    ours("train -s 3 train model")
    Path("test").write_text("0.5 1:1 9:2\n0.1 1:1\n0.3\n")
    assert_both_predict_alike(ours, "model")


@pytest.mark.parametrize(
    ("flags", "labels"), [("-s 0", (7, -2, 3)), ("-s 3", None), ("-t 4", (0, 1))]
)
def test_leaving_one_out_gives_libsvms_figures(ours, flags, labels):
    write_problem(labels, precomputed=flags == "-t 4")
    Path("few").write_text("".join(Path("train").read_text().splitlines(keepends=True)[:15]))
    printed, expected = (run("train", flags, "-q -e 1e-7 -v 99 few") for run in (ours, theirs))
    assert re.sub(r"[\d.]+", "", printed) == re.sub(r"[\d.]+", "", expected)
    assert dict(figures(printed)) == pytest.approx(dict(figures(expected)), rel=1e-3)
    assert not Path("few.model").exists()


def test_the_model_is_named_after_the_data_and_q_prints_nothing(ours):
    write_problem()
    Path("folder").mkdir()
    Path("train").rename("folder/iris")
    assert ours("train -q -h 0 -m 50 folder/iris") == ""
    assert ours("predict -q test iris.model out") == ""
    assert len(Path("out").read_text().splitlines()) == 60


def test_weights_may_name_negative_classes_and_multiply(ours):
    write_problem()
    ours("train -w-2 0.01 -w-2 3 -w9 2 train model")
    assert "class 9" in ours.warnings
    model = read_model("model")
    assert np.abs(model.coef[:, model.nr_sv[0] : model.nr_sv[:2].sum()]).max() == pytest.approx(
        0.03
    )


def test_a_huge_index_costs_no_memory(ours):
    def run(index):
        Path("data").write_text(f"1 1:1 {index}:1\n-1 1:-1\n1 {index}:2\n-1 2:1\n")
        Path("scaled").write_text(ours("scale -s range data"))
        ours("scale -r range data"), ours("train -g 1 scaled model")
        return ours("predict scaled model out")

    expected = run(3)
    tracemalloc.start()
    printed = run(2_000_000_000), run(10**15)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert printed == (expected, expected)
    assert peak < 2**25
    assert f" {10**15}:1" in Path("model").read_text()


def test_the_practical_guides_figures(ours, data_dir):
    Path("train").write_text(ours("scale -s range", data_dir / "libsvm/svmguide1"))
    Path("test").write_text(ours("scale -r range", data_dir / "libsvm/svmguide1.t"))
    for flags, expected in (("", 3846), ("-c 2 -g 2", 3875)):
        ours("train", flags, "train model")
        right = re.search(r"\((\d+)/4000\)", ours("predict test model out"))[1]
        assert int(right) == pytest.approx(expected, abs=2)


def test_heart_scale(ours, data_dir):
    heart = data_dir / "libsvm/heart_scale"
    printed = dict(figures(ours("train", heart, "model")))
    assert printed["obj"] == pytest.approx(-100.877, abs=0.01)
    assert printed["rho"] == pytest.approx(0.4245, abs=2e-3)
    assert printed["nSV"] == pytest.approx(132, abs=1)
    assert "(234/270)" in ours("predict", heart, "model out")
