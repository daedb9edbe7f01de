"""Kernel ridge within the span of m landmarks, by preconditioned conjugate gradients.

With K the kernel between rows and landmarks, and L L' the landmarks' own kernel matrix as float32
factorises it, it minimises sum_i weight_i (y_i - (K a)_i)^2 + alpha |L'a|^2. That is ridge on the
features K L'^-1, whose moments the landmarks estimate as (total weight / m) L'L. This is the
preconditioner of Falkon (Rudi, Carratino and Rosasco, 2017), to which more rows may be added. A
large K is recomputed in every pass, so memory is two m x m matrices, and the rows may be on disk.

Steps are taken in float32. Between runs of them a float64 pass gives the gradient g in the
features' coordinates, and so the duality gap of this problem: P - D = |g|^2 / alpha.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riskbound._functions.expansion import KernelExpansion
from riskbound._kernels.evaluate import Pairing
from riskbound._kernels.gram import ComputedGram
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.originals import originals
from riskbound._kernels.projection import Projector
from riskbound._kernels.rows import Rows, RowTransform
from riskbound._matrices.partitions import Partition, Partitions, StreamedPartitions
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array, Features
from riskbound._solvers.ridge.exact import lower_triangle
from riskbound._solvers.ridge.problem import RidgeFit, add_up, column_dots
from riskbound._solvers.ridge.triangular import (
    OutOfTime,
    backward,
    cholesky,
    clear_upper,
    forward,
    solve,
)
from riskbound._solvers.solution import Reason, Stop

# Added to the landmarks' diagonal, and raised until float32 can factorise it.
_FIRST_JITTER = 1e-5
# A block of kernel values of this shape fits the second-level cache.
_BLOCK_ROWS, _BLOCK_LANDMARKS = 192, 1024
_PANEL, _SAMPLE_ROWS = 384, 1536
# The float32 kernel values of rows in memory are kept between passes, up to 512 MiB of them.
MOST_KEPT_VALUES = 2**27
# A run of float32 steps ends once it has shrunk the squared gradient by this factor.
_RUN_GAIN = 1e-10

# Turns a partition's y into (rows, outputs).
Targets = Callable[[Array], Array]


def as_columns(y: Array) -> Array:
    return y.reshape(len(y), -1)


def fit_nystrom(
    rows: Partition | Partitions,
    basis: KernelExpansion,
    alpha: float,
    stop: Stop,
    targets: Targets = as_columns,
    sample: Features | None = None,
) -> tuple[KernelExpansion, RidgeFit]:
    """Find the coefficients for `basis`, whose vectors are the landmarks. Copies are dropped.

    The kernel is "rbf" or "laplace", and `alpha` is positive. An iteration is a pass over the rows.
    Raises OutOfTime if the time limit passes before the first. A `sample` of other rows improves
    the preconditioner.
    """
    frame = RowTransform.around(basis.vectors, basis.kernel)
    landmarks = basis.vectors[np.unique(originals(frame.rows(basis.vectors)))]
    count = landmarks.shape[0]
    require_memory(8 * count**2, f"A kernel fit on {count:,} landmarks", "Use fewer landmarks.")
    exact = _Pass(basis.kernel, basis.projector, frame, frame.rows(landmarks), targets)
    gram = ComputedGram(basis.kernel, exact.landmarks)
    rough = replace(exact, landmarks=exact.landmarks.in_float32())
    if isinstance(rows, Partition):
        rough = replace(rough, kept={} if len(rows) * count <= MOST_KEPT_VALUES else None)
        rows = StreamedPartitions.of(rows)
    rough = exact if gram.rough is gram else rough
    lower = clear_upper(_jittered_factor(partial(lower_triangle, gram.rough, count), _FIRST_JITTER))
    # Only the direction of a step matters, so the moments are left at the scale of their rows.
    sampled = count + (0 if sample is None else sample.shape[0])
    shift = max(_FIRST_JITTER, alpha * sampled / float(rows.total(_total_weight)))
    preconditioner = _jittered_factor(partial(_moments, lower, rough, sample), shift)
    fit = _Solver(rows, lower, preconditioner, alpha, stop).solve(exact, rough, basis.intercept)
    return replace(basis, vectors=landmarks, coef=np.ascontiguousarray(fit.coef.T)), fit


@dataclass(frozen=True)
class _Pass:
    """Sums over a partition's rows, in the float type of `landmarks`."""

    kernel: Kernel
    projector: Projector | None
    frame: RowTransform
    landmarks: Rows
    targets: Targets
    kept: dict[int, list[tuple[slice, Array]]] | None = None

    def __call__(self, coef: Array, intercept: Array | None, part: Partition) -> Array:
        """K'W r, above a last row r'W r. r is y - intercept - K coef, or K coef without one."""
        dtype = self.landmarks.values.dtype
        coef = coef.astype(dtype)

        def term(rows: slice) -> Array:
            out_of_time()
            kept = {} if self.kept is None else self.kept
            if (strips := kept.get(rows.start)) is None:
                strips = kept[rows.start] = self.strips(part.X[rows])
            residuals = np.array([strip @ coef[run] for run, strip in strips], float).sum(axis=0)
            if intercept is not None:
                residuals = self.targets(part.y[rows]) - intercept - residuals
            weighted = (part.weights[rows, None] * residuals).astype(dtype)
            sums = [(weighted.T @ strip).T for _, strip in strips]
            return np.vstack([*sums, column_dots(weighted, residuals)], dtype=np.float64)

        return add_up(term, blocks(len(part), _BLOCK_ROWS))

    def strips(self, X: Features) -> list[tuple[slice, Array]]:
        """The rows' kernel values, for one run of landmarks after another."""
        packed = self.frame.rows(X if self.projector is None else self.projector(X))
        if self.landmarks.values.dtype == np.float32:
            packed = packed.in_float32()
        pairing = Pairing(self.kernel, packed, self.landmarks)
        rows, vectors = np.arange(X.shape[0]), np.arange(len(self.landmarks.squares))
        runs = blocks(len(vectors), _BLOCK_LANDMARKS)
        return [(run, pairing.block(rows, vectors[run])) for run in runs]


