"""The summary's rows under some points, and the largest error of their means, sds and intervals."""

import math
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.distributions.tabulated import Coordinate, Tabulated
from conjugate_lm.engines.corrected.points import REPLICATES, Points
from conjugate_lm.engines.corrected.quantiles import smoothed
from conjugate_lm.engines.corrected.target import Target
from conjugate_lm.model import Model
from conjugate_lm.model.hyperparameters import REAL

_WIDTHS = 0.9, 0.6, 0.35, 0.18, 0.08
_LEAST_EFFECTIVE = 20


class Summary(NamedTuple):
    """`rows` are the coefficients, then the hyperparameters. The first are smoothed by `width`."""

    points: Points
    rows: list[Tabulated]
    width: float
    error: float


def reported(model: Model, values: Array) -> Array:
    """Return the summary's rows after the coefficients, of shape (points, hyperparameters)."""
    return model.reported(values) * np.where(model.is_ratio, model.sigma(values)[:, None], 1)


def summarise(target: Target, points: Points) -> Summary:
    """Tabulate the rows, with the smoothing that leaves the least error."""
    hyperparameters, placed = target.model.hyperparameters, points.placed
    values = reported(target.model, target.model.values(placed.theta)).T
    others = [each.range.coordinate_within(own) for each, own in zip(hyperparameters, values)]
    coefficients = target.coefficients(target.rest(placed.unknowns))
    raw = points.quantiles(np.vstack([coefficients, *others]), jackknife=True)
    moments = points.moments(np.vstack([coefficients, values]), jackknife=True)
    tables = np.array([smoothed(raw, width) for width in _WIDTHS])
    blocks = [_Block(slice(target.p), REAL, 0.0, not target.d)]
    for at, each in enumerate(hyperparameters, target.p):
        blocks.append(_Block(slice(at, at + 1), each.range, each.least_sd, False))
    errors = np.array([each.errors(tables, moments) for each in blocks])
    best = errors[:, :-1].argmin(axis=1)
    if target.model.prior.slopes:
        # A ridge prior piles mass at zero. Smoothing that kink has a bias that noise can hide.
        best[0] = -1
    rows = [each.tabulated(tables[at, 0], moments[:, 0]) for each, at in zip(blocks, best)]
    error = errors[np.arange(len(best)), best].max()
    is_known = points.effective > _LEAST_EFFECTIVE
    return Summary(points, rows, _WIDTHS[best[0]], float(error) if is_known else math.inf)


def for_evidence(target: Target, points: Points) -> Summary:
    """Return no rows, and as the error the standard error of the log marginal likelihood."""
    masses = points.weights.reshape(-1, REPLICATES).sum(axis=0) * REPLICATES
    return Summary(points, [], _WIDTHS[0], float(masses.std(ddof=1)) / math.sqrt(REPLICATES))


class _Block(NamedTuple):
    """Some rows of the summary that share a range."""

    at: slice
    within: Coordinate
    least_sd: float
    is_light: bool

    def tabulated(self, table: Array, moments: Array) -> Tabulated:
        return Tabulated(table[self.at], self.within, None, moments[:, self.at], self.is_light)

    def errors(self, tables: Array, moments: Array) -> Array:
        """Return the largest error at each width. The last hardly smooths at all.

        It is three standard errors, joined with the smoothing's bias.
        """
        stated = self.tabulated(tables[1, 0], moments[:, 0])
        own = tables[:, :, self.at]
        both = Tabulated(own.reshape(-1, own.shape[-1]), self.within).interval(0.95)
        ends = np.reshape(both, (2, *own.shape[:-1])).swapaxes(0, 1)
        unit = np.where(np.isfinite(sd := stated.std()), sd, np.ptp(ends[1, :, 0], axis=0) / 4)
        unit = np.hypot(unit, self.least_sd)
        of_moments = np.where(stated.has_moments, _three_errors(moments[:, :, self.at]), 0)
        of_ends = [np.hypot(_three_errors(ends[at]), _bias(ends, at)) for at in range(len(ends))]
        return np.nan_to_num(np.maximum(of_ends, of_moments) / unit, nan=np.inf).max(axis=(1, 2))


def _bias(ends: Array, at: int) -> Array:
    """Return about how far one width moves the ends, from what the narrower ones make of them."""
    moves = ends[at + 1 :] - ends[at]
    beyond_noise = np.abs(moves[:, :, 0]) - _three_errors(moves) / 2
    each = [*np.abs(moves[:1, :, 0]), *beyond_noise]
    return np.max([np.zeros_like(ends[0, :, 0]), *each], axis=0)


def _three_errors(figures: Array) -> Array:
    """The jackknife. The last axis but one holds the whole, then that without each replicate."""
    return 3 * math.sqrt(REPLICATES - 1) * figures[..., 1:, :].std(axis=-2)
