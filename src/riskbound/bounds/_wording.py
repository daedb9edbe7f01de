"""Numbers for sentences, rounded so that a guarantee never reads stronger than it is."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal


def rounded_up(value: float, digits: int = 3) -> str:
    """`value` to a few significant digits, never below it."""
    if not math.isfinite(value):
        return "infinity"
    rounded = Context(digits, ROUND_CEILING).create_decimal(repr(float(value))).normalize()
    return f"{rounded:,f}" if -6 <= rounded.adjusted() < 12 else f"{rounded:e}"


def plain(value: float) -> str:
    """Four significant digits, without an exponent for sizes that people read at a glance."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def percent_up(share: float) -> str:
    """A share as a percentage with one decimal, or two digits if it is small, never below it."""
    exact = Decimal(repr(float(share))).scaleb(2)
    last_place = Decimal(1).scaleb(min(-1, exact.adjusted() - 1) if exact else 0)
    return f"{exact.quantize(last_place, ROUND_CEILING):f}%"


def percent_down(share: float) -> str:
    """A share as a percentage with one decimal, or more if it is nearly all, never above it."""
    exact = Decimal(repr(float(share))).scaleb(2)
    last_place = Decimal(1).scaleb(min(-1, (100 - exact).adjusted()) if exact < 100 else 0)
    return f"{exact.quantize(last_place, ROUND_FLOOR):f}%"


def percent(share: float) -> str:
    """A share that the user chose, such as a confidence, with all its digits."""
    return f"{Decimal(repr(float(share))).scaleb(2).normalize():f}%"