def _total_weight(part: Partition) -> Array:
    return np.asarray(part.weights.sum())


class _Solver:
    def __init__(
        self, partitions: Partitions, lower: Array, preconditioner: Array, alpha: float, stop: Stop
    ) -> None:
        self._partitions, self._alpha, self._stop = partitions, alpha, stop
        self._lower, self._preconditioner, self._passes = lower, preconditioner, 0

    def solve(self, exact: _Pass, rough: _Pass, intercept: Array) -> RidgeFit:
        coef = np.zeros((len(self._lower), len(intercept)))
        best, gradient = self._measure(rough, coef, intercept)
        while not (reason := self._finished(best)):
            step = self._conjugate_gradients(rough, gradient, best.objectives)
            fit, new_gradient = self._measure(exact, best.coef + step, intercept)
            slow = not fit.gaps.sum() < best.gaps.sum() / 2
            if fit.objectives.sum() < best.objectives.sum() or not slow:
                best, gradient = fit, new_gradient
            if slow and rough is exact:
                reason = self._finished(best) or Reason.STALLED
                break
            rough = exact if slow else rough
        passes = np.full(len(intercept), self._passes)
        return replace(best, iterations=passes, reasons=[reason] * len(intercept))

    def _finished(self, fit: RidgeFit) -> Reason | None:
        if fit.relative_gaps().max() <= self._stop.tol:
            return Reason.CONVERGED
        # The first run is always made, as there is no model without it.
        return self._stop.exhausted(self._passes) if self._passes > 1 else None

    def _sums(self, rows: _Pass, coef: Array, intercept: Array | None) -> Array:
        self._passes += 1
        return self._partitions.total(partial(rows, coef, intercept))

    def _measure(self, exact: _Pass, coef: Array, intercept: Array) -> tuple[RidgeFit, Array]:
        """The objectives and gaps, and minus half the gradient in the features' coordinates."""
        sums = self._sums(exact, coef, intercept)
        weights, pulled = _penalty_terms(self._lower, coef)
        gradient = self._triangular(forward, sums[:-1] - self._alpha * pulled)
        objectives = sums[-1] + self._alpha * column_dots(weights, weights)
        gaps = column_dots(gradient, gradient) / self._alpha
        return RidgeFit(coef, intercept, objectives, gaps), gradient

    def _triangular(self, substitute: Callable[[Array, Array], Array], right: Array) -> Array:
        rows = np.array(right.T, self._lower.dtype, order="C")
        return substitute(self._lower, rows).T.astype(np.float64)

    def _conjugate_gradients(self, rows: _Pass, residual: Array, objectives: Array) -> Array:
        """A step for the landmarks' coefficients."""
        step, direction = np.zeros_like(residual), np.zeros_like(residual)
        floor, previous = _RUN_GAIN * column_dots(residual, residual), np.ones(len(objectives))
        while True:
            scaled = solve(self._preconditioner, residual).astype(np.float64)
            energy = column_dots(residual, scaled)
            direction = scaled + _ratio(energy, previous) * direction
            coef = self._triangular(backward, direction)
            sums = self._sums(rows, coef, None)
            curved = self._triangular(forward, sums[:-1]) + self._alpha * direction
            length = _ratio(energy, column_dots(direction, curved))
            step += length * coef
            residual, objectives = residual - length * curved, objectives - length * energy
            goal = np.maximum(floor, self._alpha * self._stop.tol / 2 * objectives)
            # The pass that measures the result counts too.
            if not np.any(column_dots(residual, residual) > goal) or self._stop.exhausted(
                self._passes + 1
            ):
                return step
            previous = energy


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros_like(above), where=below > 0))


