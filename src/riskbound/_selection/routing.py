"""scikit-learn's metadata routing, for a search with an estimator, a splitter and scorers."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from riskbound._selection.scoring import named_scorings
from riskbound._selection.structural_risk import MARGIN_BOUND

_SCORER = "scorer_"


class Routed(NamedTuple):
    """The arguments of each consumer. `weights` go to the fit and to every scorer alike."""

    weights: Any
    fit: dict[str, Any]
    score: dict[str, dict[str, Any]]
    split: dict[str, Any]


def routing_enabled() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def router_of(search: Any) -> MetadataRouter:
    router = MetadataRouter(owner=search)
    router.add(
        estimator=search.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
    )
    router.add(splitter=search.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    scoring = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
    for name, how in _metrics(search).items():
        router.add(method_mapping=scoring, **{_SCORER + name: check_scoring(search.estimator, how)})
    return router


def route_fit(search: Any, metadata: dict[str, Any]) -> Routed:
    """Share out the arguments of the search's `fit`. One that nobody asked for is an error."""
    given = {name: value for name, value in metadata.items() if value is not None}
    routed = process_routing(search, "fit", **given)
    fit, split = dict(routed["estimator"]["fit"]), dict(routed["splitter"]["split"])
    score = {name: dict(routed[_SCORER + name]["score"]) for name in _metrics(search)}
    weights = fit.get("sample_weight")
    # A path applies one set of weights to the last step and to the scores, and to nothing else.
    alike = all(each.get("sample_weight") is weights for each in score.values())
    if alike and not isinstance(get_routing_for_object(search.estimator), MetadataRouter):
        for arguments in (fit, *score.values()):
            arguments.pop("sample_weight", None)
    else:
        weights = None
    return Routed(weights, fit, {name: each for name, each in score.items() if each}, split)


def route_score(search: Any, metric: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """The arguments of the search's `score` that one metric's scorer asked for."""
    return dict(process_routing(search, "score", **metadata)[_SCORER + metric]["score"])


def _metrics(search: Any) -> dict[str, Any]:
    return {} if search.scoring == MARGIN_BOUND else named_scorings(search.scoring)
