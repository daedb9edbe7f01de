"""The guarantees that `fit` tries. The first that applies gives the model's `certificate`."""

from riskbound._workflow.guarantees.error import ErrorRate
from riskbound._workflow.guarantees.guarantee import Guarantee, OutOfFold
from riskbound._workflow.guarantees.interval import Interval
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData

GUARANTEES: dict[str, type[Guarantee]] = {each.kind: each for each in (ErrorRate, Interval)}


def fit_guarantees(
    prepared: PreparedData, options: FitOptions, out_of_fold: OutOfFold
) -> tuple[Guarantee, ...]:
    """Those that apply to this fit."""
    fitted = (kind.fit(prepared, options, out_of_fold) for kind in GUARANTEES.values())
    return tuple(guarantee for guarantee in fitted if guarantee is not None)
