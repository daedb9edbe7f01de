"""Filling in the record of a fit: the summary, and the details that the report draws."""

import re
from typing import Any

from riskbound._functions.expansion import KernelExpansion
from riskbound._runtime.version import __version__
from riskbound._workflow.diagnostics.held_out import held_out_figures
from riskbound._workflow.diagnostics.importance import permutation_importance
from riskbound._workflow.diagnostics.learning_curve import learning_curve
from riskbound._workflow.diagnostics.margin_bounds import theoretical_bounds
from riskbound._workflow.evaluation.certify import Evaluation
from riskbound._workflow.evaluation.outcomes import Outcomes
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.record import (
    Comparison,
    Details,
    PathPoint,
    RegularisationPath,
    Summary,
)
from riskbound._workflow.model.wording import verdict
from riskbound._workflow.options import FitOptions
from riskbound._workflow.search.cross_validation import cross_validated_scores
from riskbound._workflow.search.learn import LearntModel
from riskbound._workflow.sources.prepare import PreparedData

_LOSS_NAMES = {"error": "error", "balanced-error": "balanced error", "mse": "mean squared error"}
# The cell that a warning quotes may be a held-out row's, or a person's, so it is not saved.
_QUOTED_CELL = re.compile(r"""(?<=\(first: )(['"]).*?\1 in """)


def summarise(
    prepared: PreparedData,
    learnt: LearntModel,
    options: FitOptions,
    evaluation: Evaluation | None,
    outcomes: Outcomes | None,
    warnings: list[str],
) -> Summary:
    """The object that --json prints."""
    winner, classes, positive = learnt.search.winner, prepared.classes, prepared.positive
    result: dict[str, Any] = {} if evaluation is None else evaluation.to_json()
    label = threshold = None
    if classes is not None and positive is not None and learnt.decision is not None:
        label, threshold = classes.names[positive], learnt.decision.threshold
        threshold = threshold if positive else 1 - threshold
    return {
        "task": prepared.task,
        "target": prepared.roles.target,
        "classes": None if classes is None else list(classes.names),
        "positive": label,
        "threshold": threshold,
        "model": winner.family.name,
        "params": winner.family.reported(winner.params, learnt.transform.scale),
        "rows": {
            "train": learnt.fitted.rows,
            "holdout": 0 if outcomes is None else len(outcomes.truth),
        },
        "duality_gap": learnt.fitted.gap,
        "converged": learnt.fitted.converged,
        "baseline": result.get("baseline"),
        "certificate": result.get("certificate"),
        "other_certificates": result.get("other_certificates", []),
        "scores": result.get("scores", {}),
        "cross_validation": cross_validated_scores(prepared, learnt),
        "seed": int(options.seed),
        "notes": [
            *prepared.dependence.notes(),
            *prepared.train.notes,
            *prepared.encoder.notes,
            *_notes(prepared, learnt),
        ],
        "warnings": list(dict.fromkeys(_QUOTED_CELL.sub("", str(each)) for each in warnings)),
    }


def _notes(prepared: PreparedData, learnt: LearntModel) -> list[str]:
    function, notes = learnt.fitted.function, list(learnt.fitted.notes)
    if isinstance(function, KernelExpansion):
        notes.append(
            f"The model file contains {function.vectors.shape[0]:,} training rows, encoded, as "
            "its support vectors."
        )
    if (weight := prepared.roles.weight) is not None:
        notes.append(f"{weight!r} weights the training only; the certificate counts each row once.")
    return notes


def fit_details(
    predictor: Predictor,
    prepared: PreparedData,
    learnt: LearntModel,
    options: FitOptions,
    summary: Summary,
    outcomes: Outcomes | None,
    source: list[str],
) -> Details:
    """Everything else that the report shows. `source` is the command's words for the data."""
    winner, function, training = learnt.search.winner, learnt.fitted.function, prepared.training
    loss_name = "Brier score" if training.n_classes else _LOSS_NAMES["mse"]
    whole = learnt.fitted.rows == len(training)
    return {
        "source": source[-1],
        "command": options.command(source),
        "version": __version__,
        "title": winner.family.title,
        "target_by_default": options.target is None
        and prepared.train.block is None
        and source != ["DATA"],
        "uncertified": prepared.uncertified,
        "verdict": verdict(summary, winner.family.title, prepared.uncertified),
        "assumptions": [] if outcomes is None else _assumptions(outcomes),
        "columns": [*prepared.encoder.describe(), *_role_columns(prepared)],
        "loss_name": loss_name,
        "comparisons": _comparisons(learnt),
        "path": _path(learnt),
        "learning_curve": learning_curve(
            winner, learnt.transform.scale**2, _LOSS_NAMES[prepared.metric]
        ),
        "held_out": {}
        if outcomes is None
        else held_out_figures(outcomes, training.n_classes, prepared.positive),
        "influence": permutation_importance(
            predictor.output, training.X, prepared.encoder.feature_columns
        ),
        "theory": theoretical_bounds(function, training, options.confidence) if whole else [],
    }


def _assumptions(outcomes: Outcomes) -> list[str]:
    dependence = outcomes.dependence
    if dependence.time is not None:
        source = (
            "The bound on the error speaks of the held-out period only, however its rows depend "
            "on each other. The other statements just describe that period."
        )
    elif dependence.group is not None:
        source = (
            f"The groups in {dependence.group!r} are independent, and new groups come from the "
            "same source. One random row of each held-out group was counted."
        )
    elif dependence.copies is not None:
        source = "Apart from copies, the rows are independent, and new ones come from their source."
    else:
        source = "The rows are independent, and new rows come from the same source."
    return [
        source,
        "The held-out rows were scored once, after everything about the model had been fixed.",
        "The confidence is for one run. Trying several seeds or settings and keeping the best "
        "result weakens it.",
        "Each bound has that confidence by itself; those for the separate classes hold together.",
    ]


def _role_columns(prepared: PreparedData) -> list[dict[str, Any]]:
    roles, dependence = prepared.roles, prepared.dependence
    given = [
        (roles.target, "target", "What the model predicts."),
        (dependence.group, "group", "Rows that share a value stay together in every split."),
        (dependence.time, "time", "Orders the rows, so that the past predicts the future."),
        (roles.weight, "weight", "Weights each training row."),
        *((name, "dropped", "Left out by --drop.") for name in roles.dropped),
    ]
    return [
        {"name": name, "kind": kind, "description": description, "missing": 0}
        for name, kind, description in given
        if name is not None
    ]


def _comparisons(learnt: LearntModel) -> list[Comparison]:
    unit = learnt.transform.scale**2
    return [
        {
            "model": candidate.family.name,
            "title": candidate.family.title,
            "rows": len(candidate.sample),
            "params": candidate.family.reported(candidate.params, learnt.transform.scale),
            "loss": unit * candidate.loss,
            "spread": unit * float(candidate.losses.std()) / len(candidate.losses) ** 0.5,
            "chosen": candidate is learnt.search.winner,
        }
        for candidate in learnt.search.candidates
    ]


def _path(learnt: LearntModel) -> RegularisationPath:
    winner, scale = learnt.search.winner, learnt.transform.scale
    points: list[PathPoint] = [
        {
            "params": {
                name: value
                for name, value in winner.family.reported(point["params"], scale).items()
                if name in point["params"]
            },
            "loss": scale**2 * point["loss"],
            "spread": scale**2 * point["spread"],
        }
        for point in winner.path["candidates"]
    ]
    return {**winner.path, "candidates": points}
