"""The rows of the benchmark, each with the ratio that it should reach."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks import peers, tasks
from benchmarks.data import Dataset
from benchmarks.generated import Generated
from benchmarks.tasks import OURS, Setting

# Growth is measured against this multiple of a set's rows. The second is for the long jobs.
_TENFOLD = 10
_FROM_A_TENTH = 0.1

_EMBEDDINGS = Generated(12_000, 768, signal=3, name="embeddings")


@dataclass(frozen=True)
class Workload:
    """`target` is the fastest peer's time over ours. A kernel row may add `cache_megabytes`."""

    name: str
    table: str
    title: str
    dataset: Dataset | Generated
    task: tasks.Task
    ours: Setting
    peers: Sequence[Setting]
    target: float | None
    growth: float | None = None
    cache_megabytes: int = 200


def ours(estimator: str, form: str, **params: object) -> Setting:
    return Setting(OURS, f"riskbound:{estimator}", form, params)


def _rbf(
    title: str, data: Dataset | Generated, target: float | None, loosest: float, **params: float
) -> Workload:
    """`loosest` starts the peers' ladder: the rung above it does not count on this problem."""
    regression = "epsilon" in params
    name = f"{'svr' if regression else 'rbf'}-{data.name}"
    form = {"news20": "sparse64", "embeddings": "dense32"}.get(data.name, "dense64")
    model = ours("SVR" if regression else "SVC", form, **params)
    forms = dict.fromkeys([f"{form[:-2]}32", form])
    rivals = peers.kernel_machines(params, loosest, list(forms)) if target else []
    return Workload(name, "kernel", title, data, tasks.KernelFit(**params), model, rivals, target)


def _prediction(fit: Workload) -> Workload:
    rivals = [replace(peer, ladder=({"tol": 0.01},)) for peer in fit.peers if "64" in peer.form]
    return replace(
        fit,
        name=f"predict-{fit.dataset.name}",
        title=f"predict 5,000 rows, {fit.title.partition(',')[0]}",
        task=tasks.Prediction(5000),
        peers=rivals,
        target=1.5,
    )


def _powers_of_two(first: int, last: int, step: int = 1) -> list[float]:
    return [2.0**power for power in range(first, last + 1, step)]


def _kernel_ridge() -> Workload:
    params = {"kernel": "rbf", "alpha": 1, "gamma": 1}
    return Workload(
        "kernel-ridge",
        "kernel",
        "kernel ridge, 6,000 x 10, alpha 1, gamma 1",
        Generated(6000, 10),
        tasks.KernelRidgeFit(1, 1),
        ours("KernelRidge", "dense64", **params),
        peers.scikit_learn("kernel_ridge:KernelRidge", params, ["dense32", "dense64"]),
        3,
        cache_megabytes=0,
    )


def _kernel_rows() -> list[Workload]:
    spambase, fashion = Dataset("spambase"), Dataset("fashion", 10_000)
    fits = [
        _rbf("a9a, C 1, gamma 0.05", Dataset("a9a"), 3, 0.05, C=1, gamma=0.05),
        _rbf("cod-rna, C 8, gamma 0.125", Dataset("cod-rna"), 6, 0.1, C=8, gamma=0.125),
        _rbf(
            "letter, 26 classes, C 16, gamma 0.125", Dataset("letter"), 6, 2e-4, C=16, gamma=1 / 8
        ),
        _rbf("Fashion-MNIST, first 10,000, C 10, gamma 0.01", fashion, 3, 2e-3, C=10, gamma=0.01),
    ]
    embeddings = _rbf("embeddings, C 4, gamma 1", _EMBEDDINGS, 2, 0.02, C=4, gamma=1)
    text = Dataset("news20", 4000)
    housing = "SVR, California housing, C 4, gamma 0.25"
    searchers = peers.kernel_machines({}, 5e-3, forms=["dense32"])[::-1]
    search = Workload(
        "search-rbf",
        "kernel",
        "search, spambase, 5 folds, 6 C x 5 gamma",
        spambase,
        tasks.Search({"C": _powers_of_two(-2, 8, 2), "gamma": _powers_of_two(-10, -2, 2)}),
        ours("SVC", "dense64"),
        [replace(peer, ladder=peer.ladder[:1]) for peer in searchers],
        10,
    )
    return [
        _rbf("spambase, C 10, gamma 1/57", spambase, 3, 0.01, C=10, gamma=1 / 57),
        *fits,
        _rbf(housing, Dataset("housing"), 6, 0.05, C=4, gamma=0.25, epsilon=0.1),
        replace(embeddings, cache_megabytes=4096),
        _rbf("news20 binary, 4,000 rows, C 4, gamma 0.5", text, 2.5, 0.01, C=4, gamma=0.5),
        _kernel_ridge(),
        search,
        *map(_prediction, fits),
        _rbf("Skin, C 1, gamma 1/3", Dataset("skin"), None, 0.3, C=1, gamma=1 / 3),
    ]


def _storage(name: str) -> str:
    return "sparse" if name in ("a9a", "news20") else "dense"


