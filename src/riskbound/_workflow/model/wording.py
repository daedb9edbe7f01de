"""A fit's result in plain sentences."""

from collections.abc import Mapping
from typing import Any

from riskbound._runtime.errors import escape_controls
from riskbound._selection.tune import describe
from riskbound._workflow.model.record import Details, Summary
from riskbound.bounds._certificate import SHARES, Certificate
from riskbound.bounds._wording import percent, percent_down, percent_up, plain, rounded_up

_SCORE_NAMES = {"auc": "AUC", "log_loss": "log loss", "r2": "R^2", "rmse": "RMSE", "mae": "MAE"}
_SHARE_NAMES = {"precision": "precision", "recall": "recall"}
#: The statements about a decision, with the labels of their lines.
_DECISIONS = {
    "interval": "Intervals",
    "precision": "Precision",
    "recall": "Recall",
    "cost": "Cost",
    "selective-error": "Answered",
    "abstention": "Abstained",
}
_TARGETS = {"interval": "A coverage", "selective-error": "An error"}
_MOST_NAMED = 5


def no_certificate(reason: str | None) -> str:
    return f"There is no certificate: {reason}."


def summary_lines(summary: Summary, details: Details) -> list[str]:
    """The few lines that `fit` and `show` print."""
    classes, rows = summary["classes"], summary["rows"]
    title, by_default = details["title"], details["target_by_default"]
    kind = "regression" if classes is None else f"classification, {len(classes)} classes"
    lines = {
        "Target": f"{summary['target']} ({kind}{'; the last column' if by_default else ''})",
        "Rows": f"{rows['train']:,} to train, {rows['holdout']:,} held out",
        "Model": "; ".join(filter(None, [title, describe(summary["params"])])),
    }
    if summary["threshold"] is not None:
        lines["Threshold"] = (
            f"predicts {summary['positive']} above a probability of {summary['threshold']:.3g}"
        )
    if summary["certificate"] is None:
        if summary["cross_validation"] is not None:
            lines["Estimate"] = estimate(summary["cross_validation"])
        found = [("Bound", no_certificate(details["uncertified"]))]
    else:
        found = evaluation_lines(summary)
    notes = [("Duality gap", convergence(summary)), *(("Note", note) for note in summary["notes"])]
    return aligned([*decision_lines(summary), *lines.items(), *found, *notes])


def aligned(lines: list[tuple[str, str]]) -> list[str]:
    """Labels and their text, in two columns."""
    return [f"{label and label + ':':<13}{text}" for label, text in lines]


