"""Rows as text: a summary for the terminal, and Markdown tables for the docs."""

from collections.abc import Iterable, Sequence

from benchmarks.peers import PACKAGES
from benchmarks.results import Row, Timing

_NOTICEABLE = 0.1


def figure(value: float | None) -> str:
    """Two significant digits, or three from 100 up."""
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _megabytes(count: int | None) -> str:
    return "" if count is None else f"{count / 2**20:,.{0 if count > 10 * 2**20 else 1}f}"


def _time(timing: Timing | None) -> str:
    if timing is None:
        return ""
    if timing.seconds is None:
        return f"> {figure(timing.cut_off)}" if timing.cut_off else timing.note.partition(":")[0]
    if timing.counts:
        return figure(timing.seconds)
    off = "" if timing.excess is None else f"{figure(100 * timing.excess)}% "
    return f"{figure(timing.seconds)} ({off}off)"


def _ratio(row: Row) -> str:
    if row.ratio is None:
        return ""
    closest = "" if row.peers[row.rival].counts else " (closest peer)"
    return f"{figure(row.ratio)}x{closest}"


def _within_memory(row: Row) -> str:
    if not row.memory_limit or row.ours.added_memory is None:
        return ""
    return "met" if row.ours.added_memory <= row.memory_limit else "over"


def summary(row: Row) -> str:
    target = "" if row.target is None else f", target {row.target:.3g}x"
    lines = [f"{row.verdict} {_ratio(row)}{target}"]
    for name, timing in {"riskbound": row.ours, **row.peers}.items():
        details = [timing.setting, timing.note]
        if timing.excess:
            details.append(f"off by {timing.excess:.1e}")
        if timing.added_memory is not None:
            details.append(f"+{_megabytes(timing.added_memory)} MB")
        lines.append(f"  {name:<13} {_time(timing):<18} {'; '.join(filter(None, details))}")
    if row.one_thread:
        lines.append(f"  on one thread {figure(row.one_thread)}")
    if verdict := _within_memory(row):
        lines.append(f"  memory limit  {_megabytes(row.memory_limit)} MB, {verdict}")
    if row.growth:
        small, large = row.growth.seconds
        lines.append(f"  tenfold rows  {figure(large / small)} times the time")
    return "\n".join(lines)


def _markdown(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *body])


def speed(rows: Sequence[Row]) -> str:
    names = [name for name in PACKAGES if any(name in row.peers for row in rows)]
    header = ["workload", "riskbound", "one thread", *names, "ratio"]
    return _markdown(
        header,
        (
            [
                row.title,
                f"**{_time(row.ours)}**" if row.ours.counts or row.ratio is None else "failed",
                figure(row.one_thread),
                *(_time(row.peers.get(name)) for name in names),
                _ratio(row) and f"**{_ratio(row)}**",
            ]
            for row in rows
        ),
    )


def sweep(rows: Sequence[Row]) -> str:
    """The count of cells won, and those lost to a peer that takes long enough to matter."""
    ratios = {row.title: row.seconds_to_beat / row.ours.seconds for row in rows}
    lost = [
        f"- {row.title}: {figure(ratios[row.title])}x"
        for row in rows
        if ratios[row.title] < 1 and row.seconds_to_beat > _NOTICEABLE
    ]
    won = (
        f"riskbound is the fastest in {sum(r >= 1 for r in ratios.values())} of {len(rows)} cells."
    )
    matter = f"Cells lost to a peer that takes over {_NOTICEABLE} s:"
    return "\n".join([f"{won} {matter}", "", *lost]) if lost else f"{won} {matter} none."


def jobs(rows: Sequence[Row]) -> str:
    return _markdown(
        ["job", "riskbound", "reference", "times the reference"],
        (
            [
                row.title,
                f"{figure(row.ours.seconds)} s",
                f"{row.rival}: {figure(row.peers[row.rival].seconds)} s",
                f"**{figure(1 / row.ratio)}**",
            ]
            for row in rows
        ),
    )


def memory(rows: Sequence[Row]) -> str:
    return _markdown(
        ["workload", "riskbound adds", "limit", "whole process", "fastest peer adds"],
        (
            [
                row.title,
                _megabytes(row.ours.added_memory),
                _megabytes(row.memory_limit or None),
                _megabytes(row.ours.process_memory),
                _megabytes(row.peers[row.rival].added_memory) if row.rival else "",
            ]
            for row in rows
        ),
    )


def growth(rows: Sequence[Row]) -> str:
    def cells(row: Row) -> list[str]:
        small, large = row.growth.seconds
        return [
            row.title,
            f"{row.growth.rows:,} to {10 * row.growth.rows:,}",
            f"{figure(small)} to {figure(large)}",
            f"**{figure(large / small)}**",
            " to ".join(map(_megabytes, row.growth.memory)),
        ]

    header = ["workload", "rows", "seconds", "times as long", "MB added"]
    return _markdown(header, (cells(row) for row in rows if row.growth))


def accuracy(rows: Sequence[Row]) -> str:
    def off(timing: Timing) -> str:
        return "" if timing.excess is None else f"{timing.excess:.0e}" if timing.excess else "0"

    return _markdown(
        ["workload", "riskbound is off by", "fastest peer", "its setting", "it is off by"],
        (
            [row.title, off(row.ours), row.rival, rival.setting, off(rival)]
            for row in rows
            if (rival := row.peers.get(row.rival))
        ),
    )
