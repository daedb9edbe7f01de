"""The families that --model can name, and the choice among them."""

from riskbound._estimators.parameters import check_choice
from riskbound._runtime.errors import InputError
from riskbound._workflow.families import adaboost, kernel, linear
from riskbound._workflow.families.family import Family
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.source import Source

# Simplest first, which is how ties are broken.
FAMILIES: list[Family] = [
    linear.LOGISTIC,
    linear.RIDGE,
    linear.LINEAR_SVC,
    linear.LINEAR_SVR,
    kernel.KERNEL_SVC,
    kernel.KERNEL_SVR,
    kernel.KERNEL_RIDGE,
    adaboost.GINI_STUMPS,
    adaboost.LEAST_ERROR_STUMPS,
]


def check_model(options: FitOptions) -> None:
    """Refuse a name that no family has, before any data is read."""
    check_choice("--model", options.model, _names(FAMILIES))


def families_for(source: Source, options: FitOptions) -> list[Family]:
    """The families that --model stands for on this source."""
    task, target = source.prepared.task, source.prepared.roles.target
    suited = [family for family in FAMILIES if task in family.tasks]
    options.check_suits("--model", options.model, _names(suited), task, target)
    if options.model == "auto":
        return [family for family in suited if family.sits_out(source, automatic=True) is None]
    named = [family for family in suited if family.name == options.model]
    for family in named:
        if reason := family.sits_out(source, automatic=False):
            raise InputError(f"--model {family.name} does not suit this table: {reason}.")
    return named


def _names(families: list[Family]) -> list[str]:
    return ["auto", *dict.fromkeys(family.name for family in families)]