def decision_lines(result: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Labelled sentences on the decision, the one asked for first, from a summary's keys."""
    lines = []
    for each in _others(result):
        if each.metric in _DECISIONS and each.segment is None:
            sentences = [*shortfall(each), str(each), *_seen(each)]
            lines.append((_DECISIONS[each.metric], " ".join(sentences)))
    if sets := [each for each in _others(result) if each.metric == "set-coverage" and each.wanted]:
        worst = max(sets, key=lambda each: each.bound)
        lines.append(("Sets", f"{worst} The same holds for every other class."))
    return lines


def shortfall(certificate: Certificate) -> list[str]:
    """If a target was not met: that, and how many rows it would take."""
    if certificate.met or certificate.wanted is None:
        return []
    name, unit = _TARGETS.get(certificate.metric, f"A {certificate.metric}"), certificate.unit
    if certificate.needed is not None:
        cause = f"that would take about {certificate.needed:,} held-out {unit}s"
    elif certificate.rows:
        cause = f"the held-out {unit}s fall short of it, so it may take a better model"
    else:
        cause = f"no held-out {unit} counts towards it"
    return [f"{name} of {percent(certificate.wanted)} cannot be certified: {cause}."]


def _others(result: Mapping[str, Any]) -> list[Certificate]:
    return [Certificate(**fields) for fields in result["other_certificates"]]


def _seen(certificate: Certificate) -> list[str]:
    if certificate.width is not None:
        return [f"They are typically {plain(certificate.width)} wide."]
    if (observed := certificate.observed) is None:
        return []
    if certificate.costs is not None:
        return [f"Seen: {plain(observed)}, at costs of {certificate.costs}."]
    return [f"Seen: {observed:.1%} of {certificate.rows:,}."]


def _segment_lines(result: Mapping[str, Any]) -> list[tuple[str, str]]:
    """For each column, a heading and a line for each of its segments."""
    lines, segments = [], [each for each in _others(result) if each.segment is not None]
    for column in dict.fromkeys(each.column for each in segments):
        own = [each for each in segments if each.column == column]
        level, width = own[0].coverage, max(len(str(each.segment)) for each in own)
        what = "The error" if level is None else f"The size of {percent(level)} of errors"
        scope = f"with {percent(own[0].confidence)} confidence in all at once"
        scope = "in the held-out period only" if own[0].period else scope
        lines.append(("Segments", f"{what} by {column!r}, {scope}:"))
        for each in own:
            seen = f"{each.observed:.1%}" if level is None else plain(each.observed or 0)
            count = f"{each.rows:,} {each.unit}{'s' * (each.rows != 1)}"
            text = f"{each.segment:<{width}}  at most {_limit(each)} (seen: {seen} on {count})"
            lines.append(("", escape_controls(text)))
    return lines


def _limit(certificate: Certificate) -> str:
    if certificate.metric not in SHARES and certificate.metric != "balanced-error":
        return rounded_up(certificate.bound)
    return (percent_down if certificate.is_lower else percent_up)(certificate.bound)


def evaluation_lines(result: Mapping[str, Any]) -> list[tuple[str, str]]:
    """From the keys that `evaluate --json` prints."""
    certificate = Certificate(**result["certificate"])
    scores, baseline = result["scores"], result["baseline"]
    lines = {"Held out": comparison(certificate, baseline, scores)}
    if shown := _listed(scores):
        lines["Scores"] = ", ".join(shown)
    lines["Bound"] = " ".join([str(certificate), *caveats(result)])
    return [*lines.items(), *_segment_lines(result)]


def _listed(scores: dict[str, float]) -> list[str]:
    return [
        *(f"{name} {plain(scores[key])}" for key, name in _SCORE_NAMES.items() if key in scores),
        *(f"{name} {scores[key]:.1%}" for key, name in _SHARE_NAMES.items() if key in scores),
    ]


def estimate(scores: dict[str, float]) -> str:
    """The cross-validated scores, labelled as such."""
    error = [f"{scores['error']:.1%} error"] if "error" in scores else []
    return f"{', '.join(error + _listed(scores))}, by repeated cross-validation; not certified"


def against_saved(saved: Certificate, disproved: list[Certificate]) -> list[str]:
    """Whether new rows disprove the certificate in the model file, or any of the others."""
    if not disproved:
        return [f"These rows are consistent with the saved bound of {_limit(saved)}."]
    others = [each for each in disproved if each != saved]
    others.sort(key=lambda each: each.metric not in _DECISIONS)
    lines = [f"This saved statement is refuted: {each}" for each in others[:_MOST_NAMED]]
    if len(others) > _MOST_NAMED:
        lines.append(f"So are {len(others) - _MOST_NAMED:,} more.")
    advice = "does worse on these rows than chance can explain. Fit again on rows like these."
    if saved in disproved:
        return [f"The saved bound of {_limit(saved)} is refuted: the model {advice}", *lines]
    return [*lines, f"The model {advice}"]


def comparison(certificate: Certificate, baseline: float, scores: dict[str, float]) -> str:
    """What was observed, beside the constant guess."""
    observed = certificate.observed or 0.0
    if certificate.coverage is not None:
        seen = f"{percent(certificate.coverage)} of errors within {plain(observed)}"
        guess, other = "the mean", plain(baseline)
    else:
        name = "balanced error" if certificate.metric == "balanced-error" else "error"
        seen, guess, other = f"{observed:.1%} {name}", "the commonest class", f"{baseline:.1%}"
    if "weighted_error" in scores:
        seen += f"; weighted, {scores['weighted_error']:.1%}"
        guess, other = "the heaviest class", f"{scores['weighted_baseline']:.1%}"
    elif "weighted_rmse" in scores:
        seen += f"; weighted RMSE {plain(scores['weighted_rmse'])}"
        other = plain(scores["weighted_baseline"])
    latest = " of late" if certificate.period else ""
    return f"{seen}, against {other} for always guessing {guess}{latest}"


def caveats(result: Mapping[str, Any]) -> list[str]:
    """Say so when the chief bound proves nothing, or nothing beyond the baseline."""
    certificate = Certificate(**result["certificate"])
    if certificate.coverage is None and certificate.bound >= 1:
        return ["That is vacuous."]
    # Neither a weighted model nor a moved threshold aims to beat the guess on plain error.
    if "weighted_baseline" in result["scores"] or any(each.is_lower for each in _others(result)):
        return []
    if certificate.bound >= result["baseline"]:
        return ["That does not rule out being no better than the guess."]
    return []


def convergence(summary: Summary) -> str:
    """The duality gap, and what it says."""
    if (gap := summary["duality_gap"]) is None:
        return "none exists for this model"
    return f"{gap:.2g} ({'converged' if summary['converged'] else 'stopped short of convergence'})"


def verdict(summary: Summary, title: str, uncertified: str | None) -> list[str]:
    """The opening of the report."""
    model = f"The model is {', with '.join(filter(None, [title, describe(summary['params'])]))}."
    gap = f"Duality gap: {convergence(summary)}."
    if summary["certificate"] is None or summary["baseline"] is None:
        guess = f"Estimate: {estimate(summary['cross_validation'] or {})}."
        return [no_certificate(uncertified), guess, model, gap]
    certificate, baseline = Certificate(**summary["certificate"]), summary["baseline"]
    rows = f"{certificate.rows:,} held-out {certificate.unit}s"
    claim = " ".join([str(certificate), *caveats(summary)])
    return [
        *(sentence for _, sentence in decision_lines(summary)),
        claim,
        f"On {rows}: {comparison(certificate, baseline, summary['scores'])}.",
        model,
        gap,
    ]
