"""A proximal Newton step's subproblem (see `lasso`), by coordinate descent on the columns of X.

Three things make it quick on text. With one output the intercept is eliminated, which centres the
columns and so removes what they all have in common. Short columns, which cost little and are often
near copies, are visited more often. And sweeps are combined by Anderson's extrapolation.
"""

from collections import deque

import numpy as np

from riskbound._matrices.matrix import Matrix, hessian_times
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array
from riskbound._solvers.linear.envelope import clip
from riskbound._solvers.linear.factors import cholesky_inverse

_MOST_SWEEPS = 100
# Descent ends once a sweep gains less than this share of all that has been gained.
_SETTLED = 2e-3
# A column this many times the mean length is visited once a sweep, and a shorter one more often.
_LONG, _MOST_VISITS = 8, 4
_SWEEPS_COMBINED = 3
# Centring cancels digits, so it leaves a column at least this share of its curvature.
_LEAST_SPREAD = 1e-12
# What is known of a coefficient, side by side.
_GRADIENT, _THRESHOLD, _RIDGE, _START, _CURVATURE, _MEAN, _REACH = range(7)


def solve(
    matrix: Matrix,
    places: Array,
    curvature: Array,
    coupling: Array | None,
    ridge: Array,
    gradient: Array,
    thresholds: Array,
    start: Array,
    radius: float,
) -> tuple[Array, int]:
    """The minimiser over the columns at `places`, the last being the constant; and the sweeps.

    Arrays have a row for each output. No coefficient moves by more than half its size plus what
    would change the scores of its column's typical entry by `radius`.
    """
    outputs, width = start.shape
    columns = matrix.by_columns(places, np.asarray(curvature.any(axis=0)))
    known = np.zeros((outputs, width, 8))
    known[..., :4] = np.stack([gradient, thresholds, ridge, start], axis=-1)
    sums, sizes = _survey(*columns, curvature, np.sqrt(curvature[0]), known[..., _CURVATURE])
    known[..., _REACH] = radius / sizes + np.abs(start) / 2
    moving = (start != 0) | (np.abs(gradient) > thresholds) | (thresholds == 0)
    total = float(sums[-1]) if coupling is None else 0.0
    if total > 0:
        moving[0, -1], own = False, known[0]
        own[:, _MEAN] = sums / total
        own[:, _GRADIENT] -= own[:, _MEAN] * gradient[0, -1]
        spread = own[:, _CURVATURE] - sums * own[:, _MEAN]
        own[:, _CURVATURE] = np.maximum(spread, _LEAST_SPREAD * own[:, _CURVATURE])
    order = np.random.default_rng(0).permutation(np.flatnonzero(moving))
    lengths = (columns.ends - columns.starts)[order % width]
    long = min(_LONG * lengths.sum() / max(1, len(order)), lengths.max(initial=0))
    visits = np.sqrt(long / lengths.clip(1)).clip(1)
    order = np.concatenate([order[visits >= n] for n in range(1, _MOST_VISITS + 1)])

    model = _Model(known.reshape(-1, 8), curvature, coupling, total)
    state, history = model.first_state(), deque[tuple[Array, Array]](maxlen=_SWEEPS_COMBINED)
    scales, gained = np.sqrt(model.known[:, _CURVATURE]), 0.0
    for sweeps in range(1, _MOST_SWEEPS + 1):  # noqa: B007
        before, state = state, state.copy()
        gain = _sweep(*columns, curvature, coupling, total, model.known, order, *model.parts(state))
        best, level = state, model.parts(state)[-1]
        gained += gain
        if gain <= _SETTLED * gained or out_of_time():
            break
        history.append((state, scales * (state[: start.size] - before[: start.size])))
        if len(history) > 1:
            state = min(state, _extrapolate(history), key=model.value)
    x = best[: start.size].reshape(start.shape)
    if total > 0:
        x[0, -1] -= (gradient[0, -1] + level[0]) / total
    return x, sweeps


def _extrapolate(history: deque[tuple[Array, Array]]) -> Array:
    """The affine combination of the states whose sweeps' steps cancel best."""
    steps = np.array([step for _, step in history])
    shares = cholesky_inverse(steps @ steps.T)(np.ones(len(steps)))
    shares /= shares.sum()
    return np.asarray(sum(share * state for share, (state, _) in zip(shares, history, strict=True)))


