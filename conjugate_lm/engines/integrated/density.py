"""Values of all the parameters, with the density that the engine claims for them."""

import math

import numpy as np
from scipy import stats

from conjugate_lm.base import Array
from conjugate_lm.engines.integrated.system import System
from conjugate_lm.engines.quadrature.nodes import Nodes
from conjugate_lm.linalg.blocks.elimination import Elimination
from conjugate_lm.model import Model, Point

# Complex-step differentiation loses no digits to subtraction.
_STEP = 1e-30


def point_at(system: System, node: Nodes, rng: np.random.Generator) -> Point:
    """Draw σ and then the effects at one node, from their bulk out into their tails."""
    model, batch = system.model, system.at(node.points)
    sigma = batch.scale[0]
    log_density = node.log_density[0] - _log_jacobian(model, node.points[0])
    if system.is_student:
        variance = stats.invgamma(system.df / 2, scale=system.df * sigma**2 / 2)
        sigma = math.sqrt(variance.ppf(1 / (1 + math.exp(rng.uniform(-6, 6)))))
        log_density += variance.logpdf(sigma**2) + math.log(2 * sigma)
    # Some sds were integrated as ratios to σ.
    values = model.reported(model.values(node.points))[0] * sigma**system.model.is_ratio
    log_density -= system.model.is_ratio.sum() * math.log(sigma)
    rows = dict(zip([each.name for each in model.hyperparameters], values))
    if model.derives_sigma:
        growth = model.log_growth(model.values(node.points))[0]
        rows["sigma"], log_density = sigma * np.exp(-growth), log_density + growth

    leading, rest = batch.solved.draw(0, sigma * rng.uniform(0.2, 2, 1), rng)
    log_density += _log_normal(batch.solved, leading, rest, sigma)
    to_columns = system.basis(np.eye(len(system.basis.matrix)))[:-1]
    log_density -= np.linalg.slogdet(to_columns[:, :-1])[1]
    every = np.append(rest[0, : system.first_dense], to_columns @ rest[0, system.first_dense :])
    effects = {term: every[at] for term, at in system.places.items()}
    for term in model.grouped:
        centred = leading[0] if term is system.leading else effects[term]
        effects[term] = centred @ term.centring.T
        log_density -= len(centred) * np.linalg.slogdet(term.centring)[1]
    coef = every[system.first_dense :][: system.p]
    return Point(coef, effects, rows, log_density, _rounding(system, node.points))


def _rounding(system: System, points: Array) -> float:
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
