"""Choosing the family and its settings by cross-validation on growing samples.

Every family is tuned on a small sample. Those that are clearly behind drop out, and the rest go
on to four times the rows, searching only around their last best settings. No decision looks at
the clock unless there is a time limit, so a seed fixes the result.
"""

import math
from dataclasses import dataclass

from riskbound._estimators.path import Fold
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit, without_time_limit
from riskbound._runtime.progress import announce
from riskbound._workflow.families.family import Candidate, Family
from riskbound._workflow.families.linear import LinearFamily
from riskbound._workflow.sources.training import Dataset

_FIRST_ROWS = 2_000
_GROWTH = 4
# A sample within this factor of all the rows is skipped for them.
_NEARLY_ALL = 1.6
# More rows than this no longer move the best regularisation.
MOST_TUNING_ROWS = 200_000
# A family drops out when it trails the leader by this many standard errors of the difference.
_CLEARLY_BEHIND = 2.0
# Losses that agree to this many decimals are tied, and the simpler family leads.
_TIE_DIGITS = 8
# The share of the progress bar that the search fills.
_BAR = (0.05, 0.85)


@dataclass(frozen=True)
class SearchResult:
    """`candidates` has each family's last candidate."""

    winner: Candidate
    candidates: list[Candidate]
    timed_out: bool


def successive_halving(families: list[Family], training: Dataset) -> SearchResult:
    """Run the search within the ambient deadline; the first family always gets a result."""
    last: dict[Family, Candidate] = {}
    running: list[Candidate] = []
    sizes = _sample_sizes(len(training), min(f.max_tuning_rows(training) for f in families))
    done, timed_out = 0, False
    for size in sizes:
        alive = [candidate.family for candidate in running] or families
        if running and _settled(running, size):
            break
        sample = training.head(size)
        folds = sample.folds()
        stage: list[Candidate] = []
        for place, family in enumerate(alive):
            if last and out_of_time():
                timed_out = True
                break
            share = (done + size * place / len(alive)) / sum(sizes)
            announce(f"Tuning {family.title}", _BAR[0] + (_BAR[1] - _BAR[0]) * share)
            # At first all get equal time; later the leaders get more.
            sharers = min(2, len(alive) - place) if running else len(alive) - place
            with time_limit(seconds_left() / sharers):
                candidate = tune_family(family, sample, folds, last.get(family))
                cut = out_of_time()
            timed_out |= cut
            if cut and not candidate.converged:
                # A larger sample's verdict counts only if the leader so far took part in it.
                if running and place == 0:
                    break
                if running:
                    continue
                # On the first, small sample one candidate is finished, or it would be misjudged.
                with without_time_limit():
                    candidate = family.retest(candidate, sample, folds)
            stage.append(candidate)
            last[family] = candidate
        if not stage:
            break
        stage.sort(
            key=lambda candidate: (
                round(candidate.loss, _TIE_DIGITS),
                families.index(candidate.family),
            )
        )
        running = _survivors(stage, first=not running)
        done += size
    return SearchResult(running[0], list(last.values()), timed_out)


def _sample_sizes(n_rows: int, affordable: float) -> list[int]:
    """Growing sizes that end at all the rows, and start where every family can be tuned."""
    most = min(n_rows, MOST_TUNING_ROWS)
    size = int(min(_FIRST_ROWS, affordable))
    sizes: list[int] = []
    while size * _NEARLY_ALL < most or (not sizes and most > affordable):
        sizes.append(size)
        size *= _GROWTH
    return [*sizes, most]


def _settled(running: list[Candidate], size: int) -> bool:
    """Whether a sample of this size would cost too much for what it could still change."""
    limits = [candidate.family.max_tuning_rows(candidate.sample) for candidate in running]
    if len(running) == 1:
        # Where a search is dear enough to be limited, doubling the rows is not worth another.
        tuned_enough = math.isfinite(limits[0]) and size <= 2 * running[0].path["rows"]
        return size > limits[0] or tuned_enough
    # One candidate costs far less than a search, so families are compared beyond their limits.
    return size > _GROWTH * min(limits)


def _survivors(stage: list[Candidate], first: bool) -> list[Candidate]:
    """Those not clearly behind, best first.

    Flexible families gain most from more rows, so at first they are only set against each other.
    """
    flexible = [candidate for candidate in stage if not isinstance(candidate.family, LinearFamily)]
    return [
        candidate
        for candidate in stage
        if not _clearly_behind(
            candidate, flexible[0] if first and candidate in flexible else stage[0]
        )
    ]


def _clearly_behind(candidate: Candidate, leader: Candidate) -> bool:
    """Both were tested on the same rows, so the comparison is paired."""
    difference = candidate.losses - leader.losses
    return bool(difference.mean() > _CLEARLY_BEHIND * difference.std() / math.sqrt(len(difference)))


def tune_family(
    family: Family, sample: Dataset, folds: list[Fold], previous: Candidate | None
) -> Candidate:
    """Tune the family on this sample or, where that is too dear, test its last best settings."""
    if previous is not None and len(sample) > family.max_tuning_rows(sample):
        return family.retest(previous, sample, folds)
    return family.tune(sample, folds, previous)
