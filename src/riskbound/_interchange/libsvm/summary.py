"""svm-train's account of each machine that it solved, worked out from the coefficients."""

from collections.abc import Iterator

import numpy as np

from riskbound._functions.expansion import KernelExpansion
from riskbound._interchange.libsvm.messages import laplace_notice
from riskbound._interchange.libsvm.model import REGRESSORS, Pair
from riskbound._interchange.libsvm.training import Options, Trained
from riskbound._runtime.threads import use_threads
from riskbound._runtime.types import Array

# A coefficient this close to its bound, relatively, is counted as on it.
_ON_BOUND = 1e-6


def training_summary(trained: Trained, labels: Array, options: Options) -> Iterator[str]:
    """The lines that svm-train prints without -q."""
    model = trained.model
    if options.svm_type in REGRESSORS and model.probA is not None:
        yield laplace_notice(model, gap=" ")
    with use_threads(None):
        for pair, rho, iterations in zip(model.pairs(), model.rho, trained.iterations, strict=True):
            yield f"optimization finished, #iter = {iterations}"
            yield from _machine(trained, pair, rho, labels, options)
    if model.label is not None:
        yield f"Total nSV = {len(trained.support)}"


def _machine(
    trained: Trained, pair: Pair, rho: float, labels: Array, options: Options
) -> Iterator[str]:
    rows, coef = trained.support[pair.vectors][pair.coef != 0], pair.coef[pair.coef != 0]
    sums, sizes = _kernel_sums(trained, rows, coef), np.abs(coef)
    objective = coef @ sums / 2
    bound = np.full(len(coef), 1.0 if options.svm_type == "one_class" else options.C)
    if trained.model.label is not None:
        classes = trained.model.label[list(pair.classes)]
        count = np.isin(labels, classes).sum()
        if options.svm_type == "nu_svc":
            bound[:] = equivalent = sizes.sum() / (options.nu * count)
            yield f"C = {equivalent:f}"
        else:
            first, second = (options.C * options.weights.get(label, 1) for label in classes)
            bound, objective = np.where(coef > 0, first, second), objective - sizes.sum()
            if first == second:
                yield f"nu = {sizes.sum() / (first * count):f}"
    bounded = sizes >= (1 - _ON_BOUND) * bound
    if options.svm_type == "epsilon_svr":
        objective += options.p * sizes.sum() - coef @ labels[rows]
        yield f"nu = {sizes.sum() / (options.C * len(labels)):f}"
    elif options.svm_type == "nu_svr":
        objective -= coef @ labels[rows]
        # Free vectors lie on the tube, and bounded ones outside it.
        distances = np.abs(labels[rows] - sums + rho)
        width = min(distances, default=0) if bounded.all() else distances[~bounded].mean()
        yield f"epsilon = {width:f}"
    yield f"obj = {objective:f}, rho = {rho:f}"
    yield f"nSV = {len(coef)}, nBSV = {bounded.sum()}"


def _kernel_sums(trained: Trained, rows: Array, coef: Array) -> Array:
    if trained.model.kernel_type == "precomputed":
        return np.asarray(trained.X[np.ix_(rows, rows)] @ coef)
    if len(rows) == 0:
        return coef
    vectors = trained.X[rows]
    expansion = KernelExpansion(trained.model.kernel, vectors, coef[None], np.zeros(1))
    return expansion.scores(vectors)[:, 0]
