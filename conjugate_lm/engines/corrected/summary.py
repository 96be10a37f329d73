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
    """`rows` are the coefficients, then the hyperparameters. Tables are smoothed by `width`."""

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
    errors = np.max([each.errors(tables, moments) for each in blocks], axis=0)
    best = int(np.argmin(errors))
    rows = [each.tabulated(tables[best, 0], moments[:, 0]) for each in blocks]
    error = errors[best] if points.effective > _LEAST_EFFECTIVE else math.inf
    return Summary(points, rows, _WIDTHS[best], float(error))


def for_evidence(target: Target, points: Points) -> Summary:
    """As `summarise`, but judged by the log marginal likelihood alone, to half the accuracy."""
    masses = points.weights.reshape(-1, REPLICATES).sum(axis=0) * REPLICATES
    error = 1.5 * masses.std(ddof=1) / math.sqrt(REPLICATES)
    return summarise(target, points)._replace(error=float(error))


class _Block(NamedTuple):
    """Some rows of the summary that share a range."""

    at: slice
    within: Coordinate
    least_sd: float
    is_light: bool

    def tabulated(self, table: Array, moments: Array) -> Tabulated:
        return Tabulated(table[self.at], self.within, None, moments[:, self.at], self.is_light)

    def errors(self, tables: Array, moments: Array) -> Array:
        """Return the largest error at each width but the last.

        It is three standard errors, or how far less smoothing moves an end, if that is more.
        """
        stated = self.tabulated(tables[1, 0], moments[:, 0])
        own = tables[:, :, self.at]
        both = Tabulated(own.reshape(-1, own.shape[-1]), self.within).interval(0.95)
        ends = np.reshape(both, (2, *own.shape[:-1])).swapaxes(0, 1)
        unit = np.where(np.isfinite(sd := stated.std()), sd, np.ptp(ends[1, :, 0], axis=0) / 4)
        unit = np.hypot(unit, self.least_sd)
        is_finite = np.isfinite([stated.mean(), sd])
        of_moments = np.where(is_finite, _three_errors(moments[:, :, self.at]), 0)
        noise, whole = _three_errors(ends), ends[:, :, 0]
        beyond_noise = [
            (np.abs(whole[at:] - whole[at]) - noise[at:] / 2).max(axis=0)
            for at in range(len(ends) - 1)
        ]
        of_ends = np.max([noise[:-1], np.abs(np.diff(whole, axis=0)), beyond_noise], axis=0)
        return np.nan_to_num(np.maximum(of_ends, of_moments) / unit, nan=np.inf).max(axis=(1, 2))


def _three_errors(figures: Array) -> Array:
    """The jackknife. The last axis but one holds the whole, then that without each replicate."""
    return 3 * math.sqrt(REPLICATES - 1) * figures[..., 1:, :].std(axis=-2)
