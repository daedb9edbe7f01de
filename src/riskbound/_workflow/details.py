"""Filling in the record of a fit: the summary, and the details that the report draws."""

from typing import Any

import numpy as np

from riskbound._runtime.version import __version__
from riskbound._workflow.calibration import threshold_probability
from riskbound._workflow.evaluation import Evaluation, Outcomes, roc_curve
from riskbound._workflow.families import LOGISTIC, Family
from riskbound._workflow.influence import influence
from riskbound._workflow.learn import Learnt
from riskbound._workflow.learning_curve import learning_curve
from riskbound._workflow.margin_bounds import theoretical_bounds
from riskbound._workflow.options import FitOptions
from riskbound._workflow.prepare import Prepared
from riskbound._workflow.record import Comparison, Details, HeldOut, RegularisationPath, Summary
from riskbound._workflow.roles import Roles
from riskbound._workflow.wording import verdict

_LOSS_NAMES = {"error": "error", "balanced-error": "balanced error", "mse": "mean squared error"}
_MOST_CONFUSED_CLASSES = 50
_MOST_POINTS = 1_000
_ROC_POINTS = 200


def summarise(
    prepared: Prepared,
    learnt: Learnt,
    options: FitOptions,
    evaluation: Evaluation | None,
    held_out: int,
    warnings: list[str],
) -> Summary:
    """The object that --json prints."""
    winner, classes, positive = learnt.race.winner, prepared.classes, prepared.positive
    result: dict[str, Any] = {} if evaluation is None else evaluation.to_json()
    label = threshold = None
    if classes is not None and positive is not None and learnt.decision is not None:
        label, threshold = classes.names[positive], threshold_probability(learnt.decision, positive)
    return {
        "task": prepared.task,
        "target": prepared.roles.target,
        "classes": None if classes is None else list(classes.names),
        "positive": label,
        "threshold": threshold,
        "model": winner.family.name,
        "params": learnt.posing.reported(winner.family, winner.params),
        "rows": {"train": learnt.fitted.rows, "holdout": held_out},
        "duality_gap": learnt.fitted.gap,
        "converged": learnt.fitted.converged,
        "baseline": result.get("baseline"),
        "certificate": result.get("certificate"),
        "other_certificates": result.get("other_certificates", []),
        "scores": result.get("scores", {}),
        "seed": int(options.seed),
        "notes": [
            *prepared.train.notes,
            *prepared.encoder.notes,
            *_notes(prepared.roles, winner.family),
        ],
        "warnings": list(dict.fromkeys(warnings)),
    }


def _notes(roles: Roles, family: Family) -> list[str]:
    notes = [family.note] if family.note else []
    if roles.weight is not None:
        notes.append(
            f"{roles.weight!r} weights the training only; the certificate counts each row once."
        )
    if roles.time is not None:
        notes.append(
            f"The latest rows by {roles.time!r} were held out. The future is not certified."
        )
    return notes


def explain(
    prepared: Prepared,
    learnt: Learnt,
    options: FitOptions,
    summary: Summary,
    outcomes: Outcomes | None,
    source: list[str],
) -> Details:
    """Everything else that the report shows. `source` is the command's words for the data."""
    winner, function, training = learnt.race.winner, learnt.fitted.function, prepared.training
    whole = learnt.fitted.rows == len(training)
    return {
        "source": source[-1],
        "command": options.command(source),
        "version": __version__,
        "title": winner.family.title,
        "target_by_default": options.target is None
        and prepared.train.block is None
        and source != ["DATA"],
        "verdict": verdict(summary, winner.family.title),
        "assumptions": [] if outcomes is None else _assumptions(prepared.roles),
        "columns": [*prepared.encoder.describe(), *_role_columns(prepared.roles)],
        "loss_name": _LOSS_NAMES[prepared.metric],
        "comparisons": _comparisons(learnt),
        "path": _path(learnt, _LOSS_NAMES[prepared.metric]),
        "learning_curve": learning_curve(winner, learnt.posing.scale**2),
        "held_out": {}
        if outcomes is None
        else _held_out(outcomes, training.n_classes, prepared.positive),
        "influence": influence(function, training.X, prepared.encoder.feature_columns),
        "theory": theoretical_bounds(function, training, options.confidence) if whole else [],
    }


