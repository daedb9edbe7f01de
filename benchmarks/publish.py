"""Rewriting the generated parts of docs/benchmarks.md, and its chart, from the saved results."""

import re
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from benchmarks import tables
from benchmarks.results import Results, Row

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"

_SPEED_TABLES = {
    "kernel": "Kernel machines",
    "linear": "Linear models",
    "boosting": "Boosting and online learning",
}
_MET, _SHORT = "#0072b2", "#e69f00"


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
        colours = [_MET if row.verdict == "met" else _SHORT for row in group]
        places = range(len(group))
        ax.barh(places, [row.ratio - 1 for row in group], left=1, height=0.7, color=colours)
        ax.plot([row.target for row in group], places, "k|", markersize=11)
        for place, row in zip(places, group, strict=True):
            label = " failed" if row.verdict == "failed" else f" {tables.figure(row.ratio)}x"
            ax.text(1.03 * max(1, row.ratio, row.target), place, label, va="center", fontsize=9)
        ax.axvline(1, color="grey", linewidth=0.8)
        ax.set_yticks(places, [row.title for row in group], fontsize=9)
        ax.set(xscale="log", ylim=(len(group) - 0.5, -0.5))
        ax.set_title(title, loc="left", fontsize=10, fontweight="bold")
        ax.spines[["top", "right"]].set_visible(False)
    shown = [value for row in rows for value in (1, row.ratio, row.target)]
    ax.set(xlim=(min(shown) / 1.2, 1.6 * max(shown)), xlabel="The fastest peer's time over ours")
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.xaxis.set_minor_formatter("")
    keys = [Patch(color=_MET), Patch(color=_SHORT), Line2D([], [], color="k", marker="|", ls="")]
    figure.legend(
        keys, ["met", "short", "target"], loc="outside lower right", ncols=3, frameon=False
    )
    return figure
