"""`riskbound show`."""

from riskbound._cli.options import Json, ModelFile, Report
from riskbound._cli.outputs import REPORT, check_outputs
from riskbound._cli.terminal import say, say_json
from riskbound._runtime.errors import warn


def command(model: ModelFile, as_json: Json = False, report: Report = None) -> None:
    """Print what a model file holds, with a linear model's coefficients."""
    from riskbound._workflow.model import model_file
    from riskbound._workflow.model.coefficients import coefficient_lines, coefficient_table
    from riskbound._workflow.model.model import Model

    check_outputs([(report, REPORT)], [model])
    contents = model_file.read(model)
    loaded = Model(contents)
    if report is not None:
        loaded.report(report)
    for message in loaded.summary["warnings"]:
        warn(message)
    if as_json:
        say_json(loaded.summary)
    else:
        say(str(loaded))
        if (table := coefficient_table(contents)) is not None:
            say("\n".join(["", *coefficient_lines(table)]))