def _assumptions(roles: Roles) -> list[str]:
    if roles.time is not None:
        source = (
            "The bound on the error speaks of the held-out period only. Any other bound also "
            "assumes that the rows of that period are independent and alike."
        )
    elif roles.group is not None:
        source = (
            f"The groups in {roles.group!r} are independent, and new groups come from the same "
            "source. One random row of each held-out group was counted."
        )
    else:
        source = "The rows are independent, and new rows come from the same source."
    return [
        source,
        "The held-out rows were scored once, after everything about the model had been fixed.",
        "The confidence is for one run. Trying several seeds or settings and keeping the best "
        "result weakens it.",
        "Each bound has that confidence by itself; those for the separate classes hold together.",
    ]


def _role_columns(roles: Roles) -> list[dict[str, Any]]:
    given = [
        (roles.target, "target", "What the model predicts."),
        (roles.group, "group", "Rows that share a value stay together in every split."),
        (roles.time, "time", "Orders the rows, so that the past predicts the future."),
        (roles.weight, "weight", "Weights each training row."),
        *((name, "dropped", "Left out by --drop.") for name in roles.dropped),
    ]
    return [
        {"name": name, "kind": kind, "description": description, "missing": 0}
        for name, kind, description in given
        if name is not None
    ]


def _comparisons(learnt: Learnt) -> list[Comparison]:
    unit = learnt.posing.scale**2
    return [
        {
            "model": entry.family.name,
            "title": entry.family.title,
            "rows": len(entry.sample),
            "params": learnt.posing.reported(entry.family, entry.params),
            "loss": unit * entry.loss,
            "spread": unit * float(entry.losses.std()) / len(entry.losses) ** 0.5,
            "chosen": entry is learnt.race.winner,
        }
        for entry in learnt.race.entries
    ]


def _path(learnt: Learnt, loss_name: str) -> RegularisationPath:
    winner, posing = learnt.race.winner, learnt.posing
    unit = posing.scale**2
    return {
        "axis": list(winner.params)[-1],
        "loss_name": "log loss" if winner.family is LOGISTIC else loss_name,
        "rows": winner.tuned_rows,
        "candidates": [
            {
                "params": posing.in_target_units(trial.params),
                "loss": -unit * trial.mean,
                "spread": unit * trial.noise,
            }
            for trial in winner.tuning.trials
            if np.isfinite(trial.mean)
        ],
    }


def _held_out(outcomes: Outcomes, n_classes: int, positive: int | None) -> HeldOut:
    if not n_classes:
        some = slice(None, None, -(-len(outcomes.truth) // _MOST_POINTS))
        return {
            "residuals": {
                "predicted": outcomes.predicted[some].tolist(),
                "actual": outcomes.truth[some].tolist(),
            }
        }
    known = outcomes.truth < n_classes
    counts, edges = np.histogram(
        outcomes.margins[known].astype(np.float32).astype(np.float64), bins=40
    )
    held_out: HeldOut = {"margins": {"edges": edges.tolist(), "counts": counts.tolist()}}
    if n_classes <= _MOST_CONFUSED_CLASSES:
        cells = (outcomes.truth.astype(np.int64) * n_classes + outcomes.predicted)[known]
        held_out["confusion"] = (
            np.bincount(cells, minlength=n_classes**2).reshape(n_classes, -1).tolist()
        )
    if positive is not None and (curve := roc_curve(outcomes, positive)) is not None:
        points = np.unique(np.linspace(0, curve.shape[1] - 1, _ROC_POINTS).round().astype(int))
        false, true = curve[:, points].tolist()
        held_out["roc"] = {"false_positive_rate": false, "true_positive_rate": true}
    return held_out
