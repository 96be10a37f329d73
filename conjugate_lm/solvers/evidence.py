"""MacKay's fixed-point updates for the precisions of the noise and of the slopes.

An intercept has a flat prior and is integrated out. That centres the data, uses up one degree
of freedom, and divides the evidence by √n.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.solvers.least_squares import RidgeFit, least_squares, ridge
from conjugate_lm.solvers.reduction import Reduced

# A default rate, in units where the noise and the column have variance 1.
_RATE = 1e-6
# The default change at which to stop, in the same units.
_TOLERANCE = 1e-3
# By default a slope is negligible past this precision, where y and its column have variance 1,
# unless it lies this many standard errors from zero.
_NEGLIGIBLE, _CLEAR = 1e4, 3


class Hyperprior(NamedTuple):
    """Shapes and rates of the gamma priors on the two kinds of precision."""

    alpha_1: float
    alpha_2: float
    lambda_1: float
    lambda_2: Array


class Options(NamedTuple):
    """The user's values, in the data's units. None takes a default that follows those units."""

    alpha_1: float
    alpha_2: float | None
    lambda_1: float
    lambda_2: float | None
    eps: float | None
    threshold_lambda: float | None


class Maximum(NamedTuple):
    """`kept` marks the slopes that were not pruned; the data determine `determined` of them."""

    coef: Array
    noise_precision: float
    precisions: Array
    kept: np.ndarray
    determined: float
    scores: list[float]
    iterations: int
    converged: bool


def maximise_evidence(
    data: Reduced, intercept: bool, each: bool, options: Options, max_iter: int
) -> Maximum:
    """Fit one precision for all slopes or, with `each`, one for each."""
    A, b, n, p = data.A, data.b, data.weight, data.A.shape[1]
    df = n - intercept
    constant = -(df * math.log(2 * math.pi) + intercept * math.log(n)) / 2

    squares = np.einsum("ij,ij->j", A, A)
    squares = np.where(squares > 0, squares, squares.max() or n)
    total, noise = _variation(data, df)
    units = noise * n / (squares if each else squares.max(keepdims=True))
    prior = Hyperprior(
        options.alpha_1,
        _RATE * noise if options.alpha_2 is None else options.alpha_2,
        options.lambda_1,
        _RATE * units if options.lambda_2 is None else np.full(len(units), options.lambda_2),
    )
    # Start with prior slopes large enough to explain y. Too much noise would prune small ones.
    precisions = (squares if each else np.full(p, squares.min())) / total
    noise_precision = 1 / noise if each else n / total
    # The slopes' changes are added up in these scales.
    scales, tolerance = np.sqrt(squares / n / noise), _TOLERANCE
    if options.eps is not None:
        scales, tolerance = np.ones(p), options.eps

    kept = np.ones(p, dtype=bool)
    shared = None if each else _shared_ridge(A, b)
    previous, scores, converged, iterations = None, [], False, 0
    while True:
        penalties = precisions[kept] / noise_precision
        if shared:
            fit = shared(penalties[0])
        elif kept.any():
            fit = ridge(A[:, kept], data.B, penalties)
        else:
            fit = RidgeFit(np.zeros((0, 1)), np.zeros(0), 0.0)
        coef = np.zeros(p)
        coef[kept] = fit.coef[:, 0]
        rss = float(((b - A @ coef) ** 2).sum())
        # MacKay's γ: how far the data, and not the prior, determine each slope.
        determined = (1 - penalties * fit.variances).clip(0)
        scores.append(
            constant
            + (np.log(penalties).sum() + fit.log_determinant - precisions[kept] @ coef[kept] ** 2)
            / 2
            + (df * math.log(noise_precision) - noise_precision * rss) / 2
            + _log_hyperprior(prior, noise_precision, precisions[: len(units)])
        )
        if converged or iterations == max_iter:
            break

        if previous is not None:
            rounding = 1e-12 * np.abs(coef) @ scales
            converged = bool(np.abs(coef - previous) @ scales < tolerance + rounding)
        if each:
            slopes = coef[kept] ** 2
            precisions[kept] = _precision(determined, slopes, prior.lambda_1, prior.lambda_2[kept])
            if options.threshold_lambda is None:
                # Given the others, such a slope has its highest evidence at an infinite precision.
                useless = noise_precision * slopes <= determined * fit.variances
                unclear = noise_precision * slopes * squares[kept] < _CLEAR**2
                useless |= unclear & (precisions[kept] * total > _NEGLIGIBLE * squares[kept])
                # It goes once it is too small for the others to miss it.
                pruned = useless & (converged | (penalties > 10 * squares[kept]))
                precisions[np.flatnonzero(kept)[pruned]] = np.inf
                converged = converged and not pruned.any()
            kept = precisions < (options.threshold_lambda or np.inf)
            coef[~kept] = 0.0
        else:
            precisions[:] = _precision(
                determined.sum(), coef @ coef, prior.lambda_1, prior.lambda_2
            )
        residual_df = df - determined.sum()
        noise_precision = float(_precision(residual_df, rss, prior.alpha_1, prior.alpha_2))
        previous, iterations = coef, iterations + 1
    return Maximum(
        coef, noise_precision, precisions, kept, determined.sum(), scores, iterations, converged
    )


def _variation(data: Reduced, df: float) -> tuple[float, float]:
    """Return y's sum of squares, and the variance that least squares leaves of it.

    Where either is nothing but rounding, the next larger measure of y stands in.
    """
    total = float(data.b @ data.b)
    uncentred = total + data.weight * data.y_mean[0] ** 2
    rounding = 1e-24 * uncentred
    total = total if total > rounding else uncentred or data.weight
    if df >= data.A.shape[1] + 1:
        coef, rank = least_squares(data.A, data.B, data.norms)
        if (rss := float(((data.B - data.A @ coef) ** 2).sum())) > rounding:
            return total, rss / (df - rank)
    return total, total / data.weight


def _precision(
    count: Array | float, squares: Array | float, shape: float, rate: Array | float
) -> Array:
    # The floors matter only with a hyperprior of zeros, on a perfect fit or a useless column.
    return np.maximum(count + 2 * shape, 1e-30) / np.maximum(squares + 2 * rate, 1e-100)


def _log_hyperprior(prior: Hyperprior, noise_precision: float, precisions: Array) -> float:
    finite = np.isfinite(precisions)
    precisions, rates = precisions[finite], prior.lambda_2[finite]
    slopes = (prior.lambda_1 * np.log(precisions) - rates * precisions).sum()
    return slopes + prior.alpha_1 * math.log(noise_precision) - prior.alpha_2 * noise_precision


def _shared_ridge(A: Array, b: Array) -> Callable[[float], RidgeFit]:
    """With one penalty for all slopes, one SVD serves every iteration.

    Only the sum of the variances is used, so they are left in the singular vectors' basis.
    """
    u, singular, vt = np.linalg.svd(A, full_matrices=False)
    correlations = singular * (u.T @ b)
    eigenvalues = np.pad(singular**2, (0, A.shape[1] - len(singular)))

    def solve(penalty: float) -> RidgeFit:
        variances = 1 / (eigenvalues + penalty)
        coef = vt.T @ (correlations * variances[: len(correlations)])
        return RidgeFit(coef[:, None], variances, float(np.log(variances).sum()))

    return solve
