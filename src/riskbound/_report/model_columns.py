"""The report's list of influential columns: how much each one matters, and in which direction."""

from dataclasses import dataclass

import numpy as np

from riskbound._report.model_tables import Bar, Record
from riskbound.bounds._wording import plain

# A curve rises, or falls, if its net change is this share of all its ups and downs.
_ONE_WAY = 0.75
# The sketch's box, inside its margins.
_WIDTH, _HEIGHT, _MARGIN = 88, 22, 4
_MOST_DOTS = 12


@dataclass(frozen=True)
class Influence:
    """`points` sketches the effect, as a line if `joined`. They are empty if it is not known."""

    bar: Bar
    direction: str = ""
    points: tuple[tuple[float, float], ...] = ()
    joined: bool = False


def influence(summary: Record, details: Record, effects: Record) -> list[Influence]:
    """The strongest first. All the sketches have one scale."""
    ranked = sorted(details["influence"].items(), key=lambda item: -item[1])
    tallest = max((np.ptp(each["outputs"]) for each in effects.values()), default=0) or 1
    found = []
    for name, share in ranked:
        bar = Bar(name, f"{share:.1%}", share / (ranked[0][1] or 1))
        if (effect := effects.get(name)) is None:
            found.append(Influence(bar))
            continue
        several = effect["label"] is not None and summary["positive"] is None
        direction = f"“{effect['label']}”: " * several + _direction(effect)
        direction = direction[0].upper() + direction[1:]
        found.append(Influence(bar, direction, _sketch(effect, tallest), effect["ordered"]))
    return found


def _direction(effect: Record) -> str:
    outputs, values = np.array(effect["outputs"]), effect["values"]
    shown = [plain(each) if effect["label"] is None else f"{each:.1%}" for each in outputs]
    high, low, net = outputs.argmax(), outputs.argmin(), outputs[-1] - outputs[0]
    if shown[high] == shown[low]:
        return "no effect by itself at typical values"
    if effect["ordered"] and abs(net) >= _ONE_WAY * np.abs(np.diff(outputs)).sum():
        verb = "rises" if net > 0 else "falls"
        return f"{verb} from {shown[0]} at {values[0]} to {shown[-1]} at {values[-1]}"
    at = "at {}" if effect["ordered"] else "for “{}”"
    top, bottom = (f"{at.format(values[place])} ({shown[place]})" for place in (high, low))
    return f"highest {top}, lowest {bottom}"


def _sketch(effect: Record, tallest: float) -> tuple[tuple[float, float], ...]:
    outputs = np.array(effect["outputs"])
    if not effect["ordered"]:
        outputs = np.quantile(outputs, np.linspace(1, 0, min(len(outputs), _MOST_DOTS)))
    x = np.linspace(0, _WIDTH, len(outputs))
    y = _HEIGHT * (0.5 - (outputs - (outputs.max() + outputs.min()) / 2) / tallest)
    return tuple(map(tuple, (np.column_stack([x, y]) + _MARGIN).round(1).tolist()))
