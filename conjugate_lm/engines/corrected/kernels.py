"""Compiled loops over rows, made for each family. They vectorise over points, the last axis."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from conjugate_lm.base import Array
from conjugate_lm.base.compiled import compiled
from conjugate_lm.base.elementary import exp, log1p
from conjugate_lm.engines.corrected.polynomials import OPTIONS
from conjugate_lm.model import Family

_MOST_STEPS, _LAST_STEP = 40, 0.5


class Kernels(NamedTuple):
    total: Callable[..., Any]
    integrate: Callable[..., Any]


@functools.cache
def kernels_of(family: type[Family]) -> Kernels:
    """Compile the loops around a family's own formulas."""
    log_kernel, derivatives = map(
        register_jitable(**OPTIONS), (family.log_kernel, family.derivatives)
    )
    is_log_concave = family.is_log_concave

    def total(rows: Array, eta: Array, shape: Array) -> Array:
        """Sum the kernels of `rows`, which hold y, size and count."""
        sums = np.zeros(eta.shape[1])
        for row in range(len(rows)):
            y, size, count = rows[row, 0], rows[row, 1], rows[row, 2]
            for p in range(len(sums)):
                sums[p] += count * log_kernel(y, size, eta[row, p], (shape[0, p], shape[-1, p]))
        return sums

    def integrate(
        rows: Array,
        Z: Array,
        starts: np.ndarray,
        guide: Array,
        eta: Array,
        shape: Array,
        root: Array,
        rule: Array,
        shifts: np.ndarray,
        effects: Array,
        weights: Array,
    ) -> Array:
        """Fill each level's `effects` and `weights`; return its integral as a log and a factor."""
        k, points = Z.shape[1], eta.shape[1]
        line, pull, weight = np.empty(points), np.empty(points), np.empty(points)
        vectors, matrices = np.empty((5, k, 1, points)), np.empty((5, k, k, points))
        here, gradient, centre = vectors[0], vectors[1], vectors[2]
        curvature, spread, turn = matrices[0], matrices[1], matrices[2]
        integral, reach = np.empty((2, len(starts) - 1, points)), np.empty(k)
        for level in range(len(starts) - 1):
            first, last = starts[level], starts[level + 1]
            reach.fill(0.0)
            for step in range(_MOST_STEPS):
                gradient.fill(0.0)
                curvature.fill(0.0)
                for row in range(first, last):
                    y, size, count = rows[row, 0], rows[row, 1], rows[row, 2]
                    if step:
                        _line(Z, eta, row, here, line)
                        for p in range(points):
                            score, own = derivatives(y, size, line[p], (shape[0, p], shape[-1, p]))
                            weight[p] = count * own
                            pull[p] = count * (score + own * (line[p] - eta[row, p]))
                    else:
                        # The working regression is nearly right, and needs no exponentials.
                        for p in range(points):
                            weight[p] = count * guide[row, 0]
                            pull[p] = weight[p] * (guide[row, 1] - eta[row, p])
                    for a in range(k):
                        reach[a] = max(reach[a], abs(Z[row, a]) * (1 if is_log_concave else size))
                        for p in range(points):
                            gradient[a, 0, p] += Z[row, a] * pull[p]
                        for b in range(k):
                            for p in range(points):
                                curvature[a, b, p] += Z[row, a] * Z[row, b] * weight[p]
                _normal(curvature, gradient, root, spread, turn, centre, matrices[3], matrices[4])
                _product(turn, centre, gradient if step else here)
                if step and _moved(here, gradient, curvature, reach, shape[-1], is_log_concave):
                    break
            for node in range(weights.shape[1]):
                logs = weights[level, node]
                _node(
                    node,
                    rule,
                    shifts[level],
                    centre,
                    spread,
                    turn,
                    here,
                    logs,
                    vectors[3],
                    vectors[4],
                )
                for a in range(k):
                    for p in range(points):
                        effects[a, level, node, p] = here[a, 0, p]
                for row in range(first, last):
                    y, size, count = rows[row, 0], rows[row, 1], rows[row, 2]
                    _line(Z, eta, row, here, line)
                    for p in range(points):
                        logs[p] += count * log_kernel(y, size, line[p], (shape[0, p], shape[-1, p]))
            _normalise(weights[level], spread, integral[0, level], integral[1, level])
        return integral

    for kernel in total, integrate:
        # The cache tells compiled functions apart by name.
        kernel.__qualname__ = f"{family.__name__}_{kernel.__name__}"
    return Kernels(*map(compiled(contract=True), (total, integrate)))


@compiled(inline=True)
def _line(Z: Array, eta: Array, row: int, effects: Array, line: Array) -> None:
    for p in range(len(line)):
        line[p] = eta[row, p] + Z[row, 0] * effects[0, 0, p]
    for a in range(1, len(effects)):
        for p in range(len(line)):
            line[p] += Z[row, a] * effects[a, 0, p]


