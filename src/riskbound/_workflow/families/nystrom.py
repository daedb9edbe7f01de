"""Putting Nyström features in place of a kernel that could not be fitted on all the rows.

The exact kernel finds gamma and the penalty on a sample. The approximation is then tuned around
them and must itself beat the best other family, since few landmarks can cost much accuracy.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from riskbound._estimators.kernel.nystrom import NystromModel
from riskbound._runtime.progress import announce
from riskbound._workflow.families.registry import KERNEL_RIDGE, Family, entry_cost
from riskbound._workflow.search.halving import Candidate, SearchResult, tune_family
from riskbound._workflow.sources.training import Dataset

# Rows squared times the cost of an entry that an exact SVM may take: 177,000 rows of 16 features.
_EXACT_WORK = 1e12
# With many features the approximation is slow too, so this many rows are always fitted exactly.
_ALWAYS_EXACT = 60_000
# Kernel ridge factorises a matrix of all the rows: 1.2 GB for this many.
_EXACT_RIDGE_ROWS = 12_000
# The features of all the rows should take about 2 GB, within these limits on their number.
_FEATURE_VALUES = 2**29
_LANDMARKS = (256, 1024)
_TUNING_ROWS = 30_000

_LINEAR = {
    "SVC": ("LinearSVC", {"loss": "hinge"}),
    "SVR": ("LinearSVR", {}),
    "KernelRidge": ("Ridge", {}),
}


@dataclass(frozen=True, eq=False)
class Approximate(Family):
    """`estimator` names the linear estimator, and the settings include gamma and landmarks."""

    def build(self, params: Mapping[str, Any]) -> NystromModel:
        given = {**self.settings, **params}
        gamma, landmarks = given.pop("gamma"), given.pop("landmarks")
        return NystromModel(
            Family(self.name, self.title, self.estimator).build(given), gamma, landmarks
        )


def approximate_if_needed(found: SearchResult, training: Dataset, n_rows: int) -> SearchResult:
    """The search's result for a final fit on `n_rows` rows, of which `training` may be a sample."""
    exact = found.winner
    if exact.family.estimator not in _LINEAR or _affordable(exact.family, training, n_rows):
        return found
    family = _approximate(exact, n_rows)
    announce(f"Tuning {family.title}")
    sample = training.head(_TUNING_ROWS)
    folds = sample.folds()[:1]
    stage = [tune_family(family, sample, folds, exact)]
    if others := [
        candidate for candidate in found.candidates if candidate.family.estimator not in _LINEAR
    ]:
        rival = min(others, key=lambda candidate: (-len(candidate.sample), candidate.loss))
        stage.insert(0, tune_family(rival.family, sample, folds, rival))
    entered = [candidate.family for candidate in stage]
    earlier = [candidate for candidate in found.candidates if candidate.family not in entered]
    return SearchResult(
        min(stage, key=lambda candidate: candidate.loss), earlier + stage, found.timed_out
    )


def _affordable(family: Family, training: Dataset, n_rows: int) -> bool:
    if n_rows > len(training):
        return False
    if family is KERNEL_RIDGE:
        return n_rows <= _EXACT_RIDGE_ROWS
    return n_rows <= _ALWAYS_EXACT or n_rows**2 * entry_cost(training.X) <= _EXACT_WORK


def _approximate(exact: Candidate, n_rows: int) -> Approximate:
    family = exact.family
    estimator, settings = _LINEAR[family.estimator]
    landmarks = min(max(_FEATURE_VALUES // n_rows, _LANDMARKS[0]), _LANDMARKS[1])
    shown = {name: family.settings[name] for name in family.shown}
    return Approximate(
        family.name,
        family.title.replace("RBF", "RBF, Nyström"),
        estimator,
        {**settings, **shown, "gamma": exact.params["gamma"], "landmarks": landmarks},
        (*family.shown, "landmarks"),
        note=f"The exact kernel would be too slow or too large on {n_rows:,} rows, so Nyström "
        f"features on at most {landmarks:,} landmarks stand in for it. The duality gap refers to "
        "this approximation. The certificate is for the model as saved.",
    )
