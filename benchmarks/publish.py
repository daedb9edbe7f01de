"""Rewriting the generated parts of docs/benchmarks.md, and its charts, from the saved results."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from benchmarks import sweep, tables
from benchmarks.results import Results, Row

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"

_SPEED_TABLES = {
    "kernel": "Kernel machines",
    "linear": "Linear models",
    "boosting": "Boosting and online learning",
}
_WON, _LOST = "#0072b2", "#e69f00"


def publish(results: Results, order: Sequence[str], page: Path = PAGE) -> None:
    """`order` lists the names of the rows; saved rows that it lacks are left out."""
    rows = [results.rows[name] for name in order if name in results.rows]
    fits = [row for row in rows if row.table in _SPEED_TABLES]
    sections = {
        "machine": _machine(results.machine),
        **{
            name: tables.speed([row for row in fits if row.table == name]) for name in _SPEED_TABLES
        },
        "job": tables.jobs([row for row in rows if row.table == "job"]),
        "sweep": tables.sweep([row for row in rows if row.table == "sweep"]),
        "memory": tables.memory(fits),
        "growth": tables.growth(fits),
        "accuracy": tables.accuracy(fits),
    }
    text = page.read_text(encoding="utf-8")
    for name, section in sections.items():
        before, _, after = re.split(rf"(?s)(<!-- {name} -->.*?<!-- end -->)", text)
        text = f"{before}<!-- {name} -->\n\n{section}\n\n<!-- end -->{after}"
    (images := page.parent / "images").mkdir(exist_ok=True)
    _chart([row for row in fits if row.ratio]).savefig(images / "benchmarks.png", dpi=110)
    _sweep_chart(results.rows).savefig(images / "sweep.png", dpi=110)
    page.write_text(text, encoding="utf-8")


def _machine(machine: dict[str, str]) -> str:
    hardware = [machine[name] for name in ("processor", "memory", "system")]
    versions = [f"{name} {value}" for name, value in machine.items() if value not in hardware]
    return f"Measured on {', '.join(hardware)}, with {', '.join(versions)}."


def _chart(rows: Sequence[Row]) -> Figure:
    """A bar for each row, from parity with the fastest peer to the measured ratio."""
    groups = {
        title: group
        for name, title in _SPEED_TABLES.items()
        if (group := [row for row in rows if row.table == name])
    }
    figure = Figure(figsize=(9, 1.2 + 0.25 * len(rows) + 0.35 * len(groups)), layout="constrained")
    heights = [len(group) for group in groups.values()]
    panels = figure.subplots(len(groups), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
    for ax, (title, group) in zip(panels, groups.items(), strict=True):
        colours = [_WON if row.ratio >= 1 else _LOST for row in group]
        places = range(len(group))
        ax.barh(places, [row.ratio - 1 for row in group], left=1, height=0.7, color=colours)
        for place, row in zip(places, group, strict=True):
            label = " failed" if row.verdict == "failed" else f" {tables.figure(row.ratio)}x"
            ax.text(1.03 * max(1, row.ratio), place, label, va="center", fontsize=9)
        ax.axvline(1, color="grey", linewidth=0.8)
        ax.set_yticks(places, [row.title for row in group], fontsize=9)
        ax.set(xscale="log", ylim=(len(group) - 0.5, -0.5))
        ax.set_title(title, loc="left", fontsize=10, fontweight="bold")
        ax.spines[["top", "right"]].set_visible(False)
    shown = [value for row in rows for value in (1, row.ratio)]
    ax.set(xlim=(min(shown) / 1.2, 1.6 * max(shown)), xlabel="The fastest peer's time over ours")
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.xaxis.set_minor_formatter("")
    return figure


def _sweep_chart(rows: dict[str, Row]) -> Figure:
    """A cell for each shape and model: the ratio, over the peer's time."""
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    ax = figure.subplots()
    ratios = np.full((len(sweep.SHAPES), len(sweep.MODELS)), np.nan)
    for i, shape in enumerate(sweep.SHAPES):
        for j, model in enumerate(sweep.MODELS):
            row = rows.get(f"sweep-{model}-{shape}")
            if row is None or (seconds := row.seconds_to_beat) is None:
                continue
            ratios[i, j] = ratio = seconds / row.ours.seconds
            above = "" if row.rival and row.peers[row.rival].counts else "> "
            label = f"{above}{tables.figure(ratio)}x" if row.ours.counts else "failed"
            ax.text(j, i - 0.12, label, ha="center", va="center", fontweight="bold")
            ax.text(j, i + 0.27, f"{tables.figure(seconds)} s", ha="center", va="center", size=7)
    ax.imshow(ratios.clip(1 / 8, 8), "RdBu", LogNorm(1 / 40, 40), aspect="auto")
    ax.set_xticks(range(len(sweep.MODELS)), sweep.MODELS.values())
    ax.set_yticks(range(len(sweep.SHAPES)), [shape.title for shape in sweep.SHAPES.values()])
    ax.xaxis.tick_top()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_xlabel("The fastest peer's time over ours, and that peer's time")
    return figure
