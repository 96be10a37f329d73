"""Which columns depend on earlier ones, whatever their units."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from conjugate_lm.base import Array
from conjugate_lm.linalg.triangular import column_norms, solve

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

    free, weights = _search(np.ascontiguousarray(scaled[scaled.any(axis=1)]))
    return Dependence(free, weights * norms[~free] / norms[free, None])


def _search(work: Array) -> tuple[NDArray[np.bool_], Array]:
    """Run a Householder QR in place that skips each column which adds only rounding.

    A reflection stops at its column's last nonzero row, so in a triangular matrix it spans one
    row more than the number of columns skipped so far.
    """
    rows, p = work.shape
    most, rank = min(rows, p), 0
    free, weights = np.zeros(p, dtype=bool), np.zeros((most, p))
    triangle, scratch = np.zeros((most, most), order="F"), np.empty(p)
    for j in range(p):
        along, rest = work[:rank, j], work[rank:, j]
        # Whole columns reach LAPACK as they lie, where a square slice would be copied.
        combination = solve(triangle[:, :rank], along)
        noise = RANK_TOLERANCE * (1 + np.abs(combination).sum())
        if not np.linalg.norm(rest) > noise:
            weights[:rank, j] = np.where(np.abs(combination) > noise, combination, 0.0)
            continue
        height = np.flatnonzero(rest)[-1] + 1
        if height > 1:
            _, tail, tau = lapack.dlarfg(height, rest[0], rest[1:height])
            block = work[rank : rank + height].T
            lapack.dlarf(np.append(1.0, tail), tau, block, scratch, side="R", overwrite_c=True)
        triangle[: rank + 1, rank], free[j] = work[: rank + 1, j], True
        rank += 1
    return free, weights[:rank, ~free]


def _clearly_regular(scaled: Array) -> bool:
    if not scaled.size:
        return True
    return bool(lapack.dtrcon(scaled)[0] * lapack.dlange("1", scaled) > 100 * RANK_TOLERANCE)
