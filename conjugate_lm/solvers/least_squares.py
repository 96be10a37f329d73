"""Least squares, plain and with a squared penalty."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from conjugate_lm.base import Array
from conjugate_lm.linalg import append_rows, find_dependence, log_determinant, solve, triangularise


class LeastSquaresResult(NamedTuple):
    """`coef` has shape (p, targets)."""

    coef: Array
    rank: int


class RidgeFit(NamedTuple):
    """The ridge solution, with the diagonal and the log determinant of (AᵀA + penalties)⁻¹."""

    coef: Array
    variances: Array
    log_determinant: float


def least_squares(A: Array, B: Array, norms: Array | None = None) -> LeastSquaresResult:
    """Return the shortest minimiser of ‖B − A coef‖. A is triangular, or wide."""
    p = A.shape[1]
    free, combinations = find_dependence(A, norms)
    rank, coef = int(free.sum()), np.zeros((p, B.shape[1]))
    if rank == p:
        return LeastSquaresResult(solve(A[:p], B[:p]), p)
    if rank:
        upper = triangularise(np.hstack([A[:, free], B]))[:rank]
        basic = solve(upper[:, :rank], upper[:, rank:])
        # Every solution has coef[free] + combinations @ coef[~free] = basic.
        constraints = np.zeros((p, rank))
        constraints[free], constraints[~free] = np.eye(rank), combinations.T
        order = np.argsort(-np.abs(constraints).max(axis=1), kind="stable")
        q, r = np.linalg.qr(constraints[order])
        coef[order] = q @ solve(r, basic, transposed=True)
    return LeastSquaresResult(coef, rank)


def ridge(A: Array, B: Array, penalties: Array | float) -> RidgeFit:
    """Minimise ‖B − A coef‖² + Σ penalties·coef², with positive penalties."""
    rows, p = A.shape
    roots = np.sqrt(np.broadcast_to(penalties, p))
    if rows >= p:
        top = np.diag(np.append(roots, np.zeros(B.shape[1])))
        upper = append_rows(top, np.hstack([A, B]))[:p]
        variances = (lapack.dtrtri(upper[:, :p])[0] ** 2).sum(axis=1)
        return RidgeFit(solve(upper[:, :p], upper[:, p:]), variances, -2 * log_determinant(upper))
    # The dual problem needs only a rows × rows factor.
    q, upper = np.linalg.qr(np.vstack([(A / roots).T, np.eye(rows)]))
    coef = q[:p] @ solve(upper, B, transposed=True) / roots[:, None]
    variances = (1 - (q[:p] ** 2).sum(axis=1)).clip(0) / roots**2
    return RidgeFit(coef, variances, -2 * (log_determinant(upper) + np.log(roots).sum()))