class _Model:
    """The subproblem's objective. A state is one vector, since all its parts are affine in x."""

    def __init__(
        self, known: Array, curvature: Array, coupling: Array | None, total: float
    ) -> None:
        self.known, self.curvature, self.coupling, self.total = known, curvature, coupling, total
        shared = 0 if coupling is None else curvature.shape[1]
        self._ends = np.cumsum([len(known), curvature.size, shared, 1]).tolist()

    def first_state(self) -> Array:
        state = np.zeros(self._ends[-1])
        state[: len(self.known)] = self.known[:, _START]
        return state

    def parts(self, state: Array) -> tuple[Array, Array, Array, Array]:
        """x, A (x - start), and its sums over outputs by coupling and over rows by curvature."""
        a, b, c, _ = self._ends
        return state[:a], state[a:b].reshape(self.curvature.shape), state[b:c], state[c:]

    def value(self, state: Array) -> float:
        (x, change, _, level), known = self.parts(state), self.known
        step = x - known[:, _START]
        if self.coupling is None:
            square = np.vdot(change, change) - (level[0] ** 2 / self.total if self.total else 0)
        else:
            square = np.vdot(change, hessian_times(self.curvature, self.coupling, change))
        penalty = known[:, _THRESHOLD] @ (np.abs(x) - np.abs(known[:, _START]))
        return float(
            step @ (known[:, _GRADIENT] + known[:, _RIDGE] * step / 2) + penalty + square / 2
        )


@compiled(reorder=True)
def _survey(
    values: Array,
    rows: Array,
    starts: Array,
    ends: Array,
    curvature: Array,
    roots: Array,
    diagonal: Array,
) -> tuple[Array, Array]:
    """Fill the Hessian's diagonal; return each column's sum by curvature, and its typical entry.

    With one output, also multiply the entries by `roots`, which spares every sweep the curvature.
    """
    sums, sizes = np.zeros(len(starts)), np.ones(len(starts))
    for j in range(len(starts)):
        squares = 0.0
        for output in range(len(curvature)):
            first = second = squares = 0.0
            for entry in range(starts[j], ends[j]):
                weighted = curvature[output, rows[entry]] * values[entry]
                first += weighted
                second += weighted * values[entry]
                squares += values[entry] * values[entry]
            sums[j], diagonal[output, j] = first, second
        if squares > 0:
            sizes[j] = np.sqrt(squares / (ends[j] - starts[j]))
        if len(curvature) == 1:
            for entry in range(starts[j], ends[j]):
                values[entry] *= roots[rows[entry]]
    return sums, sizes


@compiled(reorder=True, allocates=False)
def _sweep(
    values: Array,
    rows: Array,
    starts: Array,
    ends: Array,
    curvature: Array,
    coupling: Array | None,
    total: float,
    known: Array,
    order: Array,
    x: Array,
    change: Array,
    shared: Array,
    level: Array,
) -> float:
    """Minimise over each coefficient in `order`, updating the state. Returns the gain."""
    gain = 0.0
    for k in order:
        output, j = (0, k) if coupling is None else divmod(k, len(starts))
        start, limit, own = known[k, _START], known[k, _THRESHOLD], change[output]
        slope = known[k, _GRADIENT] + known[k, _RIDGE] * (x[k] - start) - known[k, _MEAN] * level[0]
        first, last = starts[j], ends[j]
        for entry in range(first, last):
            row = rows[entry]
            product = own[row]
            if coupling is not None:
                link = coupling[output, row]
                product = curvature[output, row] * product - link * (shared[row] - link * product)
            slope += values[entry] * product
        second_derivative = known[k, _CURVATURE] + known[k, _RIDGE]
        trial = x[k] * second_derivative - slope
        best = (trial - clip(trial, -limit, limit)) / (second_derivative + 1e-300)
        best = clip(best, start - known[k, _REACH], start + known[k, _REACH])
        step = best - x[k]
        if step == 0 or (second_derivative == 0 and limit == 0):
            continue
        gain -= step * (slope + second_derivative * step / 2) + limit * (abs(best) - abs(x[k]))
        x[k] = best
        level[0] += step * known[k, _MEAN] * total
        for entry in range(first, last):
            row = rows[entry]
            own[row] += step * values[entry]
            if coupling is not None:
                shared[row] += step * values[entry] * coupling[output, row]
    return gain
