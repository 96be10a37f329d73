"""Compiled coordinate descent on ½‖b − A w‖² + l1·‖w‖₁ + ½·l2·‖w‖².

Throughout, ``correlation = Aᵀ(b − A w)`` is that of each column with the residual, and `goal`
is the duality gap to reach.
"""

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.base.compiled import compiled


@compiled(reassociate=True)
def duality_gap(
    w: Array, correlation: Array, rounding: Array, rss: float, l1: float, l2: float
) -> float:
    """Bound how far the objective is above its minimum. `rounding` is that of each correlation."""
    largest = l1_norm = squares = inner = excess = 0.0
    for j in range(len(w)):
        net = correlation[j] - l2 * w[j]
        largest = max(largest, abs(net) - rounding[j])
        l1_norm += abs(w[j])
        squares += w[j] ** 2
        inner += w[j] * net
        excess += max(abs(correlation[j]) - l1, 0.0) ** 2
    # As a lasso on augmented rows, whose dual point is the residual scaled to be feasible.
    scale = l1 / largest if largest > l1 else 1.0
    gap = (1 - scale) ** 2 * (rss + l2 * squares) / 2 + l1 * l1_norm - scale * inner
    if l2 > 0:
        # The elastic net's own Fenchel dual has no constraint, so the residual serves as it is.
        gap = min(gap, l1 * l1_norm - l2 * squares / 2 - inner + excess / (2 * l2))
    return max(gap, 0.0)


@compiled(reassociate=True)
def _soft_threshold(value: float, l1: float) -> float:
    if value > l1:
        return value - l1
    if value < -l1:
        return value + l1
    return 0.0


@compiled(reassociate=True)
def _set_coefficient(gram: Array, w: Array, correlation: Array, j: int, value: float) -> None:
    change = value - w[j]
    w[j] = value
    if change:
        for i in range(len(w)):
            correlation[i] -= change * gram[j, i]


@compiled(reassociate=True)
def _solve_on_support(gram: Array, w: Array, correlation: Array, l1: float, l2: float) -> bool:
    """Step towards the exact minimiser with the current signs; say whether it was reached.

    Correlated columns make single coordinates crawl, and this jumps to the end.
    """
    support = np.flatnonzero(w)
    k = len(support)
    lower, step = np.zeros((k, k)), np.zeros(k)
    rows, step_size = k, 1.0
    # A Cholesky factor of the support's Gram matrix, and forward substitution, a row at a time.
    for a in range(k):
        j = support[a]
        rest = correlation[j] - l2 * w[j] - l1 * np.sign(w[j])
        for b in range(a + 1):
            entry = gram[j, support[b]] + (l2 if a == b else 0.0)
            for c in range(b):
                entry -= lower[a, c] * lower[b, c]
            if b < a:
                lower[a, b] = entry / lower[b, b]
                rest -= lower[a, b] * step[b]
        if entry <= 1e-13 * gram[j, j]:
            # This column is a combination of earlier ones: slide along that flat direction,
            # downhill in the penalty, until some coefficient vanishes.
            step[:] = 0.0
            step[a] = np.sign(rest) if abs(rest) > 1e-9 * l1 else -np.sign(w[j])
            lower[a, a], rows, step_size = 1.0, a + 1, np.inf
            break
        lower[a, a] = np.sqrt(entry)
        step[a] = rest / lower[a, a]
    # Back substitution.
    for a in range(rows - 1, -1, -1):
        step[a] /= lower[a, a]
        for c in range(a):
            step[c] -= lower[a, c] * step[a]
    # Stop where the first coefficient would change sign.
    blocker = -1
    for a in range(rows):
        value = w[support[a]]
        if l1 > 0 and step[a] * value < 0 and -value / step[a] < step_size:
            step_size, blocker = -value / step[a], a
    if np.isfinite(step_size):
        for a in range(rows):
            j = support[a]
            _set_coefficient(
                gram, w, correlation, j, 0.0 if a == blocker else w[j] + step_size * step[a]
            )
    return blocker < 0