def _jittered_factor(build: Callable[[], Array], jitter: float) -> Array:
    """The factor of the matrix plus the least multiple of I, from `jitter` up, that allows one."""
    while True:
        matrix = build()
        np.fill_diagonal(matrix, matrix.diagonal() + jitter)
        try:
            return cholesky(matrix, may_stop=True)
        except np.linalg.LinAlgError:
            if jitter > len(matrix):
                raise
            jitter = max(10 * jitter, _FIRST_JITTER)
            del matrix


def _moments(lower: Array, rows: _Pass, sample: Features | None) -> Array:
    """The lower triangle of F'F, where F has the features of the landmarks and of the sample."""
    moments, panels = np.zeros(lower.shape, lower.dtype), blocks(len(lower), _PANEL)

    def add(features: Array, panel: slice) -> None:
        if out_of_time():
            raise OutOfTime
        moments[panel, : panel.stop] += features[:, panel].T @ features[:, : panel.stop]

    def features_of(X: Features) -> Array:
        return forward(lower, np.hstack([strip for _, strip in rows.strips(X)]))

    # The landmarks' features are the rows of L.
    parallel_map(lambda panel: add(lower[panel.start :], panel), panels)
    for some in (
        [] if sample is None else (sample[run] for run in blocks(sample.shape[0], _SAMPLE_ROWS))
    ):
        parts = [some[run] for run in blocks(some.shape[0], _PANEL)]
        parallel_map(partial(add, np.vstack(parallel_map(features_of, parts))), panels[::-1])
    return moments


def _penalty_terms(lower: Array, coef: Array) -> tuple[Array, Array]:
    """L'coef and L L'coef, in float64."""
    weights, panels = np.zeros_like(coef), blocks(len(lower), _PANEL)
    for panel in panels:
        weights[: panel.stop] += lower[panel, : panel.stop].T @ coef[panel]
    return weights, np.vstack([lower[one, : one.stop] @ weights[: one.stop] for one in panels])
