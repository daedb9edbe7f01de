"""The families that --model can name, and the choice among them."""

from riskbound._estimators.parameters import check_choice
from riskbound._runtime.errors import InputError
from riskbound._workflow.families import adaboost, kernel, laplace, linear, trees
from riskbound._workflow.families.family import Family
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.source import Source

# They run in this order: the simplest first, and then those that gain most for their time.
FAMILIES: list[Family] = [
    linear.LOGISTIC,
    linear.RIDGE,
    linear.LINEAR_SVC,
    linear.LINEAR_SVR,
    trees.TREES,
    laplace.LAPLACE,
    kernel.KERNEL_SVC,
    kernel.KERNEL_SVR,
    kernel.KERNEL_RIDGE,
    adaboost.GINI_STUMPS,
    adaboost.LEAST_ERROR_STUMPS,
]


def check_model(options: FitOptions) -> None:
    """Refuse a name that no family has, before any data is read."""
    for name in options.model:
        check_choice("--model", name, _names(FAMILIES))


def families_for(source: Source, options: FitOptions) -> list[Family]:
    """The families that --model stands for on this source."""
    task, target = source.prepared.task, source.prepared.roles.target
    suited = [family for family in FAMILIES if task in family.tasks]
    for name in options.model:
        options.check_suits("--model", name, _names(suited), task, target)
    chosen = []
    for family in suited:
        named = family.name in options.model
        reason = family.sits_out(source, automatic=not named)
        if reason and named:
            raise InputError(f"--model {family.name} does not suit this table: {reason}.")
        chosen += [family] * (not reason and (named or "auto" in options.model))
    return chosen


def _names(families: list[Family]) -> list[str]:
    return ["auto", *dict.fromkeys(family.name for family in families)]
