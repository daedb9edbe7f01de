"""`riskbound evaluate`."""

from typing import Annotated

import typer

from riskbound._cli.options import Data, Json, ModelFile, reads_table
from riskbound._cli.terminal import say, say_json
from riskbound._runtime.errors import collecting_warnings, warn
from riskbound._tables.read.options import ReadOptions


@reads_table
def command(
    model: ModelFile,
    data: Data,
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="Also certify each value of a column.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if a saved bound is refuted.")
    ] = False,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Issue a fresh certificate from new labelled rows. The model file is not changed."""
    from riskbound._workflow.model import model_file
    from riskbound._workflow.model.model import Model, evaluate_rows
    from riskbound._workflow.model.wording import (
        against_saved,
        aligned,
        decision_lines,
        evaluation_lines,
    )

    contents = model_file.read(model)
    with collecting_warnings() as warnings:
        evaluation = evaluate_rows(contents, contents.predictor.read(data, reading), by)
    result, saved = evaluation.to_json(), Model(contents).certificate
    verdict = [] if saved is None else against_saved(saved, evaluation.disproved or [])
    if as_json:
        warnings += verdict if evaluation.refuted else []
        result["refuted"] = evaluation.refuted
        result["refuted_certificates"] = [each.to_dict() for each in evaluation.disproved or []]
        say_json(result | {"warnings": warnings})
    else:
        counted = f"{evaluation.certificate.rows:,} {evaluation.certificate.unit}s"
        lines = [("Counted", counted), *decision_lines(result), *evaluation_lines(result)]
        say("\n".join(aligned([*lines, *(("Check", line) for line in verdict)])))
    for message in warnings:
        warn(message)
    if strict and evaluation.refuted:
        raise typer.Exit(1)
