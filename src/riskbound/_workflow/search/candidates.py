"""Running the families in turn, within the time limit."""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from riskbound._runtime.cluster import current_client
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.progress import announce, forecast
from riskbound._runtime.threads import thread_count
from riskbound._workflow.families.family import Candidate, Family, Unsuited
from riskbound._workflow.families.linear import RIDGE, LinearFamily
from riskbound._workflow.families.transform import TargetTransform, log_origin
from riskbound._workflow.options import FitOptions
from riskbound._workflow.search.blend import Comparison
from riskbound._workflow.search.inputs import Inputs
from riskbound._workflow.search.tuning import tune_family
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

# The share of the progress bar that the search fills.
_BAR = (0.05, 0.85)
# Under a time limit a family's share follows its cost, but none is starved.
_LEAST_SHARE = 0.1
_PILOT_ROWS, _TRIAL_ROWS = 5_000, 2_000
# With more classes than this a row is dear, and a trial takes half as many.
_MANY_CLASSES = 10


class _Run(NamedTuple):
    """A family on one scale of the target. A `trial` is on a small sample."""

    family: Family
    transform: TargetTransform
    inputs: Inputs
    trial: bool = False


def compare(families: list[Family], source: Source, options: FitOptions) -> Comparison:
    """Each family's best candidate, the simplest first. The first always gets a result."""
    prepared, alone = source.prepared, len({family.name for family in families}) == 1
    training, metric = prepared.training, prepared.metric
    plain = TargetTransform.of(training, metric)
    weighted = plain.apply(training) if training.n_classes else training
    common = None if alone else training.folds()
    runs = _trials_first(_runs(families, source, plain, alone), training)
    trial_rows = _TRIAL_ROWS // (1 + (training.n_classes > _MANY_CLASSES))
    costs = [run.family.cost(training.head(trial_rows) if run.trial else training) for run in runs]
    found: dict[tuple[Family, int], Candidate] = {}
    start, cut_short = time.monotonic(), False
    for place, (family, transform, inputs, trial) in enumerate(runs):
        key, so_far = (family, id(transform)), Comparison(list(found.values()), weighted, metric)
        if key in found and len(found) > 1 and (out_of_time() or so_far.is_hopeless(found[key])):
            del found[key]
            continue
        if found and out_of_time():
            cut_short = True
            continue
        done, left = sum(costs[:place]), sum(costs[place:])
        announce(f"Tuning {family.title}", _BAR[0] + (_BAR[1] - _BAR[0]) * done / (done + left))
        pace = (time.monotonic() - start + 1) / (done + thread_count())
        forecast(partial(_best_so_far, so_far), min(pace * left, seconds_left()))
        # A family on trial may well drop out, so no time is set aside for it.
        wanting = sum(costs[place : max(place + 1, len(runs) - sum(run.trial for run in runs))])
        try:
            with time_limit(max(costs[place] / wanting, _LEAST_SHARE) * seconds_left()):
                data, feature_map = inputs.encoded(family.encoding)
                data, folds = (data.head(trial_rows), None) if trial else (data, common)
                candidate = tune_family(family.adapted(data, options, alone), data, source, folds)
                cut_short |= out_of_time()
        except Unsuited as reason:
            if family.name in options.model:
                message = f"--model {family.name} does not suit this table: {reason}."
                raise InputError(message) from None
            continue
        found[key] = replace(
            candidate, transform=transform, inputs=feature_map, median=metric == "mae"
        )
    if cut_short:
        warn("The time limit cut the search short, so this is the best model found so far.")
    return Comparison(list(found.values()), weighted, metric)


def _trials_first(runs: list[_Run], training: Dataset) -> list[_Run]:
    """A dear linear search is first made on a sample, and on all the rows only after the others."""
    rivals = any(run.family.budgeted for run in runs) and not training.is_wide_text
    dear = [
        run
        for run in runs
        if rivals and isinstance(run.family, LinearFamily) and len(training) > 2 * _TRIAL_ROWS
    ]
    return [run._replace(trial=run in dear) for run in runs] + dear


def _runs(
    families: list[Family], source: Source, plain: TargetTransform, alone: bool
) -> list[_Run]:
    """Each family with the scale of the target that it gets.

    A skewed quantity goes on a log scale if that helps ridge regression, judged in its own units.
    Linear models are cheap enough to try both, but keep the target's units when named alone.
    """
    encoder, training, metric = (
        source.prepared.encoder,
        source.prepared.training,
        source.prepared.metric,
    )
    scales = [plain]
    # The fits over partitions take the target as it is.
    local = len(training) == len(source) and current_client() is None
    wanted = local and not training.n_classes and (not alone or families[0].budgeted)
    if wanted and (origin := log_origin(training.y)) is not None:
        scales.append(TargetTransform.of(training, metric, origin))
        pilot = training.head(_PILOT_ROWS)
        tried = [
            replace(RIDGE.tune(each.apply(pilot), pilot.folds(), None), transform=each)
            for each in scales
        ]
        comparison = Comparison(tried, training, metric)
        losses = [comparison.losses(each).mean() for each in np.eye(2)]
        scales = scales[:: -1 if losses[1] < losses[0] else 1]
    inputs = {id(each): Inputs(encoder, each.apply(training)) for each in scales}
    return [
        _Run(family, each, inputs[id(each)])
        for family in families
        # The target's own units come first, since they make the simplest model.
        for each in (
            sorted(scales, key=lambda one: one is not plain) if family is RIDGE else scales[:1]
        )
    ]


def _best_so_far(comparison: Comparison) -> str:
    if not comparison.candidates or not len(comparison.rows):
        return ""
    return f"best {comparison.loss_name} {comparison.losses(comparison.best_weights()).mean():.4g}"
