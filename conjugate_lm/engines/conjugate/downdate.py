"""Exact leave-one-out for a belief: take each row back out of the posterior."""

import math

import numpy as np

from conjugate_lm.beliefs import Belief, SufficientStats, state_of
from conjugate_lm.distributions import StudentT
from conjugate_lm.formula import Design
from conjugate_lm.linalg import one_blas_thread
from conjugate_lm.linalg.split import count_nonzero
from conjugate_lm.model import HeldOut

# Removing a row subtracts its share. Where less than this would remain, it is refitted instead.
_LEAST_REMAINDER = 1e-4


def leave_each_out(design: Design, prior: Belief, posterior: Belief) -> HeldOut:
    """Predict each row from all the others, in one pass."""
    state, weights = state_of(posterior), design.precisions
    with one_blas_thread():
        fitted, spread = state.gaussian.project(design.matrix, "X")
    leverage = weights * spread**2
    fragile = 1 - leverage < _LEAST_REMAINDER
    remainder = np.where(fragile, 1.0, 1 - leverage)
    residual = (design.y - fitted) / remainder
    df, noise, left = state.proper_noise("loo").without_row(weights * remainder * residual**2)
    if df <= 0:
        elpd, pit, studentized = np.full((3, len(leverage)), np.nan)
        return HeldOut(elpd, pit, leverage, studentized, df, state.p)
    scale = noise / np.sqrt(weights * remainder)
    fragile |= left < _LEAST_REMAINDER
    if fragile.any():
        alone = _alone_in_a_flat_column(design, prior)
        residual[alone] = scale[alone] = np.nan
        fragile &= ~alone
    if fragile.any():
        rest = _with_rows(prior, design, np.flatnonzero(~fragile))
        refitted = _refit(rest, design, np.flatnonzero(fragile))
        residual[fragile], scale[fragile] = np.transpose(refitted)
    error = StudentT(df, 0.0, scale)
    with np.errstate(divide="ignore", invalid="ignore"):
        studentized = residual / scale
    return HeldOut(error.logpdf(residual), error.cdf(residual), leverage, studentized, df, state.p)


def _alone_in_a_flat_column(design: Design, prior: Belief) -> np.ndarray:
    """Mark rows such as a level's only one. It takes no refit to see that nothing predicts them."""
    is_flat = ~state_of(prior).gaussian.root.any(axis=0)
    return design.matrix @ (is_flat & (count_nonzero(design.matrix) == 1)).astype(float) != 0


def _refit(belief: Belief, design: Design, rows: np.ndarray) -> list[tuple[float, float]]:
    """Return each row's prediction error and scale, given `belief` and the rest of `rows`.

    Halving lets the refits share their work.
    """
    if len(rows) > 1:
        first, second = np.array_split(rows, 2)
        earlier = _refit(_with_rows(belief, design, second), design, first)
        return earlier + _refit(_with_rows(belief, design, first), design, second)
    if not belief.is_proper:
        return [(math.nan, math.nan)]
    predictive = state_of(belief).predictive(design.matrix[rows], design.precisions[rows])
    return [(design.y[rows[0]] - predictive.loc[0], predictive.scale[0])]


def _with_rows(belief: Belief, design: Design, rows: np.ndarray) -> Belief:
    weights = None if design.weights is None else design.weights[rows]
    return belief.absorb(SufficientStats.from_data(design.matrix[rows], design.y[rows], weights))
