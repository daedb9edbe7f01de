"""A fit's result in plain sentences."""

from typing import Any

from riskbound._selection.tune import describe
from riskbound._workflow.record import Summary
from riskbound.bounds._certificate import Certificate
from riskbound.bounds._wording import percent

_SCORE_NAMES = {"auc": "AUC", "r2": "R^2", "rmse": "RMSE"}

NO_CERTIFICATE = (
    "There is no certificate: --refit trained on every row, so none was left to test on."
)


def summary_lines(summary: Summary, title: str, by_default: bool) -> list[str]:
    """The few lines that `fit` and `show` print."""
    classes, rows = summary["classes"], summary["rows"]
    kind = "regression" if classes is None else f"classification, {len(classes)} classes"
    lines = {
        "Target": f"{summary['target']} ({kind}{'; the last column' if by_default else ''})",
        "Rows": f"{rows['train']:,} to train, {rows['holdout']:,} held out",
        "Model": f"{title}; {describe(summary['params'])}",
    }
    if summary["threshold"] is not None:
        lines["Threshold"] = (
            f"predicts {summary['positive']} above a probability of {summary['threshold']:.3g}"
        )
    if summary["certificate"] is None:
        lines["Bound"] = NO_CERTIFICATE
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
    lines = {"Held out": comparison(certificate, result["baseline"])}
    shown = {name: result["scores"].get(key) for key, name in _SCORE_NAMES.items()}
    if scores := [f"{name} {value:.4g}" for name, value in shown.items() if value is not None]:
        lines["Scores"] = ", ".join(scores)
    lines["Bound"] = " ".join([str(certificate), *caveats(certificate, result["baseline"])])
    return lines


def comparison(certificate: Certificate, baseline: float) -> str:
    """What was observed, beside the constant guess."""
    observed = certificate.observed or 0.0
    if certificate.coverage is not None:
        return (
            f"{percent(certificate.coverage)} of errors within {observed:.4g}, "
            f"against {baseline:.4g} for always guessing the mean"
        )
    name = "balanced error" if certificate.metric == "balanced-error" else "error"
    return f"{observed:.1%} {name}, against {baseline:.1%} for always guessing the commonest class"


def caveats(certificate: Certificate, baseline: float) -> list[str]:
    """Say so when a bound proves nothing, or nothing beyond the baseline."""
    if certificate.coverage is None and certificate.bound >= 1:
        return ["That is vacuous."]
    return ["That does not rule out being no better than the guess."] * (
        certificate.bound >= baseline
    )


def convergence(summary: Summary) -> str:
    """The duality gap, and what it says."""
    if (gap := summary["duality_gap"]) is None:
        return "none exists for this model"
    return f"{gap:.2g} ({'converged' if summary['converged'] else 'stopped short of convergence'})"


def verdict(summary: Summary, title: str) -> list[str]:
    """The opening of the report."""
    model = f"The model is {title}, with {describe(summary['params'])}."
    gap = f"Duality gap: {convergence(summary)}."
    if summary["certificate"] is None or summary["baseline"] is None:
        return [NO_CERTIFICATE, model, gap]
    certificate, baseline = Certificate(**summary["certificate"]), summary["baseline"]
    rows = f"{certificate.rows:,} held-out {certificate.unit}s"
    claim = " ".join([str(certificate), *caveats(certificate, baseline)])
    return [claim, f"On {rows}: {comparison(certificate, baseline)}.", model, gap]
