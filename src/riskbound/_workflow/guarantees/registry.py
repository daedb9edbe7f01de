"""The guarantees that `fit` tries. The first that applies gives the model's `certificate`."""

from riskbound._runtime.errors import warn
from riskbound._workflow.guarantees.abstention import Abstention
from riskbound._workflow.guarantees.error import ErrorRate
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.guarantees.interval import Interval
from riskbound._workflow.guarantees.operating_point import OperatingPoint
from riskbound._workflow.guarantees.segments import Segments
from riskbound._workflow.guarantees.sets import PredictionSets
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData

GUARANTEES: dict[str, type[Guarantee]] = {
    each.kind: each
    for each in (
        ErrorRate,
        Interval,
        OperatingPoint,
        Abstention,
        PredictionSets,
        Segments,
    )
}


def check_guarantees(prepared: PreparedData, options: FitOptions) -> None:
    """Refuse what cannot be given for this table, before any time goes into a fit."""
    for kind in GUARANTEES.values():
        kind.check(prepared, options)
    if prepared.uncertified is not None:
        for flag in options.needing_held_out_rows():
            guessed = flag in ("--precision", "--recall", "--max-error")
            instead = " The threshold is a guess from cross-validation." if guessed else ""
            warn(f"{flag} is not certified: {prepared.uncertified}.{instead}")


def fit_guarantees(
    prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
) -> tuple[Guarantee, ...]:
    """Those that apply to this fit."""
    fitted = (kind.fit(prepared, options, out_of_fold) for kind in GUARANTEES.values())
    return tuple(guarantee for guarantee in fitted if guarantee is not None)
