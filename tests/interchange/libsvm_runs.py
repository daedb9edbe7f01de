"""Running our LIBSVM commands and the real programs on small generated files."""

import shutil
import subprocess

import numpy as np
import pytest

from riskbound._cli import main


def theirs(program, *arguments):
    """The standard output of svm-train, svm-predict or svm-scale."""
    if shutil.which(f"svm-{program}") is None:
        pytest.skip("needs LIBSVM's programs: install libsvm-tools")
    command = [f"svm-{program}", *_words(arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class Ours:
    """`riskbound libsvm`. After a call, `warnings` holds its standard error."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        main(["libsvm", *_words(arguments)])
        printed, self.warnings = self.capsys.readouterr()
        return printed

    def refusal(self, *arguments):
        with pytest.raises(SystemExit) as end:
            self(*arguments)
        assert end.value.code == 2
        return self.capsys.readouterr().err


def _words(arguments):
    return " ".join(map(str, arguments)).split()


def write_data(path, labels, X, first=1):
    """Zeros are left out, except from a precomputed kernel, which starts at index 0."""
    with open(path, "w") as file:
        for label, row in zip(labels, X.tolist(), strict=True):
            pairs = [f"{j}:{value}" for j, value in enumerate(row, first) if value or not first]
            print(label, *pairs, file=file)


def write_problem(labels=(7, -2, 3), precomputed=False):
    """Write `train` and `test`. The labels first appear in the given order; None is regression."""
    random = np.random.default_rng(0)
    X = random.normal(size=(180, 5)).round(3) * (random.random((180, 5)) < 0.8)
    if labels is None:
        y = (np.sin(X[:, 0]) + X[:, 1] / 2 + random.normal(0, 0.2, 180)).round(3)
    else:
        codes = np.arange(180) % len(labels)
        X[np.arange(180), codes] += 2
        y = np.array(labels)[codes]
    if precomputed:
        # The training file is a shuffled subset of the kernel's rows, as the format allows.
        gram = np.exp(-0.2 * ((X[:, None] - X[:130]) ** 2).sum(axis=2)).round(12)
        rows = np.r_[0:6, random.permutation(np.arange(6, 130))[:114], 120:180]
        X, y = np.column_stack([rows + 1, gram[rows]]), y[rows]
    write_data("train", y[:120], X[:120], first=0 if precomputed else 1)
    write_data("test", y[120:], X[120:], first=0 if precomputed else 1)
