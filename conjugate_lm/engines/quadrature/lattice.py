"""The trapezoid rule on a lattice that grows until it holds all the mass, for up to 4 coordinates.

On a smooth density that falls away, the rule's error shrinks exponentially with the spacing. The
lattice is two cubic ones, each at the centres of the other's cubes. Either is a rule on its own,
and the two together are far better, so their difference is a cautious estimate of the error.
"""

import itertools

import numpy as np
from scipy import special

from conjugate_lm.base import Array
from conjugate_lm.engines.quadrature.nodes import Integrand, Nodes, Weighted, joined
from conjugate_lm.engines.quadrature.survey import Survey

# Beyond this many sds the nodes thin out, which brings long tails within reach.
_STRETCH = 4.0
_FURTHEST = 60.0
_FIRST_RADIUS = 3.0
_BASE = 2**15
_TURNS = 200


class Lattice:
    """Whole-number sites, all even or all odd, and the points where they lie."""

    def __init__(self, found: Survey, spacing: float) -> None:
        self.found, self.spacing = found, spacing
        self.centre, self.sd = found.mode.points[0], np.sqrt(found.covariance.diagonal())
        self.d = len(self.sd)
        # Long tails follow the axes, so each axis is stretched after the points are correlated.
        correlation = found.covariance / np.outer(self.sd, self.sd)
        axes = np.linalg.cholesky(correlation).T
        self.basis = spacing / 2 * (_askew(axes) if self.d > 2 else axes)

    def place(self, sites: np.ndarray) -> tuple[Array, Array]:
        """Return the points, and the log of the volume that each stands for."""
        bent = sites @ self.basis / _STRETCH
        cell = np.linalg.slogdet(2 * self.sd * self.basis)[1] - np.log(2)
        return self.centre + self.sd * _STRETCH * np.sinh(bent), cell + np.log(np.cosh(bent)).sum(1)

    def near(self, points: Array) -> np.ndarray:
        """Return the sites around some points."""
        bent = _STRETCH * np.arcsinh((points - self.centre) / self.sd / _STRETCH)
        even = 2 * np.rint(bent @ np.linalg.inv(self.basis) / 2).astype(np.int64)
        return np.vstack([even, self.neighbours(_distinct(even))])

    def neighbours(self, sites: np.ndarray) -> np.ndarray:
        """Return the sites next to these, with repeats."""
        # On a line, several steps at once save many small batches.
        moves = [*range(-6, 0), *range(1, 7)] if self.d == 1 else [-1, 1]
        return (sites[:, None] + list(itertools.product(moves, repeat=self.d))).reshape(-1, self.d)

    def ball(self) -> np.ndarray:
        """Return the sites of the bulk."""
        reach = int(_FIRST_RADIUS / self.spacing) + 1
        even = 2 * np.indices([2 * reach + 1] * self.d).reshape(self.d, -1).T - 2 * reach
        sites = np.vstack([even, even + 1])
        return sites[np.linalg.norm(sites, axis=1) * self.spacing / 2 <= _FIRST_RADIUS]

    def grow(self, integrand: Integrand, seeds: Array, cut: float, most: int) -> Weighted:
        """Spread from the bulk and from `seeds`, past each node whose influence exceeds `cut`."""
        fresh = _distinct(np.vstack([self.ball(), self.near(seeds)]))
        waves: list[tuple[np.ndarray, Nodes, Array, Array]] = []
        known, total = np.zeros(0, dtype=np.int64), -np.inf
        while len(fresh) and len(known) < most:
            points, log_volume = self.place(fresh)
            nodes = integrand(points)
            inside = (np.abs(points - self.centre) < _FURTHEST).all(axis=1)
            log_mass = np.where(inside, nodes.log_density + log_volume, -np.inf)
            influence = log_mass + self.found.log_leverage(nodes)
            waves.append((fresh, nodes, log_mass, influence))
            total = np.logaddexp(total, np.logaddexp.reduce(log_mass))
            known = np.concatenate([known, _keys(fresh)])
            fresh = _distinct(self.neighbours(fresh[influence > total + np.log(cut)]))
            fresh = fresh[~np.isin(_keys(fresh), known, assume_unique=True)]

        sites, log_mass, influence = (np.concatenate([w[i] for w in waves]) for i in (0, 2, 3))
        usable = np.isfinite(log_mass)
        edge = influence <= total + np.log(cut)
        # If the lattice stopped growing early, its outermost nodes estimate the mass left out.
        cliff = np.isin(known, _keys(self.neighbours(np.vstack([sites[~usable], fresh]))))
        lost = np.exp(special.logsumexp(influence, b=1e-300 + edge + 5 * cliff) - total)
        nodes = joined([wave[1] for wave in waves]).take(usable)
        edge = (edge | cliff)[usable]
        return Weighted(nodes, log_mass[usable], sites[usable, 0] % 2, edge, lost)


def _askew(axes: Array) -> Array:
    """Turn unit columns so that the sites fall evenly along each, which resolves its quantiles.

    Along one of the lattice's own waves they bunch up, in steps that pass for a density's shape.
    """
    d = len(axes)
    waves = np.indices([7] * d).reshape(d, -1).T - 3
    lengths = (waves**2).sum(axis=1)
    is_wave = (lengths % 2 == 0) & (lengths > 0) & (lengths <= 14)
    turns = np.linalg.qr(np.sin(np.arange(_TURNS * d * d) ** 2).reshape(-1, d, d))[0]
    along = (waves[is_wave] @ turns @ axes) ** 2
    # The lattice aliases some waves. Short ones, and those far from an axis, cause less error.
    distances = 40 * (lengths[is_wave, None] - along) + along
    return turns[distances.min(axis=(1, 2)).argmax()] @ axes


def _keys(sites: np.ndarray) -> np.ndarray:
    return sites @ _BASE ** np.arange(sites.shape[1])


def _distinct(sites: np.ndarray) -> np.ndarray:
    return sites[np.unique(_keys(sites), return_index=True)[1]]
