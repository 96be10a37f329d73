"""What each level of a grouping would say on its own, beside what the model makes of it."""

import numpy as np
import pandas as pd

from conjugate_lm.base import Array
from conjugate_lm.fitting.fit import Fit
from conjugate_lm.model import design_of, solution_of


def shrinkage(fit: Fit, grouping: str | None, prob: float) -> tuple[str, pd.DataFrame]:
    """Return the grouping's name, and its effects with the further column `unpooled`.

    That is least squares on a level's own rows, with the rest of the line at its posterior mean.
    It is NaN for a level whose rows cannot determine its effects.
    """
    table, design, solution = fit.group_effects(grouping, prob), design_of(fit), solution_of(fit)
    chosen, root = solution.model.grouping(grouping), np.sqrt(design.precisions)
    residuals = design.y - solution.line(design).mean()
    columns, codes = chosen.as_written(design) * root[:, None], chosen.codes(design)
    left = _least_squares_by_level(columns, residuals * root, codes)
    return chosen.name, table.assign(unpooled=table["mean"] + left.ravel())


def _least_squares_by_level(Z: Array, y: Array, codes: np.ndarray) -> Array:
    # So that the rank does not depend on a column's units.
    units = np.abs(Z).max(axis=0)
    estimates = np.full((codes.max() + 1, Z.shape[1]), np.nan)
    for level, rows in pd.Series(codes).groupby(codes).indices.items():
        estimate, _, rank, _ = np.linalg.lstsq(Z[rows] / units, y[rows], rcond=None)
        if rank == Z.shape[1]:
            estimates[level] = estimate / units
    return estimates
