"""`riskbound evaluate`."""

from riskbound._cli.options import Data, Json, ModelFile, reads_table
from riskbound._cli.terminal import say, say_json
from riskbound._runtime.errors import collecting_warnings, warn
from riskbound._tables.options import ReadOptions


@reads_table
def command(model: ModelFile, data: Data, as_json: Json = False, *, reading: ReadOptions) -> None:
    """Issue a fresh certificate from new labelled rows. The model file is not changed."""
    from riskbound._workflow import model_file
    from riskbound._workflow.model import evaluate_rows
    from riskbound._workflow.wording import aligned, evaluation_lines

    contents = model_file.read(model)
    with collecting_warnings() as warnings:
        evaluation = evaluate_rows(contents, contents.predictor.read(data, reading))
    for message in warnings:
        warn(message)
    result = evaluation.to_json()
    if as_json:
        say_json(result | {"warnings": warnings})
    else:
        counted = f"{evaluation.certificate.rows:,} {evaluation.certificate.unit}s"
        say("\n".join(aligned([("Counted", counted), *evaluation_lines(result).items()])))
