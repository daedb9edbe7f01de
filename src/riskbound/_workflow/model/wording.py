"""A fit's result in plain sentences."""

from typing import Any

from riskbound._selection.tune import describe
from riskbound._workflow.model.record import Details, Summary
from riskbound.bounds._certificate import Certificate
from riskbound.bounds._wording import percent, percent_up, plain, rounded_up

_SCORE_NAMES = {"auc": "AUC", "log_loss": "log loss", "r2": "R^2", "rmse": "RMSE", "mae": "MAE"}
_SHARE_NAMES = {"precision": "precision", "recall": "recall"}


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
        lines["Bound"] = no_certificate(details["uncertified"])
    else:
        lines |= evaluation_lines(dict(summary))
    lines["Duality gap"] = convergence(summary)
    return aligned([*lines.items(), *(("Note", note) for note in summary["notes"])])


def aligned(lines: list[tuple[str, str]]) -> list[str]:
    """Labels and their text, in two columns."""
    return [f"{label + ':':<13}{text}" for label, text in lines]


def evaluation_lines(result: dict[str, Any]) -> dict[str, str]:
    """From the keys that `evaluate --json` prints."""
    certificate = Certificate(**result["certificate"])
    scores, baseline = result["scores"], result["baseline"]
    lines = {"Held out": comparison(certificate, baseline, scores)}
    if shown := _listed(scores):
        lines["Scores"] = ", ".join(shown)
    lines["Bound"] = " ".join([str(certificate), *caveats(certificate, baseline, scores)])
    return lines


def _listed(scores: dict[str, float]) -> list[str]:
    return [
        *(f"{name} {plain(scores[key])}" for key, name in _SCORE_NAMES.items() if key in scores),
        *(f"{name} {scores[key]:.1%}" for key, name in _SHARE_NAMES.items() if key in scores),
    ]


def estimate(scores: dict[str, float]) -> str:
    """The cross-validated scores, labelled as such."""
    error = [f"{scores['error']:.1%} error"] if "error" in scores else []
    return f"{', '.join(error + _listed(scores))}, by repeated cross-validation; not certified"


def against_saved(saved: Certificate, refuted: bool) -> str:
    """Whether new rows disprove the certificate in the model file."""
    bound = percent_up(saved.bound) if saved.coverage is None else rounded_up(saved.bound)
    if refuted:
        return (
            f"The saved bound of {bound} is refuted: the model does worse on these rows than "
            "chance can explain. Fit again on rows like these."
        )
    return f"These rows are consistent with the saved bound of {bound}."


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


def caveats(certificate: Certificate, baseline: float, scores: dict[str, float]) -> list[str]:
    """Say so when a bound proves nothing, or nothing beyond the baseline."""
    if certificate.coverage is None and certificate.bound >= 1:
        return ["That is vacuous."]
    # A weighted model does not aim to beat the guess on rows that count alike.
    if certificate.bound >= baseline and "weighted_baseline" not in scores:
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
    claim = " ".join([str(certificate), *caveats(certificate, baseline, summary["scores"])])
    return [
        claim,
        f"On {rows}: {comparison(certificate, baseline, summary['scores'])}.",
        model,
        gap,
    ]
