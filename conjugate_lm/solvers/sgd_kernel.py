"""One compiled epoch of stochastic gradient descent, on dense or CSR rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from conjugate_lm.base import Array
from conjugate_lm.base.compiled import compiled

LOSSES = ("squared_error", "huber", "epsilon_insensitive", "hinge", "log_loss", "modified_huber")
SQUARED, HUBER, INSENSITIVE, HINGE, LOG, MODIFIED_HUBER = range(6)
_LOOK_AHEAD = 4


class Settings(NamedTuple):
    """The objective is the mean loss + l1·‖w‖₁ + ½·l2·‖w‖²."""

    loss: int
    epsilon: float
    l1: float
    l2: float
    intercept: bool


# numba has no prefetch, and this raw LLVM earns its place: 10 epochs on 200,000 rows of 50
# entries took 0.28 s with it and 0.56 s without when dense, and 0.56 s and 1.22 s when sparse.
@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    """Start loading an address. Shuffled rows would otherwise each wait for main memory."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(types.uintp), generate


@compiled(reassociate=True)
def _fetch(array: Any, start: int, stop: int) -> None:
    """Prefetch each 64-byte cache line of array[start:stop], up to the first kilobyte."""
    first = np.int64(array.ctypes.data) + start * array.itemsize
    for address in range(first, first + min((stop - start) * array.itemsize + 63, 1024), 64):
        _prefetch(np.uintp(address))


@compiled(reassociate=True)
def loss_and_slope(kind: int, epsilon: float, score: float, y: float) -> tuple[float, float]:
    """Return the loss, and its derivative in the score. Classes are ±1."""
    error, margin = score - y, score * y
    if kind == SQUARED or (kind == HUBER and abs(error) <= epsilon):
        return error * error / 2, error
    if kind == HUBER:
        return epsilon * (abs(error) - epsilon / 2), math.copysign(epsilon, error)
    if kind == INSENSITIVE:
        if abs(error) <= epsilon:
            return 0.0, 0.0
        return abs(error) - epsilon, math.copysign(1, error)
    if kind == LOG:
        odds = math.exp(-abs(margin))
        return math.log1p(odds) - min(margin, 0.0), -y * (odds if margin > 0 else 1.0) / (1 + odds)
    if margin > 1:
        return 0.0, 0.0
    if kind == HINGE:
        return 1 - margin, -y
    if margin < -1:
        return -4 * margin, -4 * y
    return (1 - margin) ** 2, -2 * y * (1 - margin)


@compiled(reassociate=True)
def loss_at_zero(settings: Settings, y: Array, weights: Array | None) -> float:
    """Return the total loss of predicting 0."""
    total = 0.0
    for i in range(len(y)):
        weight = 1.0 if weights is None else weights[i]
        total += weight * loss_and_slope(settings.loss, settings.epsilon, 0.0, y[i])[0]
    return total


@compiled(reassociate=True)
def _apply_l1(w: Array, applied: Array, j: Any, cumulative: float, scale: float) -> None:
    """Apply the l1 shrinkage that a slope has not yet had, stopping at zero.

    This is the cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009).
    """
    old = w[j]
    shrunk = max(0.0, old - (cumulative + applied[j]) / scale) if old > 0 else old
    w[j] = min(0.0, old + (cumulative - applied[j]) / scale) if old < 0 else shrunk
    applied[j] += (w[j] - old) * scale


@compiled(reassociate=True)
def _column(columns: Any, first: Any, k: Any) -> Any:
    """Return the column of entry k in the row that starts at `first`."""
    if columns is None:
        return k
    return np.uint64(columns[first + k])


@compiled(reassociate=True)
def epoch(
    values: Array,
    columns: Any,
    starts: Any,
    order: Any,
    targets: Array,
    weights: Array | None,
    rates: Array,
    settings: Settings,
    w: Array,
    l1_applied: Array,
    intercept: float,
    l1_cumulative: float,
) -> tuple[float, float, float]:
    """Visit the rows in `order`. Return their total loss, `intercept` and `l1_cumulative`.

    `values`, `columns` and `starts` are CSR arrays; `columns` is None for dense rows. `targets`,
    `weights` and `rates` are already in that order. `w` and `l1_applied` change in place.
    """
    # The slopes are scale·w, so that l2 shrinkage costs one multiplication.
    scale, total = 1.0, 0.0
    for step in range(len(order)):
        ahead = order[min(step + _LOOK_AHEAD, len(order) - 1)]
        further = order[min(step + 2 * _LOOK_AHEAD, len(order) - 1)]
        _fetch(starts, further, further)
        _fetch(values, starts[ahead], starts[ahead + 1])
        if columns is not None:
            _fetch(columns, starts[ahead], starts[ahead + 1])

        row, rate = order[step], rates[step]
        weight = 1.0 if weights is None else weights[step]
        # Unsigned indices spare the check for negative ones, which would prevent vectorising.
        first = np.uint64(starts[row])
        length = np.uint64(starts[row + 1] - starts[row])
        score = 0.0
        for k in range(length):
            score += values[first + k] * w[_column(columns, first, k)]
        score = scale * score + intercept
        loss, slope = loss_and_slope(settings.loss, settings.epsilon, score, targets[step])
        total += weight * loss

        scale *= max(0.0, 1 - rate * settings.l2)
        if scale < 1e-9:
            w *= scale
            scale = 1.0
        move = -rate * weight * slope
        if move != 0:
            intercept += move if settings.intercept else 0.0
            move /= scale
            for k in range(length):
                w[_column(columns, first, k)] += move * values[first + k]
        if settings.l1 > 0:
            l1_cumulative += rate * settings.l1
            for k in range(length):
                _apply_l1(w, l1_applied, _column(columns, first, k), l1_cumulative, scale)
    w *= scale
    if settings.l1 > 0:
        for j in range(len(w)):
            _apply_l1(w, l1_applied, j, l1_cumulative, 1.0)
    return total, intercept, l1_cumulative
