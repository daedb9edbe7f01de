"""`riskbound show`."""

from riskbound._cli.options import Json, ModelFile, Report
from riskbound._cli.outputs import REPORT, check_outputs
from riskbound._cli.terminal import say, say_json
from riskbound._runtime.errors import warn


def command(model: ModelFile, as_json: Json = False, report: Report = None) -> None:
    """Print what a model file holds."""
    from riskbound._workflow.model.model import load

    check_outputs([(report, REPORT)], [model])
    loaded = load(model)
    if report is not None:
        loaded.report(report)
    for message in loaded.summary["warnings"]:
        warn(message)
    if as_json:
        say_json(loaded.summary)
    else:
        say(str(loaded))