def _linear(loss: str, name: str, C: float, target: float, rivals: list[Setting]) -> Workload:
    form = f"{_storage(name)}64"
    if loss == "logistic":
        model = ours("LogisticRegression", form, C=C)
    else:
        model = ours("LinearSVC", form, C=C, loss=loss)
    shown = {"skin": "Skin", "news20": "news20 binary"}.get(name, name)
    return Workload(
        f"{loss.replace('_', '-')}-{name}",
        "linear",
        f"{loss.replace('_', ' ')}, {shown}, C {C}",
        Dataset(name),
        tasks.LinearFit(loss, C),
        model,
        rivals,
        target,
        _TENFOLD,
    )


def _linear_rows() -> list[Workload]:
    hinges = [("a9a", 1, 3), ("cod-rna", 1, 10), ("skin", 1, 10), ("spambase", 10, 8)]
    newton = ("newton-cholesky", "newton-cg", "lbfgs")
    a9a, images = Dataset("a9a"), Dataset("fashion", one_hot=True)
    path = tasks.Search({"C": _powers_of_two(-10, 5)})
    large = [
        (
            "l1-news20",
            "L1 logistic, news20 binary, C 10",
            Dataset("news20"),
            tasks.LinearFit("logistic", 10, l1=True),
            ours("LogisticRegression", "sparse64", C=10, l1_ratio=1),
            peers.l1_logistic(10, "sparse"),
            2,
        ),
        (
            "softmax-fashion",
            "softmax, Fashion-MNIST, first 20,000, C 0.1",
            Dataset("fashion", 20_000),
            tasks.LinearFit("softmax", 0.1),
            ours("LogisticRegression", "dense64", C=0.1),
            peers.softmax(0.1, ["dense32"], newton[1:], loosest=2e-4),
            4,
        ),
        (
            "softmax-news20",
            "softmax, news20, C 10",
            Dataset("newsgroups"),
            tasks.LinearFit("softmax", 10),
            ours("LogisticRegression", "sparse64", C=10),
            peers.softmax(10, ["sparse32"], ["newton-cg", "saga"], loosest=2e-4),
            2,
        ),
        (
            "search-hinge",
            "search, hinge, a9a, 5 folds, 16 C",
            a9a,
            path,
            ours("LinearSVC", "sparse64", loss="hinge"),
            peers.hinge_search(),
            10,
        ),
        (
            "search-logistic",
            "search, logistic, a9a, 5 folds, 16 C",
            a9a,
            path,
            ours("LogisticRegression", "sparse64"),
            peers.logistic_search(),
            3,
        ),
        (
            "ridge-news20",
            "ridge, news20 binary",
            Dataset("news20"),
            tasks.LinearFit("squared", 1),
            ours("Ridge", "sparse64", alpha=1),
            peers.ridge(1, ["sparse32", "sparse64"]),
            1.5,
        ),
        (
            "ridge-embeddings",
            "ridge, embeddings",
            _EMBEDDINGS,
            tasks.LinearFit("squared", 1),
            ours("Ridge", "dense32", alpha=1),
            peers.ridge(1, ["dense32"]),
            1.2,
        ),
        (
            "ridge-fashion",
            "ridge, Fashion-MNIST, 60,000 rows, 10 targets",
            images,
            tasks.LinearFit("squared", 1),
            ours("Ridge", "dense64", alpha=1),
            peers.ridge(1),
            0.9,
        ),
        (
            "search-ridge",
            "ridge, the same, leave-one-out over 30 penalties",
            images,
            tasks.LeaveOneOut(np.logspace(-2, 4, 30).tolist()),
            ours("Ridge", "dense64"),
            peers.ridge_search(),
            10,
        ),
    ]
    return [
        *[
            _linear("hinge", name, C, target, peers.hinge(C, _storage(name)))
            for name, C, target in [*hinges, ("news20", 1, 1.5)]
        ],
        _linear("squared_hinge", "a9a", 1, 2, peers.squared_hinge(1)),
        _linear("logistic", "a9a", 1, 3, peers.logistic(1, ["dense32", "sparse64"], newton)),
        _linear("logistic", "news20", 1, 2, peers.logistic(1, ["sparse32"], newton[1:])),
        *[Workload(name, "linear", *rest, _FROM_A_TENTH) for name, *rest in large],
    ]


def _boosting(name: str, target: float) -> Workload:
    params = {"n_estimators": 200, "random_state": 0}
    forms = dict.fromkeys([f"{_storage(name)}32", "dense32"])
    return Workload(
        f"boost-{name}",
        "boosting",
        f"AdaBoost, 200 stumps, {name}",
        Dataset(name),
        tasks.Boosting(),
        ours("AdaBoostClassifier", f"{_storage(name)}64", **params),
        peers.scikit_learn("ensemble:AdaBoostClassifier", params, list(forms)),
        target,
    )


def _epochs(name: str) -> Workload:
    params = {"max_iter": 20, "tol": None, "random_state": 0}
    forms = [f"{_storage(name)}{bits}" for bits in (64, 32)]
    return Workload(
        f"sgd-{name}",
        "boosting",
        f"SGD, hinge, 20 epochs, {name}",
        Dataset(name),
        tasks.Epochs(),
        ours("SGDClassifier", forms[0], **params),
        peers.scikit_learn("linear_model:SGDClassifier", params, forms),
        1,
    )


WORKLOADS = [
    *_kernel_rows(),
    *_linear_rows(),
    *[_boosting(*row) for row in [("spambase", 40), ("cod-rna", 50), ("a9a", 30)]],
    *map(_epochs, ["cod-rna", "a9a"]),
]
