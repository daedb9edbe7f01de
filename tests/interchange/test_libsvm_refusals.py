import gzip
from pathlib import Path

import pytest

MODEL = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 3
total_sv 3
rho 0 0.1 -0.1
label 5 -1 2
nr_sv 1 1 1
SV
1 1 1:1
-1 1 2:1
-1 -1 1:-1 2:-1
"""
DATA = "5 1:1\n-1 2:1\n2 1:-1 2:-1\n"


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder):
    for name, text in {"model": MODEL, "data": DATA, "out": "5\n"}.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    "saved",
    [
        MODEL.encode(),
        MODEL.replace("\n", "\r\n").encode("utf-8-sig"),
        MODEL.encode("utf-16"),
        MODEL.replace(" ", "\t").replace("\n", " \n\n").strip().encode(),
        (
            "# A note.\n" + MODEL.replace("gamma 0.5\n", "").replace("SV\n", "gamma .5\nSV\n")
        ).encode(),
        gzip.compress(MODEL.encode(), mtime=0),
    ],
)
def test_a_model_is_read_however_it_was_saved(ours, saved):
    Path("model").write_bytes(saved)
    assert ours("predict data model out") == "Accuracy = 100% (3/3) (classification)\n"
    assert Path("out").read_text() == "5\n-1\n2\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "d_svc", "line 1: svm_type is 'd_svc'"),
        ("c_svc", "nu_svr", "line 4: nr_class must be 2"),
        ("svm_type c_svc", "solver_type L2R_LR", "line 1: 'solver_type' is not a keyword"),
        ("rbf", "precomputed", "line 10: a precomputed kernel's vector"),
        ("gamma 0.5\n", "", "line 8: the support vectors begin, but gamma"),
        ("0.5", "0,5", "line 3: '0,5' is not a finite number"),
        ("0.5", "nan", "line 3: 'nan' is not a finite number"),
        ("0.5", "-1", "line 3: gamma is negative"),
        ("SV\n", "gamma 1\nSV\n", "line 9: gamma is given twice"),
        ("nr_class 3", "nr_class 2000000000", "line 6: rho needs 1,999,999,999,000,000,000"),
        ("nr_class 3", "nr_class 2.5", "line 4: '2.5' in nr_class is not a whole number"),
        ("5 -1 2", "5 -1 5", "line 7: a label is given twice"),
        ("nr_sv 1 1 1", "nr_sv 1 1 2", "line 8: nr_sv adds up to 4"),
        ("nr_sv 1 1 1", "nr_sv 3 1 -1", "line 8: '-1' in nr_sv"),
        ("-1 -1 1:-1 2:-1\n", "", "line 5: total_sv is 3, but the file has 2"),
        (MODEL[MODEL.index("SV\n") :], "", "line 8: the model file ends here"),
        ("-1 1 2:1", "-1 2:1", "line 11: a support vector, before its pairs, needs 2 numbers"),
        ("-1 1 2:1", "\n\n-1 1 1 2:1", "line 13: '1' is not of the form index:value"),
        ("1:-1 2:-1", "2:-1 1:-1", "line 12: '1:-1' is out of order"),
        (MODEL, "", "model is empty"),
    ],
)
def test_a_malformed_model_is_refused_with_its_line(ours, old, new, message):
    Path("model").write_text(MODEL.replace(old, new))
    assert message in ours.refusal("predict data model out")
    assert Path("out").read_text() == "5\n"


@pytest.mark.parametrize(
    "command", ["train data model", "predict data model out", "scale -s new data"]
)
def test_a_malformed_data_line_is_refused_with_its_number(ours, command):
    Path("data").write_text(DATA + "5 1:x\n")
    assert "data, line 4" in ours.refusal(command)
    assert {path.read_text() for path in Path().iterdir()} == {MODEL, DATA + "5 1:x\n", "5\n"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train -c 0 data model", "-c must be above 0"),
        ("train -c inf data model", "-c must be finite"),
        ("train -g -1 data model", "-g must be 0 or more"),
        ("train -s 1 -n 1.5 data model", "-n must be above 0 and at most 1"),
        ("train -w5 0 data model", "-w5 must be above 0"),
        ("train -wx 2 data model", "'-wx 2' is not a class and its weight"),
        ("train -t 4 data model", "line 1: with a precomputed kernel the first pair"),
        ("train data data", "already reads or writes"),
        ("train absent model", "absent: the file does not exist"),
        ("predict -b 1 data model out", "Train it with -b 1"),
        ("predict data out new", "'5' is not a keyword"),
        ("scale -l 1 -u 1 data", "-l and -u must give"),
        ("scale -y 1 0 data", "-y must give"),
        ("scale -s out -r out data", "cannot be used together"),
    ],
)
def test_bad_arguments_are_refused_by_name(ours, command, message):
    assert message in ours.refusal(command)
    assert [Path(name).read_text() for name in ("model", "data", "out")] == [MODEL, DATA, "5\n"]


def test_a_fractional_class_is_refused_rather_than_truncated(ours):
    Path("data").write_text(DATA + "2.5 1:1\n")
    assert "line 4: the label 2.5 is not a class" in ours.refusal("train data model")


def test_a_short_row_of_a_precomputed_kernel_is_refused(ours):
    Path("data").write_text("1 0:1 1:2 2:0\n-1 0:2 2:2\n")
    assert "line 2: a precomputed kernel needs a value" in ours.refusal("train -t 4 data model")


@pytest.mark.parametrize(
    ("used", "unused"),
    [
        ("-s 0", "-n 0 -p -1 -d -1"),
        ("-s 1 -t 0", "-c 0 -g -1"),
        ("-s 2", "-c -1"),
        ("-s 3", "-n 7"),
        ("-s 4", "-p -1"),
    ],
)
def test_a_flag_that_the_model_does_not_use_may_have_any_value(ours, used, unused):
    assert ours("train", used, unused, "data a") == ours("train", used, "data b")
    assert Path("a").read_text() == Path("b").read_text()
