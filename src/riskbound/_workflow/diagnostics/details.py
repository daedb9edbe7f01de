"""Filling in the record of a fit: the summary, and the details that the report draws."""

import re
from typing import Any

import numpy as np

from riskbound._functions.expansion import KernelExpansion
from riskbound._runtime.version import __version__
from riskbound._workflow.diagnostics.held_out import held_out_figures
from riskbound._workflow.diagnostics.importance import permutation_importance
from riskbound._workflow.diagnostics.learning_curve import learning_curve
from riskbound._workflow.diagnostics.margin_bounds import theoretical_bounds
from riskbound._workflow.evaluation.certify import Evaluation
from riskbound._workflow.evaluation.outcomes import Outcomes
from riskbound._workflow.families.family import Candidate, Params
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.record import (
    Details,
    FamilyResult,
    MemberRecord,
    PathPoint,
    RegularisationPath,
    Summary,
)
from riskbound._workflow.model.wording import verdict
from riskbound._workflow.options import FitOptions
from riskbound._workflow.search.blend import standard_error
from riskbound._workflow.search.cross_validation import cross_validated_scores
from riskbound._workflow.search.learn import LearntModel
from riskbound._workflow.sources.prepare import PreparedData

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
    classes, positive, fits = (
        prepared.classes,
        prepared.positive,
        [each.fitted for each in learnt.chosen],
    )
    members: list[MemberRecord] = [
        {
            "family": each.family.name,
            "weight": weight,
            "settings": _settings(each, fitted.params or each.params),
        }
        for each, fitted, weight in learnt.chosen
    ]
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
        "model": members[0]["family"] if len(members) == 1 else "blend",
        "params": members[0]["settings"] if len(members) == 1 else {},
        "members": members,
        "rows": {
            "train": max(fitted.rows for fitted in fits),
            "holdout": 0 if outcomes is None else len(outcomes.truth),
        },
        "duality_gap": max((each.gap for each in fits if each.gap is not None), default=None),
        "converged": all(fitted.converged for fitted in fits),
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
    notes = [note for each in learnt.chosen for note in each.fitted.notes]
    functions = [each.fitted.function for each in learnt.chosen]
    if counts := [each.vectors.shape[0] for each in functions if isinstance(each, KernelExpansion)]:
        notes.append(
            f"The model file contains {max(counts):,} training rows, encoded, as support vectors."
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
    training, (first, *others), title = prepared.training, learnt.chosen, _title(learnt)
    plain = not others and first.candidate.inputs is None and first.fitted.rows == len(training)
    return {
        "source": source[-1],
        "command": options.command(source),
        "version": __version__,
        "title": title,
        "target_by_default": options.target is None
        and prepared.train.block is None
        and source != ["DATA"],
        "uncertified": prepared.uncertified,
        "verdict": verdict(summary, title, prepared.uncertified),
        "assumptions": [] if outcomes is None else _assumptions(outcomes),
        "columns": [*prepared.encoder.describe(), *_role_columns(prepared)],
        "loss_name": learnt.comparison.loss_name,
        "comparisons": _comparisons(learnt),
        "path": _path(learnt),
        "learning_curve": learning_curve(learnt),
        "held_out": {}
        if outcomes is None
        else held_out_figures(outcomes, predictor.decision, prepared.positive),
        "influence": permutation_importance(
            predictor.output, training.X, prepared.encoder.feature_columns
        ),
        "theory": theoretical_bounds(first.fitted.function, training, options.confidence)
        if plain
        else [],
    }


def _assumptions(outcomes: Outcomes) -> list[str]:
    dependence = outcomes.dependence
    if dependence.in_time:
        source = (
            "The bound on the error speaks of the held-out period only, however its rows depend "
            "on each other. The other statements just describe that period."
        )
    elif dependence.subject_columns:
        source = (
            f"The groups in {dependence.shared()} are independent, and new groups come from the "
            "same source. One random row of each held-out group was counted."
        )
    elif dependence.has_copies:
        source = "Apart from copies, the rows are independent, and new ones come from their source."
    else:
        source = "The rows are independent, and new rows come from the same source."
    return [
        source,
        "The held-out rows were scored once, after everything about the model had been fixed. "
        "Only a threshold or an interval's width is set on them, and every bound allows for that.",
        "The confidence is for one run. Trying several seeds or settings and keeping the best "
        "result weakens it.",
        "Each bound has that confidence by itself; those of the classes hold together, as do "
        "those of a column's segments.",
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


def _title(learnt: LearntModel) -> str:
    if len(learnt.chosen) == 1:
        return learnt.chosen[0].candidate.title
    *first, last = (f"{each.title} ({weight:.0%})" for each, _, weight in learnt.chosen)
    return f"a blend of {', '.join(first)} and {last}"


def _settings(candidate: Candidate, params: Params) -> Params:
    logged = {"target": "log"} if candidate.transform.origin is not None else {}
    return candidate.family.reported(params, candidate.transform.scale) | logged


def _comparisons(learnt: LearntModel) -> list[FamilyResult]:
    comparison = learnt.comparison
    losses = [comparison.losses(alone) for alone in np.eye(len(learnt.weights))]
    return [
        {
            "model": candidate.family.name,
            "title": candidate.title,
            "rows": len(candidate.sample),
            "params": _settings(candidate, candidate.params),
            "loss": float(own.mean()),
            "spread": standard_error(own),
            "weight": float(weight),
        }
        for candidate, own, weight in zip(
            comparison.candidates, losses, learnt.weights, strict=True
        )
    ]


def _path(learnt: LearntModel) -> RegularisationPath | None:
    """Of the heaviest member that has one, in the units of the target that it was given."""
    candidate = next((each for each, *_ in learnt.chosen if each.path is not None), None)
    if candidate is None or (path := candidate.path) is None:
        return None
    scale = candidate.transform.scale

    def shown(params: Params) -> Params:
        reported = candidate.family.reported(params, scale)
        return {name: reported[name] for name in params}

    points: list[PathPoint] = [
        {
            "params": shown(each["params"]),
            "loss": scale**2 * each["loss"],
            "spread": scale**2 * each["spread"],
        }
        for each in path["candidates"]
    ]
    return {**path, "title": candidate.title, "chosen": shown(path["chosen"]), "candidates": points}
