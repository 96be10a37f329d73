"""Values of all the parameters, with the density that the engine claims for them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from conjugate_lm.base.inputs import Array
from conjugate_lm.engines.integrated.model import Model
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.nodes import Nodes
from conjugate_lm.linalg.blocks.elimination import Elimination
from conjugate_lm.models.parts.groups import Grouping

# A step along the imaginary axis differentiates without subtracting.
_STEP = 1e-30


class Point(NamedTuple):
    """One value of every parameter, in the data's units.

    `rows` holds the summary's rows after the coefficients, less a known sigma. `log_density` is
    the log posterior density of them all, plus the log marginal likelihood.
    """

    coef: Array  # (p,)
    effects: dict[Grouping, Array]  # Each (levels, k)
    bends: list[Array]  # The coefficients of each smooth
    rows: dict[str, float]
    log_density: float


def point_at(system: System, node: Nodes, rng: np.random.Generator) -> Point:
    """Draw σ and then the effects at one node, from their bulk out into their tails."""
    model, ((_, batch),) = system.model, system.batches(node.points)
    sigma = batch.scale[0]
    log_density = node.log_density[0] - _log_jacobian(model, node.points[0])
    if system.is_student:
        variance = stats.invgamma(system.df / 2, scale=system.df * sigma**2 / 2)
        sigma = math.sqrt(variance.ppf(1 / (1 + math.exp(rng.uniform(-6, 6)))))
        log_density += variance.logpdf(sigma**2) + math.log(2 * sigma)
    # Some sds were integrated as ratios to σ.
    values = model.reported(model.values(node.points))[0] * sigma**system.scaled_by_sigma
    log_density -= system.scaled_by_sigma.sum() * math.log(sigma)
    rows = dict(zip([each.name for each in model.hyperparameters], values))
    if not (model.noise.known_sd or model.states_sigma):
        growth = model.log_growth(model.values(node.points))[0]
        rows["sigma"], log_density = sigma * np.exp(-growth), log_density + growth

    leading, rest = batch.solved.draw(0, sigma * rng.uniform(0.2, 2, 1), rng)
    log_density += _log_normal(batch.solved, leading, rest, sigma)
    to_columns = system.basis(np.eye(len(system.basis.matrix)))[:-1]
    log_density -= np.linalg.slogdet(to_columns[:, :-1])[1]
    widths = [system.p, *(smooth.width for smooth in model.smooths)]
    coef, *bends = np.split(to_columns @ rest[0, system.first_dense :], np.cumsum(widths)[:-1])
    effects = {system.leading: leading[0]} if system.leading else {}
    for grouping, start in system.crossed.items():
        shape = len(grouping.labels), len(grouping.effects)
        effects[grouping] = rest[0, start : start + math.prod(shape)].reshape(shape)
    for grouping, centred in effects.items():
        effects[grouping] = centred @ grouping.basis.T
        log_density -= len(centred) * np.linalg.slogdet(grouping.basis)[1]
    return Point(coef, effects, bends, rows, log_density)


def rounding_at(system: System, points: Array) -> float:
    """Return how far the claimed density moves when some nodes move in their last digits."""

    def claimed(points: Array) -> Array:
        own = np.concatenate([batch.log_density for _, batch in system.batches(points)])
        return own - [_log_jacobian(system.model, point) for point in points]

    return float(np.abs(claimed(points + 1e-14) - claimed(points)).max())


def _log_jacobian(model: Model, point: Array) -> float:
    """Differentiate the rows numerically. The engine's own slopes would cancel their mistakes."""
    rows = model.reported(model.values(point + 1j * _STEP * np.eye(len(point))))
    return np.linalg.slogdet(rows.imag / _STEP)[1]


def _log_normal(solved: Elimination, leading: Array, rest: Array, sigma: float) -> float:
    """Return the log density of one draw at the first node."""
    lower = solved.lower[0, :, :-1]
    roots = np.linalg.cholesky(solved.covariance[:, :, 0].transpose(2, 0, 1))
    offsets = (leading - solved.leading_mean(0, rest))[0]
    white = np.append(rest @ lower, np.linalg.solve(roots, offsets[..., None]))
    log_volume = np.log(lower.diagonal()).sum() - np.log(np.einsum("lii->li", roots)).sum()
    return stats.norm.logpdf(white, scale=sigma).sum() + log_volume
