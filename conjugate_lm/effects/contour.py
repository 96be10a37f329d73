"""The mass of a mixture of multivariate t's outside its density contour through zero.

It is integrated along rays from the mode. One dimension has two rays, which leave nothing out.
More dimensions take both ways along the axes of some fixed rotations, whose scatter measures the
error.
"""

import math

import numpy as np
from scipy import special, stats

from conjugate_lm.base import Array
from conjugate_lm.distributions.scipy_classes import log_density
from conjugate_lm.linalg.triangular import inverse_roots

_RAYS, _FEWEST_ROTATIONS, _ROUNDS, _NODES = 128, 8, 32, 64
_AIM, _MOST_STANDARD_ERROR = 0.001, 0.003


def outside_contour(weights: Array, df: float, loc: Array, shape: Array) -> float:
    """Return the mass, for `loc` of shape (K, q) and `shape` of (K, q, q), each near the identity.

    It is NaN if a ray crosses the contour more than once, or the rotations disagree.
    """
    mixture, q = _Mixture(weights, df, loc, shape), loc.shape[1]
    if np.linalg.norm(mixture.mode) < 1e-6:
        return 1.0
    if q == 1:
        return float(mixture.mass_along(np.array([[1.0], [-1.0]]))[0].mean().clip(0, 1))
    rng, masses = np.random.default_rng(0), np.empty((2, 0))
    count = max(_FEWEST_ROTATIONS, _RAYS // (2 * q))
    for _ in range(_ROUNDS):
        axes = stats.ortho_group.rvs(q, count, random_state=rng)
        more = mixture.mass_along(np.concatenate([axes, -axes], axis=1).reshape(-1, q))
        masses = np.hstack([masses, more.reshape(2, count, -1).mean(axis=2)])
        # A ray with much mass outside has much inside too, so the ratio scatters less.
        outside, total = masses[0], masses.sum(axis=0)
        share = float(outside.sum() / total.sum())
        if not (error := stats.sem(outside - share * total)) > _AIM:
            break
    return share if error <= _MOST_STANDARD_ERROR else math.nan


class _Mixture:
    def __init__(self, weights: Array, df: float, loc: Array, shape: Array) -> None:
        self.df, self.loc, self.q, self.roots = df, loc, loc.shape[1], inverse_roots(shape)
        self.precisions = self.roots.swapaxes(1, 2) @ self.roots
        self.log_heights = np.log(weights) + np.linalg.slogdet(self.roots)[1]
        self.mode = self._climb(weights @ loc)
        self.level = special.logsumexp(self._log_terms(self._squares(np.zeros(self.q))))

    def _squares(self, point: Array) -> Array:
        return (np.einsum("kij,kj->ki", self.roots, point - self.loc) ** 2).sum(axis=1)

    def _log_terms(self, squares: Array) -> Array:
        return self.log_heights + log_density(self.df, self.q, squares)

    def _climb(self, point: Array) -> Array:
        """Find the mode by expectation and maximisation."""
        pulls = np.einsum("kij,kj->ki", self.precisions, self.loc)
        for _ in range(200):
            squares, last = self._squares(point), point
            shares = special.softmax(self._log_terms(squares)) / (1 + squares / self.df)
            point = np.linalg.solve(np.tensordot(shares, self.precisions, 1), shares @ pulls)
            if np.abs(point - last).max() < 1e-10:
                break
        return point

    def mass_along(self, rays: Array) -> Array:
        """Return the masses outside and inside, were every direction like each unit ray."""
        q, c = self.q, self._squares(self.mode)
        a = np.array([self.precisions @ ray @ ray for ray in rays])
        b = 2 * rays @ np.einsum("kij,kj->ik", self.precisions, self.mode - self.loc)

        def along(radius: Array) -> Array:
            squares = (a * radius[:, None] + b) * radius[:, None] + c
            return special.logsumexp(self._log_terms(squares.clip(0)), axis=1)

        radii = np.linalg.norm(self.mode) * np.geomspace(1 / 64, 64, 13)
        inside = np.array([along(np.full(len(rays), radius)) > self.level for radius in radii])
        if inside[-1].any() or (inside[1:] > inside[:-1]).any():
            return np.full((2, len(rays)), np.nan)
        low, high = np.r_[0, radii][inside.sum(axis=0)], radii[inside.sum(axis=0)]
        for _ in range(28):
            middle = (low + high) / 2
            within = along(middle) > self.level
            low, high = np.where(within, middle, low), np.where(within, high, middle)

        # Gauss's rule on (0, 1), stretched over each part of each ray.
        edge, (outer, inner) = (low + high) / 2, np.zeros((2, len(rays)))
        stretch = np.maximum(edge, math.sqrt(q))
        log_sphere = math.log(2) + q / 2 * math.log(math.pi) - math.lgamma(q / 2)
        for t, weight in zip(*special.roots_sh_legendre(_NODES)):
            far, near = edge + stretch * t / (1 - t), edge * t**2
            height = along(far)
            shell = np.exp(height + (q - 1) * np.log(far) + log_sphere)
            outer += np.where(height > self.level, np.nan, weight * shell * stretch / (1 - t) ** 2)
            shell = np.exp(along(near) + (q - 1) * np.log(near) + log_sphere)
            inner += weight * shell * 2 * edge * t
        return np.array([outer, inner])
