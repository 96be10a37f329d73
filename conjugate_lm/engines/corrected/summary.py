"""The summary's rows under some points, and the largest error of their means, sds and intervals."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.distributions.tabulated import Coordinate, Tabulated
from conjugate_lm.engines.corrected.points import REPLICATES, Points, smoothed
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


def summarise(target: Target, points: Points, lost: float = 0.0) -> Summary:
    """Tabulate the rows, with the smoothing that leaves the least error. `lost` is added to it."""
    hyperparameters, placed = target.model.hyperparameters, points.placed
    values = reported(target.model, target.model.values(placed.theta)).T
    others = [each.range.coordinate_within(own) for each, own in zip(hyperparameters, values)]
    coordinates = np.vstack([target.coefficients(target.rest(placed.unknowns)), *others])
    raw = points.quantiles(coordinates, jackknife=True)
    blocks: list[tuple[slice, Coordinate, float]] = [(slice(target.p), REAL, 0.0)]
    for at, each in enumerate(hyperparameters, target.p):
        blocks.append((slice(at, at + 1), each.range, each.least_sd))
    tables = np.array([smoothed(raw, width) for width in _WIDTHS])
    figures = np.concatenate([_figures(tables[:, :, b[0]], *b[1:]) for b in blocks], axis=2)
    errors = [_error(own, finer) for own, finer in itertools.pairwise(figures)]
    best = int(np.argmin(errors))
    rows = [Tabulated(tables[best][0, at], within) for at, within, _ in blocks]
    error = errors[best] + 10 * lost if points.effective > _LEAST_EFFECTIVE else math.inf
    return Summary(points, rows, _WIDTHS[best], error)


def _figures(tables: Array, within: Coordinate, least_sd: float) -> Array:
    """Return the mean, sd, ends and unit of error, in place of each table."""
    each = Tabulated(tables.reshape(-1, tables.shape[-1]), within)
    mean, sd, (lower, upper) = each.mean(), each.std(), each.interval(0.95)
    unit = np.hypot(np.where(np.isfinite(sd), sd, (upper - lower) / 4), least_sd)
    return np.column_stack([mean, sd, lower, upper, unit]).reshape(*tables.shape[:-1], 5)


def _error(figures: Array, finer: Array) -> float:
    """Return three standard errors, or how far less smoothing moves a figure if that is more."""
    whole, others, unit = figures[0, :, :-1], figures[1:, :, :-1], figures[0, :, -1:]
    others = np.where(np.isfinite(others), others, 2 * whole)
    standard = others.std(axis=0) * math.sqrt(REPLICATES - 1)
    errors = np.maximum(3 * standard, np.abs(finer[0, :, :-1] - whole)) / unit
    return float(np.nan_to_num(errors[np.isfinite(whole)], nan=np.inf).max())
