"""Running the families in turn, within the time limit, on each scale of the target."""

import time
from dataclasses import replace
from functools import partial

from riskbound._runtime.cluster import current_client
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.progress import announce, forecast
from riskbound._runtime.threads import thread_count
from riskbound._workflow.families.family import Candidate, Family, Unsuited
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


def compare(families: list[Family], source: Source, options: FitOptions) -> Comparison:
    """Each family's best candidate, the simplest first. The first always gets a result."""
    prepared, alone = source.prepared, len({family.name for family in families}) == 1
    training, metric = prepared.training, prepared.metric
    plain = TargetTransform.of(training, metric)
    weighted = plain.apply(training) if training.n_classes else training
    common = None if alone else training.folds()
    origin = log_origin(training.y) if _may_take_logs(source) else None
    transforms = [plain] + [TargetTransform.of(training, metric, origin)] * (origin is not None)
    inputs = [Inputs(prepared.encoder, each.apply(training)) for each in transforms]
    runs = [
        (family, transform, own)
        for family in families
        for transform, own in zip(transforms, inputs, strict=True)
        # Named alone, a linear model keeps its coefficients in the target's units.
        if transform is plain or family.budgeted or not alone
    ]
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


def _may_take_logs(source: Source) -> bool:
    """The fits over partitions take the target as it is."""
    training = source.prepared.training
    return not training.n_classes and len(training) == len(source) and current_client() is None


def _best_so_far(found: list[Candidate], data: Dataset, metric: str) -> str:
    if not found:
        return ""
    comparison = Comparison(found, data, metric)
    return f"best {comparison.loss_name} {comparison.losses(comparison.best_weights()).mean():.4g}"
