"""Triangular factors by Householder QR, with care for rows of very different sizes.

Plain Householder QR is stable column by column: its error is small next to a column's norm, which
can be all of a small row, such as a vague prior beside precise data. It is stable row by row too
if each step pivots on a dominant row (Powell and Reid, 1969; Cox and Higham, 1998, who also pivot
the columns; ours must keep their order). RᵀR does not depend on the order of the rows, so each
function here is free to choose it. docs/mathematics.md says what the factor is used for.
"""

import numpy as np
from scipy.linalg import blas, lapack

from conjugate_lm.base import Array

# A reflector's squared length nears 1 when its pivot is about a thousandth of what it absorbs.
# Past that, rounding errors of the large rows would swamp the small ones.
_SWAMPED = 0.998


def triangularise(rows: Array) -> Array:
    """Return upper triangular R, with no more rows than `rows`, such that RᵀR = rowsᵀrows."""
    # Partial pivoting puts the dominant row of each step first.
    pivots = lapack.dgetrf(rows[:, : len(rows)])[1]
    reflected = lapack.dgeqrt(min(32, *rows.shape), lapack.dlaswp(rows, pivots))[0]
    return np.asfortranarray(np.triu(reflected[: rows.shape[1]]))


def append_rows(top: Array, rows: Array, *, triangular: bool = False) -> Array:
    """Return the factor of `top` over `rows`. `triangular` says that `rows` is a factor too."""
    size = top.shape[1]
    if len(top) < size:
        return triangularise(np.vstack([top, rows]))
    if triangular and len(rows) == size:
        # Of the two rows that start in each column, the one with the larger pivot goes on top.
        larger = (np.abs(top.diagonal()) >= np.abs(rows.diagonal()))[:, None]
        if not larger[:-1].any():
            top, rows = rows, top
        elif not larger.all():
            top, rows = np.where(larger, top, rows), np.where(larger, rows, top)
        # A flat prior adds nothing.
        if not rows.any():
            return np.array(top, order="F")
    # Tall, narrow rows are quickest a column at a time.
    block = 1 if size < 16 < len(rows) else min(size, 16)
    merged, reflectors, _, _ = lapack.dtpqrt(len(rows) if triangular else 0, block, top, rows)
    # For one row, a bound on all the lengths at once is much quicker than the lengths.
    if len(rows) == 1 and blas.ddot(reflectors, reflectors) <= _SWAMPED:
        return merged
    # The last column has none after it to harm.
    if (np.einsum("ij,ij->j", reflectors, reflectors)[:-1] > _SWAMPED).any():
        return triangularise(np.vstack([top, rows]))
    return merged


def solve(upper: Array, right: Array, *, transposed: bool = False) -> Array:
    """Solve ``upper @ x = right``, or ``upper.T @ x = right``. A tall `upper` is its top square."""
    if not right.size:
        return np.zeros(right.shape)
    # On small problems scipy's solve_triangular spends most of its time outside LAPACK.
    solution, failed = lapack.dtrtrs(upper, right, trans=transposed)
    if failed:
        raise np.linalg.LinAlgError("A triangular factor is singular.")
    return solution


def log_determinant(triangle: Array) -> float:
    """Return the log of the absolute determinant."""
    return float(np.log(np.abs(triangle.diagonal())).sum())


def column_norms(matrix: Array) -> Array:
    """Return Euclidean norms, also of columns whose squares would overflow or underflow."""
    with np.errstate(over="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    extreme = (norms < 1e-140) | (norms > 1e140)
    if extreme.any():
        norms[extreme] = np.hypot.reduce(matrix[:, extreme], axis=0, initial=0.0)
    return norms


def inverse_roots(shape: Array) -> Array:
    """Return W with WᵀW the inverse of each matrix in `shape`, of shape (K, q, q)."""
    values, vectors = np.linalg.eigh(shape)
    values = np.maximum(values, np.finfo(float).eps * values[:, -1:])
    return vectors.swapaxes(1, 2) / np.sqrt(values)[..., None]
