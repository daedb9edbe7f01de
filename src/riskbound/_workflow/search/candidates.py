"""Running the families in turn, within the time limit."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from riskbound._runtime.cluster import current_client
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.progress import announce, forecast
from riskbound._runtime.threads import thread_count
from riskbound._workflow.families.family import Candidate, Family, Unsuited
from riskbound._workflow.families.linear import RIDGE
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
_PILOT_ROWS = 5_000


def compare(families: list[Family], source: Source, options: FitOptions) -> Comparison:
    """Each family's best candidate, the simplest first. The first always gets a result."""
    prepared, alone = source.prepared, len({family.name for family in families}) == 1
    training, metric = prepared.training, prepared.metric
    plain = TargetTransform.of(training, metric)
    weighted = plain.apply(training) if training.n_classes else training
    common = None if alone else training.folds()
    runs = _runs(families, source, plain, alone)
    costs = [family.cost(training) for family, *_ in runs]
    found: list[Candidate] = []
    start, cut_short = time.monotonic(), False
    for place, (family, transform, own) in enumerate(runs):
        if found and out_of_time():
            cut_short = True
            break
        done, left = sum(costs[:place]), sum(costs[place:])
        announce(f"Tuning {family.title}", _BAR[0] + (_BAR[1] - _BAR[0]) * done / (done + left))
        pace = (time.monotonic() - start + 1) / (done + thread_count())
        forecast(partial(_best_so_far, found, weighted, metric), min(pace * left, seconds_left()))
        try:
            with time_limit(max(costs[place] / left, _LEAST_SHARE) * seconds_left()):
                data, feature_map = own.encoded(family.encoding)
                candidate = tune_family(family.adapted(data, options, alone), data, source, common)
                cut_short |= out_of_time()
        except Unsuited as reason:
            if family.name in options.model:
                raise InputError(
                    f"--model {family.name} does not suit this table: {reason}."
                ) from None
            continue
        found.append(
            replace(candidate, transform=transform, inputs=feature_map, median=metric == "mae")
        )
    if cut_short:
        warn("The time limit cut the search short, so this is the best model found so far.")
    return Comparison(found, weighted, metric)


def _runs(
    families: list[Family], source: Source, plain: TargetTransform, alone: bool
) -> list[tuple[Family, TargetTransform, Inputs]]:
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
        (family, each, inputs[id(each)])
        for family in families
        # The target's own units come first, since they make the simplest model.
        for each in (
            sorted(scales, key=lambda one: one is not plain) if family is RIDGE else scales[:1]
        )
    ]


def _best_so_far(found: list[Candidate], data: Dataset, metric: str) -> str:
    if not found:
        return ""
    comparison = Comparison(found, data, metric)
    return f"best {comparison.loss_name} {comparison.losses(comparison.best_weights()).mean():.4g}"
