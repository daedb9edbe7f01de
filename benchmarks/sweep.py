"""The sweep: five models on shapes that each differ from a base in one respect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmarks import peers, tasks
from benchmarks.generated import Generated
from benchmarks.tasks import Setting
from benchmarks.workloads import Workload, ours

_BASE = Generated(20_000, 100)
_TEXT = Generated(20_000, 50_000, words=60)
# A kernel machine gets this share of a shape's rows, within these limits.
_KERNEL_SHARE, _KERNEL_ROWS = 0.2, range(600, 10_001)


@dataclass(frozen=True)
class Shape:
    title: str
    data: Generated = _BASE
    C: float = 4
    bits: int = 64


SHAPES = {
    "base": Shape("20,000 x 100, noisy, C 4"),
    "tall": Shape("200,000 x 10", Generated(200_000, 10)),
    "square": Shape("4,000 x 1,000", Generated(4000, 1000)),
    "wide": Shape("600 x 5,000", Generated(600, 5000)),
    "float32": Shape("float32", bits=32),
    "classes": Shape("10 classes", replace(_BASE, classes=10)),
    "easy": Shape("easy labels", replace(_BASE, signal=30)),
    "small-c": Shape("C 0.04", C=0.04),
    "large-c": Shape("C 100", C=100),
    "sparse": Shape("sparse, 50,000 x 1,000, 2%", Generated(50_000, 1000, words=25)),
    "one-hot": Shape("one-hot, 30,000 x 12,000", Generated(30_000, 12_000, 16, categories=True)),
    "text": Shape("sparse, 20,000 x 50,000, 0.1%", _TEXT),
    "text-classes": Shape("sparse, 0.1%, 10 classes", replace(_TEXT, classes=10)),
    "text-small-c": Shape("sparse, 0.1%, C 0.04", _TEXT, C=0.04),
    "text-large-c": Shape("sparse, 0.1%, C 100", _TEXT, C=100),
}
MODELS = {
    "logistic": "logistic, L2",
    "l1": "logistic, L1",
    "hinge": "hinge",
    "ridge": "ridge",
    "rbf": "RBF SVM",
}


def _cells(shape: Shape) -> Iterator[tuple[str, Generated, tasks.Task, Setting, list[Setting]]]:
    """Each model's peers are the two or three settings that tend to win on such data."""
    data, C = shape.data, shape.C
    storage = "sparse" if data.words else "dense"
    form, single = f"{storage}{shape.bits}", f"{storage}32"
    logistic = ours("LogisticRegression", form, C=C)
    if data.classes > 2:
        solvers = ["newton-cg", "saga"] if data.words else ["lbfgs"]
        rivals = peers.softmax(C, [single], solvers, loosest=1e-3)
        yield "logistic", data, tasks.LinearFit("softmax", C), logistic, rivals
    else:
        rivals = peers.softmax(C, [single], ["lbfgs"], loosest=1e-3)
        if data.words:
            rivals = peers.logistic(C, [], [])
        yield "logistic", data, tasks.LinearFit("logistic", C), logistic, rivals
        lasso = tasks.LinearFit("logistic", C, l1=True)
        yield "l1", data, lasso, logistic.having(l1_ratio=1), peers.l1_logistic(C, storage)
        hinge = ours("LinearSVC", form, C=C, loss="hinge")
        yield "hinge", data, tasks.LinearFit("hinge", C), hinge, peers.hinge(C, storage)[:2]
    targets = replace(data, one_hot=data.classes > 2)
    ridge, rivals = ours("Ridge", form, alpha=1 / C), peers.ridge(1 / C, [single])
    yield "ridge", targets, tasks.LinearFit("squared", C), ridge, rivals
    rows = min(max(round(_KERNEL_SHARE * data.rows), _KERNEL_ROWS[0]), _KERNEL_ROWS[-1])
    params = {"C": C, "gamma": 1}
    rivals = peers.kernel_machines(params, 0.02, [single])[: 2 if data.words else 1]
    machine = ours("SVC", form, **params)
    yield "rbf", replace(data, rows=rows), tasks.KernelFit(**params), machine, rivals


SWEEP = [
    Workload(f"sweep-{model}-{name}", "sweep", f"{MODELS[model]}, {shape.title}", *cell, 1)
    for name, shape in SHAPES.items()
    for model, *cell in _cells(shape)
]
