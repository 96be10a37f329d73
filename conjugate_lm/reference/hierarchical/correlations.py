"""The LKJ(1) prior, by way of partial correlations (Lewandowski, Kurowicka and Joe, 2009).

Under it, the partial correlation of columns i < j given those before i is an independent
Beta(b, b) on (−1, 1). PyMC's own LKJ variables cannot be named one correlation at a time.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import special, stats

from conjugate_lm.reference.hierarchical.statement import GroupEffects


def beta_shapes(term: GroupEffects) -> dict[str, float]:
    """Return b for each partial correlation, by the row of the correlation in its place."""
    return {row: (len(term.columns) - i) / 2 for row, (i, _) in term.correlations.items()}


def from_partials(term: GroupEffects, partials: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the lower Cholesky factor of R, and the correlations by row."""
    k = len(term.columns)
    factor = [[np.float64(i == j) for i in range(k)] for j in range(k)]
    for row, (i, j) in term.correlations.items():
        # The diagonal holds what is left of the row's unit length.
        factor[j][i] = factor[j][j] * partials[row]
        factor[j][j] = factor[j][j] * pt.sqrt(1 - partials[row] ** 2)
    correlations = {
        row: sum(factor[i][m] * factor[j][m] for m in range(i + 1))
        for row, (i, j) in term.correlations.items()
    }
    return pt.stacklists([[pt.as_tensor(x) for x in row] for row in factor]), correlations


def matrix(term: GroupEffects, hyper: Mapping[str, Any]) -> Any:
    """Return R."""
    R = pt.eye(len(term.columns), dtype="float64")
    for row, (i, j) in term.correlations.items():
        R = R[i, j].set(hyper[row])[j, i].set(hyper[row])
    return R


def covariance_root(term: GroupEffects, hyper: Mapping[str, Any]) -> Any:
    """Return the lower Cholesky factor of sd R sd."""
    sd = pt.stack([hyper[row] for row in term.sds])
    return sd[:, None] * pt.linalg.cholesky(matrix(term, hyper))


def log_constant(term: GroupEffects, priors: Mapping[str, Any]) -> float:
    """Return the log of what normalises LKJ(1) times the stated priors.

    Correlations are independent under LKJ unless their pairs of columns form a loop. If stated
    ones do, as all three of a 3 × 3 matrix, the product is left with a constant other than 1.
    """
    shapes = beta_shapes(term).values()
    volume = sum((2 * b - 1) * np.log(2) + special.betaln(b, b) for b in shapes)
    marginal = stats.beta(len(term.columns) / 2, len(term.columns) / 2, -1, 2)
    overlaps = [
        # Over the stated prior's quantiles, a narrow one cannot be missed.
        stats.uniform.expect(lambda q, prior=priors[row]: marginal.pdf(prior.ppf(q)))
        for row in term.correlations
        if row in priors
    ]
    return -volume - np.log(overlaps).sum()
