"""Which columns depend on earlier ones, whatever their units."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from conjugate_lm.core.inputs import Array
from conjugate_lm.core.triangular import column_norms, solve

# A few hundred roundings: what long sums can leave of an exact dependence.
RANK_TOLERANCE = 1e-13


class Dependence(NamedTuple):
    """``matrix[:, ~free]`` equals ``matrix[:, free] @ combinations``, to rounding."""

    free: NDArray[np.bool_]
    combinations: Array


def find_dependence(upper: Array, norms: Array | None = None) -> Dependence:
    """Split the columns of a triangular matrix, from left to right, into free and dependent.

    `norms` are the sizes that rounding errors are relative to: those before any centring.
    """
    rows, p = upper.shape
    norms = column_norms(upper) if norms is None else norms
    norms = np.where(norms > 0, norms, 1.0)
    scaled = upper / norms
    if rows >= p and _clearly_regular(scaled[:p]):
        return Dependence(np.ones(p, dtype=bool), np.zeros((p, 0)))

    most = min(rows, p)
    basis, triangle = np.zeros((rows, most), order="F"), np.zeros((most, most))
    free, weights = np.zeros(p, dtype=bool), np.zeros((most, p))
    rank = 0
    for j in range(p):
        span = basis[:, :rank]
        along = span.T @ scaled[:, j]
        rest = scaled[:, j] - span @ along
        rest -= span @ (span.T @ rest)
        combination = solve(triangle[:rank, :rank], along)
        noise = RANK_TOLERANCE * (1 + np.abs(combination).sum())
        length = np.linalg.norm(rest)
        if length > noise and rank < most:
            basis[:, rank], triangle[:rank, rank] = rest / length, along
            triangle[rank, rank], free[j] = length, True
            rank += 1
        else:
            weights[:rank, j] = np.where(np.abs(combination) > noise, combination, 0.0)
    return Dependence(free, weights[:rank, ~free] * norms[~free] / norms[free, None])


def _clearly_regular(scaled: Array) -> bool:
    if not scaled.size:
        return True
    inverse_condition = lapack.dtrcon(scaled)[0]
    return bool(inverse_condition * np.abs(scaled).sum(axis=0).max() > 100 * RANK_TOLERANCE)