@compiled(reassociate=True)
def _sweeps_per_solve(nonzero: int, p: int) -> int:
    """Return the number of sweeps that cost about as much as one solve on the support."""
    return max(5, nonzero * nonzero // (3 * p))


@compiled(reassociate=True)
def descend_gram(
    gram: Array,
    target: Array,
    total: float,
    w: Array,
    l1: float,
    l2: float,
    goal: float,
    max_iter: int,
    polish: bool,
) -> tuple[int, float]:
    """Improve `w` in place, given AᵀA, Aᵀb and bᵀb. Return the sweeps made and the gap."""
    p = len(w)
    correlation = target.copy()
    for j in range(p):
        value, w[j] = w[j], 0.0
        _set_coefficient(gram, w, correlation, j, value)
    rounding = 1e-15 * np.sqrt(np.diag(gram) * total)
    gap, next_solve = np.inf, _sweeps_per_solve(np.count_nonzero(w), p)
    solved = False
    for sweep in range(1, max_iter + 1):
        nonzero, moved = 0, 0.0
        for j in range(p):
            if gram[j, j] > 0:
                value = _soft_threshold(correlation[j] + gram[j, j] * w[j], l1) / (gram[j, j] + l2)
                if value != w[j]:
                    moved += gram[j, j] * (value - w[j]) ** 2
                    _set_coefficient(gram, w, correlation, j, value)
                nonzero += value != 0
        rss = total
        for j in range(p):
            rss -= w[j] * (target[j] + correlation[j])
        gap = duality_gap(w, correlation, rounding, max(rss, 0.0), l1, l2)
        # A small gap can still leave weakly determined coefficients on the move.
        if gap <= goal and (moved * total <= goal * goal or solved or sweep == max_iter):
            if not polish:
                return sweep, gap
            polish, next_solve = False, sweep
        if sweep == next_solve and sweep < max_iter:
            for _ in range(10):
                solved = _solve_on_support(gram, w, correlation, l1, l2)
                if solved:
                    break
            next_solve += _sweeps_per_solve(nonzero, p)
    return max_iter, gap


@compiled()
def descend_path(
    gram: Array,
    target: Array,
    total: float,
    l1s: Array,
    l2s: Array,
    goal: float,
    max_iter: int,
    polish: bool,
) -> tuple[Array, np.ndarray, Array]:
    """Run `descend_gram` along a path, free of the GIL. Return coefficients, sweeps and gaps."""
    w, coefs = np.zeros(len(target)), np.empty((len(target), len(l1s)))
    sweeps, gaps = np.empty(len(l1s), np.int64), np.empty(len(l1s))
    for i in range(len(l1s)):
        sweeps[i], gaps[i] = descend_gram(
            gram, target, total, w, l1s[i], l2s[i], goal, max_iter, polish
        )
        for j in range(len(w)):
            coefs[j, i] = w[j]
    return coefs, sweeps, gaps


@compiled(reassociate=True)
def descend_columns(
    columns: Array, b: Array, w: Array, l1: float, l2: float, goal: float, max_iter: int
) -> tuple[int, float]:
    """As `descend_gram`, from the rows of Aᵀ, for when AᵀA would be too large."""
    residual, squares = b - w @ columns, (columns * columns).sum(axis=1)
    rounding, gap = 1e-15 * np.sqrt(squares * (b @ b)), np.inf
    for sweep in range(1, max_iter + 1):
        for j in range(len(w)):
            if squares[j] == 0:
                continue
            value = _soft_threshold(columns[j] @ residual + squares[j] * w[j], l1) / (
                squares[j] + l2
            )
            change = value - w[j]
            w[j] = value
            if change:
                for i in range(len(b)):
                    residual[i] -= change * columns[j, i]
        gap = duality_gap(w, columns @ residual, rounding, residual @ residual, l1, l2)
        if gap <= goal:
            return sweep, gap
    return max_iter, gap
