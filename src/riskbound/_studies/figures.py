"""The report's pictures, numbered as in the paper."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from riskbound import plots
from riskbound._studies.curves import RAW, TUNED, Curve, model_names
from riskbound._studies.experiments import (
    ADABOOST,
    FIXED,
    NUDGED,
    RIDGE_PENALTIES,
    line_with_outlier,
    two_discs,
)
from riskbound.plots._export import picture
from riskbound.plots._style import GREY, legend_above, new_axes

_LAMBDA = "\N{GREEK SMALL LETTER LAMDA}"
_SQUARE = (4.6, 4.4)
_DISC_ROWS = 24


@dataclass(frozen=True)
class Picture:
    """A drawing, and the name of its PNG file without the suffix."""

    name: str
    caption: str
    ax: Axes

    @cached_property
    def png(self) -> bytes:
        return picture(self.ax)


def draw(curves: dict[str, dict[str, Curve]]) -> dict[str, list[Picture]]:
    """The pictures, by the section of the report."""
    return {
        "losses": _losses(),
        "arrhythmia": _arrhythmia(curves["arrhythmia"]),
        "boosting": _boosting(curves["boosting"][ADABOOST]),
        "communities": _regression(curves["communities"], 1, "communities"),
        "coil2000": _regression(curves["coil2000"], 2, "coil2000"),
        "separators": _separators(),
    }


def _losses() -> list[Picture]:
    return [
        Picture(
            "figure-1-hinge-loss",
            "Figure 1. The hinge loss, which the SVM minimises, lies above the 0-1 loss.",
            plots.surrogate_loss("hinge", ax=new_axes()),
        ),
        Picture(
            "figure-3-exponential-loss",
            "Figure 3. So does the exponential loss, which AdaBoost minimises.",
            plots.surrogate_loss("exponential", ax=new_axes()),
        ),
        Picture(
            "figure-2-ridge-lines",
            "Figure 2. Ridge lines for three penalties, through made-up points with one outlier.",
            plots.ridge_lines(*line_with_outlier(), RIDGE_PENALTIES, ax=new_axes()),
        ),
    ]


def labels(curves: dict[str, Curve], classify: bool) -> dict[str, str]:
    """What the report calls each model."""
    raw, penalised = (model_names(classify)[model] for model in (RAW, TUNED))
    return {
        RAW: raw,
        NUDGED: f"{raw} + 0.0001 I",
        FIXED: f"{penalised} ({_LAMBDA} = {curves[FIXED]['penalty'][0, 0]:g})",
        TUNED: f"{penalised} (tuned {_LAMBDA})",
    }


def _errors(curves: dict[str, Curve], penalised: str, classify: bool) -> Axes:
    ax, names = new_axes(), labels(curves, classify)
    for model in (penalised, RAW):
        train, test = curves[model]["train_error"], curves[model]["test_error"]
        plots.learning_curve(
            curves[model]["rows"][0],
            1 - train if classify else train,
            1 - test if classify else test,
            label=names[model],
            metric="Accuracy" if classify else "Mean squared error",
            ax=ax,
        )
    legend_above(ax)
    return ax


def _both_protocols(
    curves: dict[str, Curve], name: str, title: str, classify: bool
) -> list[Picture]:
    """The fixed penalty beside the tuned one, on one scale."""
    fixed, tuned = (_errors(curves, model, classify) for model in (FIXED, TUNED))
    limits = [*fixed.get_ylim(), *tuned.get_ylim()]
    for ax in (fixed, tuned):
        ax.set_ylim(min(limits), max(limits))
    penalties = curves[TUNED]["penalty"][:, 0]
    return [
        Picture(name, f"{title}, with one {_LAMBDA} for every split.", fixed),
        Picture(
            f"{name}-tuned",
            f"The paper's protocol: {_LAMBDA} is tuned on each split's first "
            f"{curves[TUNED]['rows'][0, 0]} rows and then kept. It ranged from {penalties.min():g} "
            f"to {penalties.max():g}, with median {np.median(penalties):g}.",
            tuned,
        ),
    ]


def _arrhythmia(curves: dict[str, Curve]) -> list[Picture]:
    return _both_protocols(curves, "figure-4-arrhythmia", "Figure 4. Accuracy", classify=True)


def _boosting(curve: Curve) -> list[Picture]:
    drawings = []
    for suffix, rounds, caption in (
        ("", 8, "Figure 5. The paper's eight rounds."),
        ("-longer", None, "The same runs, carried on."),
    ):
        train, test = (curve[name][:, :rounds] for name in ("train_error", "test_error"))
        ax = plots.boosting_curve(train, test, ax=new_axes())
        ax.axvline(4, color=GREY, linestyle=":", label="the paper's minimum")
        legend_above(ax, columns=3)
        drawings.append(Picture(f"figure-5-adaboost{suffix}", caption, ax))
    return drawings


def _regression(curves: dict[str, Curve], table: int, name: str) -> list[Picture]:
    ax, names = new_axes(), labels(curves, classify=False)
    for model in (FIXED, RAW, TUNED, NUDGED):
        rows, norms = curves[model]["rows"][0], curves[model]["squared_norm"]
        plots.norm_curve(rows, norms, label=names[model], metric="Squared norm of w", ax=ax)
    legend_above(ax)
    return [
        *_both_protocols(curves, f"table-{table}a-{name}-error", f"Table {table}a. Error", False),
        Picture(f"table-{table}b-{name}-norm", f"Table {table}b. The size of the weights.", ax),
    ]


def _separators() -> list[Picture]:
    discs = two_discs(_DISC_ROWS, seed=0)
    return [
        Picture(
            "lecture-rival-separators",
            "Three lines with the same training error. The rivals pass close to both classes.",
            plots.rival_separators(discs.X, discs.y, ax=new_axes(*_SQUARE)),
        ),
        Picture(
            "lecture-shrinking-ball",
            "The same rows, seen among the weights. Shrink the ball until one w is left that fits: "
            "it has the widest margin, 1 / |w|.",
            plots.shrinking_ball(discs.X, discs.y, ax=new_axes(*_SQUARE)),
        ),
    ]
