"""Running the experiments and writing report.html, the pictures and results.csv."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riskbound._estimators.parameters import check_integer
from riskbound._report.page import inline_image, render
from riskbound._runtime.errors import InputError
from riskbound._runtime.files import (
    HTML_PAGE,
    PICTURES,
    FileKind,
    PathLike,
    atomic_write,
    check_kind,
    check_writable,
    starts_with,
)
from riskbound._runtime.progress import announce
from riskbound._studies.claims import Claim, check_claims
from riskbound._studies.curves import Curve
from riskbound._studies.experiments import Results, load_datasets, run_experiments
from riskbound._studies.figures import Picture, draw, labels

REPORT, TABLE = "report.html", "results.csv"

_KINDS = {
    REPORT: HTML_PAGE,
    TABLE: FileKind("a table of these experiments", starts_with(rb"experiment,model,split,")),
}
_FIGURES = (
    "rows",
    "round",
    "penalty",
    "train_error",
    "test_error",
    "baseline_error",
    "squared_norm",
    "train_surrogate",
)


def reproduce(data_dir: PathLike | None, out: Path, splits: int) -> list[Claim]:
    """Write into the folder `out`. No file is touched until every one is ready."""
    check_integer("--splits", splits, at_least=2)
    if out.exists() and not out.is_dir():
        raise InputError(f"Cannot write into {out}: it is a file. Give --out a folder.")
    datasets = load_datasets(data_dir)
    out.mkdir(parents=True, exist_ok=True)
    _check(out, [REPORT, TABLE])
    results = run_experiments(datasets, splits)
    announce("Drawing", 0.95)
    claims, pictures = check_claims(results.curves), draw(results.curves)
    files = {f"{each.name}.png": each.png for section in pictures.values() for each in section}
    files[TABLE] = _csv(results).encode()
    files[REPORT] = _page(results, claims, pictures).encode()
    _check(out, files)
    for name, content in files.items():
        with atomic_write(out / name) as scratch:
            scratch.write_bytes(content)
    return [claim for section in claims.values() for claim in section]


def _check(out: Path, names: Iterable[str]) -> None:
    for name in names:
        check_writable(out / name)
        check_kind(out / name, _KINDS.get(name, PICTURES["png"]))


def _csv(results: Results) -> str:
    """A line for each fit or boosting round; a figure that does not apply is left empty."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["experiment", "model", "split", *_FIGURES])
    for experiment, models in results.curves.items():
        for model, curve in models.items():
            for at in np.ndindex(curve["rows"].shape):
                figures = [f"{curve[name][at]:.6g}" if name in curve else "" for name in _FIGURES]
                writer.writerow([experiment, model, at[0], *figures])
    return text.getvalue()


@dataclass(frozen=True)
class _Line:
    """One model's means at one sample size."""

    rows: int
    model: str
    train: float
    test: float
    standard_error: float
    squared_norm: float


def _lines(curves: dict[str, Curve], classify: bool) -> list[_Line]:
    """The smallest sample and the largest. Classifiers show accuracy, as in the paper."""
    lines, names = [], labels(curves, classify)
    for step in (0, -1):
        for model, curve in curves.items():
            name, at = names[model], {figure: values[:, step] for figure, values in curve.items()}
            errors = [at["train_error"], at["test_error"]]
            train, test = 1 - np.array(errors) if classify else errors
            noise = test.std(ddof=1) / len(test) ** 0.5
            norm = at["squared_norm"].mean()
            lines.append(_Line(at["rows"][0], name, train.mean(), test.mean(), noise, norm))
    return lines


def _page(
    results: Results, claims: dict[str, list[Claim]], pictures: dict[str, list[Picture]]
) -> str:
    return render(
        "reproduction.html",
        package="riskbound._studies",
        splits=results.splits,
        datasets=results.datasets,
        claims=claims,
        pictures=pictures,
        inline_image=inline_image,
        lines={
            name: _lines(results.curves[name], classify=name == "arrhythmia")
            for name in ("arrhythmia", "communities", "coil2000")
        },
    )
