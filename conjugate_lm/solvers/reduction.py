"""Data reduced to the few rows that a squared loss needs, with the intercept taken out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conjugate_lm.base import Array
from conjugate_lm.base.inputs import require_finite
from conjugate_lm.linalg import RANK_TOLERANCE, Factor, column_norms
from conjugate_lm.linalg.scan import scan


class Reduced(NamedTuple):
    """‖B − A w‖² is the weighted residual sum of slopes w, with the best intercept if any.

    A is triangular unless it has fewer rows than columns. Without an intercept the means are 0.
    `norms` are those of the columns before centring, and `weight` is the rows' total.
    """

    A: Array
    B: Array
    x_mean: Array
    y_mean: Array
    norms: Array
    weight: float

    @property
    def b(self) -> Array:
        """The only target."""
        return self.B[:, 0]

    def intercept(self, coef: Array) -> Array:
        """Return the intercept for each column of slopes."""
        return self.y_mean - self.x_mean @ coef


def reduce_data(
    X: NDArray[Any], y: NDArray[Any], weights: Array | None, intercept: bool
) -> Reduced:
    """Read the data once. Wide data is only centred, as a factor would be no smaller."""
    n, p = X.shape
    Y = y.reshape(n, -1)
    weight = total_weight(weights, n)
    if n >= p:
        return reduce_factor(scan(X, Y, weights, intercept), p, weight, intercept)
    require_finite("X", X)
    shares = np.full(n, 1 / n) if weights is None else weights / weight
    x_mean, y_mean = intercept * (shares @ X), intercept * (shares @ Y)
    A, B = X - x_mean, Y - y_mean
    if weights is not None:
        A *= np.sqrt(weights)[:, None]
        B *= np.sqrt(weights)[:, None]
    return _assemble(A, B, x_mean, y_mean, weight)


def reduce_factor(factor: Factor, p: int, weight: float, intercept: bool) -> Reduced:
    """Reduce the factor of [1, X, Y], or of [X, Y]; X has `p` columns."""
    if intercept:
        matrix, centre = factor.matrix, factor.means()
        rows = matrix[1:, 1:] if len(matrix) > 1 else np.zeros((1, len(centre)))
    else:
        rows, centre = factor.raw(), np.zeros(len(factor.shift))
    return _assemble(rows[:, :p].copy(), rows[:, p:].copy(), centre[:p], centre[p:], weight)


def total_weight(weights: Array | None, rows: int) -> float:
    """Return the sum of the weights, which default to 1."""
    return float(rows if weights is None else weights.sum())


def _assemble(A: Array, B: Array, x_mean: Array, y_mean: Array, weight: float) -> Reduced:
    spread = column_norms(A)
    norms = np.hypot(spread, np.sqrt(weight) * x_mean)
    # What centring leaves of a constant column is rounding, which must not be fitted.
    A[:, spread <= RANK_TOLERANCE * norms] = 0.0
    return Reduced(A, B, x_mean, y_mean, norms, weight)