@compiled(contract=True)
def _product(left: Array, right: Array, out: Array) -> None:
    """Multiply a matrix at each point by another."""
    out.fill(0.0)
    for a in range(len(left)):
        for b in range(len(left)):
            for c in range(right.shape[1]):
                for p in range(out.shape[2]):
                    out[a, c, p] += left[a, b, p] * right[b, c, p]


@compiled(contract=True)
def _transposed_product(left: Array, right: Array, out: Array) -> None:
    out.fill(0.0)
    for a in range(len(left)):
        for b in range(len(left)):
            for c in range(right.shape[1]):
                for p in range(out.shape[2]):
                    out[a, c, p] += left[b, a, p] * right[b, c, p]


@compiled(contract=True)
def _normal(
    curvature: Array,
    gradient: Array,
    root: Array,
    spread: Array,
    turn: Array,
    centre: Array,
    precision: Array,
    scratch: Array,
) -> None:
    """Join a quadratic to the prior. The effects are then ``turn @ (centre + t)``, for normal t.

    In units of the prior's root they are ``spread @ (centre + t)``, with `spread` triangular.
    """
    (k, _, points), shared = root.shape, scratch[0]
    _product(curvature, root, scratch)
    _transposed_product(root, scratch, precision)
    # Gram-Schmidt, with the precision as the inner product.
    spread.fill(0.0)
    for column in range(k):
        for p in range(points):
            spread[column, column, p], shared[column, p] = 1.0, 1 + precision[column, column, p]
        for earlier in range(column):
            shared[earlier].fill(0.0)
            for a in range(earlier + 1):
                for p in range(points):
                    shared[earlier, p] += spread[a, earlier, p] * precision[a, column, p]
            for a in range(earlier + 1):
                for p in range(points):
                    spread[a, column, p] -= spread[a, earlier, p] * shared[earlier, p]
            for p in range(points):
                shared[column, p] -= shared[earlier, p] ** 2
        for a in range(column + 1):
            for p in range(points):
                spread[a, column, p] /= np.sqrt(max(shared[column, p], 1.0))
    _product(root, spread, turn)
    _transposed_product(turn, gradient, centre)


@compiled(contract=True)
def _moved(
    here: Array, there: Array, curvature: Array, reach: Array, sigma: Array, is_damped: bool
) -> bool:
    """Take Newton's step, and say whether it was short enough at every point."""
    length, squares = np.zeros(len(sigma)), np.zeros(len(sigma))
    for a in range(len(here)):
        for p in range(len(sigma)):
            step = there[a, 0, p] - here[a, 0, p]
            length[p] += abs(step) * reach[a] / sigma[p]
            squares[p] += step * step * curvature[a, a, p]
    # What the step leaves is about half its square, which must be small beside the sd.
    long = 0
    for p in range(len(sigma)):
        long += length[p] ** 2 * max(squares[p] / 4, 1.0) > _LAST_STEP**2
    for a in range(len(here) * bool(long)):
        for p in range(len(sigma)):
            # Curvature grows at most as exp(length), so this share of a step cannot overshoot.
            share = log1p(length[p]) / (length[p] + 1e-300) if is_damped else 1.0
            here[a, 0, p] += share * (there[a, 0, p] - here[a, 0, p])
    return not long


@compiled(contract=True)
def _node(
    node: int,
    rule: Array,
    shifts: np.ndarray,
    centre: Array,
    spread: Array,
    turn: Array,
    effects: Array,
    logs: Array,
    place: Array,
    white: Array,
) -> None:
    """Fill one node's effects, and the log of its width times their prior density."""
    logs.fill(0.0)
    for a in range(len(centre) - 1, -1, -1):
        node, digit = divmod(node, len(rule))
        for p in range(len(logs)):
            place[a, 0, p] = centre[a, 0, p] + rule[digit, shifts[a, p], 0]
            logs[p] += rule[digit, shifts[a, p], 1]
    _product(turn, place, effects)
    _product(spread, place, white)
    for a in range(len(centre)):
        for p in range(len(logs)):
            logs[p] -= white[a, 0, p] ** 2 / 2


@compiled(contract=True)
def _normalise(weights: Array, spread: Array, highest: Array, total: Array) -> None:
    """Turn logs into weights that sum to 1. The integral is `total` times exp(`highest`)."""
    highest.fill(-1e300)
    total.fill(0.0)
    for node in range(len(weights)):
        for p in range(len(total)):
            weights[node, p] = weights[node, p] if weights[node, p] > -1e300 else -1e300
            highest[p] = max(highest[p], weights[node, p])
    for node in range(len(weights)):
        for p in range(len(total)):
            weights[node, p] = exp(weights[node, p] - highest[p])
            total[p] += weights[node, p]
    for node in range(len(weights)):
        for p in range(len(total)):
            weights[node, p] /= total[p]
    for a in range(len(spread)):
        for p in range(len(total)):
            total[p] *= spread[a, a, p]
