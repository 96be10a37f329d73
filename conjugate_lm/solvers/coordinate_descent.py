"""The elastic net along a path of penalties, with warm starts."""

from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.linalg import column_norms
from conjugate_lm.solvers.descent_kernels import (
    descend_columns,
    descend_gram,
    descend_path,
    duality_gap,
)
from conjugate_lm.solvers.least_squares import least_squares, ridge

_SMALLEST_WORKING_SET = 50
_LARGEST_GRAM = 1500


class Path(NamedTuple):
    """`coefs` has shape (p, penalties); the others have one entry for each penalty."""

    coefs: Array
    sweeps: np.ndarray
    gaps: Array
    converged: bool


def elastic_net(
    A: Array,
    b: Array,
    l1s: Array,
    l2s: Array,
    tol: float,
    max_iter: int,
    polish: bool = True,
    uncentred: Array | None = None,
) -> Path:
    """Minimise ½‖b − A w‖² + l1·‖w‖₁ + ½·l2·‖w‖² for each pair, to a gap of tol·‖b‖².

    `polish` ends each with an exact solve on the support. `uncentred` holds the columns' norms
    before any centring, which decide their rank where there is no penalty.
    """
    rows, p = A.shape
    b = np.ascontiguousarray(b)
    total = float(b @ b)
    goal, sparse = tol * total, l1s > 0
    coefs = np.empty((p, len(l1s)))
    sweeps, gaps = np.ones(len(l1s), int), np.zeros(len(l1s))
    if rows >= p:
        gram, target = np.ascontiguousarray(A.T @ A), A.T @ b
        coefs[:, sparse], sweeps[sparse], gaps[sparse] = descend_path(
            gram, target, total, l1s[sparse], l2s[sparse], goal, max_iter, polish
        )
    else:
        w, norms = np.zeros(p), column_norms(A)
        for i in np.flatnonzero(sparse):
            l1, l2 = l1s[i], l2s[i]
            sweeps[i], gaps[i] = _descend_wide(A, b, norms, w, l1, l2, goal, max_iter, polish)
            coefs[:, i] = w
    for i in np.flatnonzero(~sparse):
        exact = ridge(A, b[:, None], l2s[i]) if l2s[i] else least_squares(A, b[:, None], uncentred)
        coefs[:, i] = exact.coef[:, 0]
    return Path(coefs, sweeps, gaps, bool((gaps <= goal).all()))


def _descend_wide(
    A: Array,
    b: Array,
    norms: Array,
    w: Array,
    l1: float,
    l2: float,
    goal: float,
    max_iter: int,
    polish: bool,
) -> tuple[int, float]:
    """Solve on a growing working set: the support, and the worst violators of optimality."""
    total = float(b @ b)
    most_sweeps, inner_goal = 1, np.inf
    rounding = 1e-15 * norms * np.sqrt(total)
    for rounds in range(max_iter + 1):
        support = np.flatnonzero(w)
        residual = b - A[:, support] @ w[support]
        correlation = residual @ A
        gap = duality_gap(w, correlation, rounding, float(residual @ residual), l1, l2)
        violation = (np.abs(correlation) - l1 - rounding) / np.where(norms > 0, norms, 1.0)
        violation[support] = -np.inf
        still_growing = polish and violation.max() > 0 and rounds < 50
        settled = inner_goal == goal and not still_growing
        if (gap <= goal and settled) or rounds == max_iter:
            break
        violation[support] = np.inf
        size = min(len(w), len(support) + max(len(support) // 2, _SMALLEST_WORKING_SET))
        chosen = np.sort(np.argpartition(-violation, size - 1)[:size])
        columns, part = np.ascontiguousarray(A[:, chosen].T), w[chosen]
        # There is no use in solving precisely while the working set is still wrong.
        inner_goal = max(goal, gap / 100)
        if size <= _LARGEST_GRAM:
            gram, target = columns @ columns.T, columns @ b
            last = polish and inner_goal == goal
            sweeps, _ = descend_gram(gram, target, total, part, l1, l2, inner_goal, max_iter, last)
        else:
            sweeps, _ = descend_columns(columns, b, part, l1, l2, inner_goal, max_iter)
        w[chosen] = part
        most_sweeps = max(most_sweeps, sweeps)
    return max(most_sweeps, rounds), gap
