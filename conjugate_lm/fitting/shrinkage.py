"""What each level of a grouping would say on its own, beside what the model makes of it."""

import numpy as np
import pandas as pd

from conjugate_lm.base import Array
from conjugate_lm.fitting.fit import Fit
from conjugate_lm.model import Solution, design_of, solution_of

# Newton's steps, and the move on the link's scale beyond which an estimate counts as infinite.
_STEPS, _FARTHEST = 30, 15.0


def shrinkage(fit: Fit, grouping: str | None, prob: float) -> tuple[str, pd.DataFrame]:
    """Return the grouping's name, and its effects with the further column `unpooled`.

    That is least squares on a level's own rows, with the rest of the line at its posterior mean.
    For a `glm` it is their maximum likelihood. It is NaN for a level whose rows cannot determine
    its effects, or make them infinite.
    """
    table, design, solution = fit.group_effects(grouping, prob), design_of(fit), solution_of(fit)
    chosen, root = solution.model.grouping(grouping), np.sqrt(design.precisions)
    columns, codes = chosen.as_written(design) * root[:, None], chosen.codes(design)
    if solution.model.is_discrete:
        left = _likeliest_by_level(solution, columns, codes)
    else:
        residuals = design.y - solution.line(design).mean()
        left = _least_squares_by_level(columns, residuals * root, codes)
    return chosen.name, table.assign(unpooled=table["mean"] + left.ravel())


def _likeliest_by_level(solution: Solution, Z: Array, codes: np.ndarray) -> Array:
    """Return how far each level's effects move from their posterior mean to suit its own rows."""
    design, family, units = solution.design, solution.model.family, np.abs(Z).max(axis=0)
    assert family
    medians = [solution.parameters()[each.name].ppf(0.5) for each in family.hyperparameters]
    shape, Z = family.shape(np.reshape(medians, (1, -1)), np.ones(1)), Z / units
    line, sizes = solution.link(design).mean(), family.sizes(design)
    undetermined = _least_squares_by_level(Z, 0 * line, codes)
    moves = np.zeros_like(undetermined)
    for _ in range(_STEPS):
        eta = line + (Z * moves[codes]).sum(axis=1)
        score, weight = family.derivatives(design.y, sizes, eta, shape)
        slopes, curvatures = np.zeros_like(moves), np.zeros((*moves.shape, Z.shape[1]))
        np.add.at(slopes, codes, Z * score[:, None])
        np.add.at(curvatures, codes, np.einsum("r,ra,rb->rab", weight, Z, Z))
        step = (np.linalg.pinv(curvatures) @ slopes[..., None])[..., 0]
        length = np.abs(step).sum(axis=1, keepdims=True)
        moves += step / length.clip(1)
    is_finite = (length < 1e-6) & (np.abs(moves).sum(axis=1, keepdims=True) < _FARTHEST)
    return np.where(is_finite, moves / units + undetermined, np.nan)


def _least_squares_by_level(Z: Array, y: Array, codes: np.ndarray) -> Array:
    # So that the rank does not depend on a column's units.
    units = np.abs(Z).max(axis=0)
    estimates = np.full((codes.max() + 1, Z.shape[1]), np.nan)
    for level, rows in pd.Series(codes).groupby(codes).indices.items():
        estimate, _, rank, _ = np.linalg.lstsq(Z[rows] / units, y[rows], rcond=None)
        if rank == Z.shape[1]:
            estimates[level] = estimate / units
    return estimates
