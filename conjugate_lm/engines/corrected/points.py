"""Fixed Sobol points on a chart, weighted by the exact density."""

import functools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.stats import qmc

from conjugate_lm.base import Array
from conjugate_lm.distributions.tabulated import SCORES
from conjugate_lm.engines.corrected.chart import Chart
from conjugate_lm.engines.quadrature.sobol import Mixture

REPLICATES = 8
_BITS, _BINS = 30, 1024
_PROBABILITIES = special.ndtr(SCORES)


class Placed(NamedTuple):
    """Points in rows, of which number i belongs to replicate i mod 8.

    `spare` holds two more normal coordinates, for drawing group effects. `log_mass` weights the
    points by the posterior, and `log_normal` by the standard normal distribution of `v`.
    """

    v: Array
    spare: Array
    theta: Array
    unknowns: Array
    log_mass: Array
    log_normal: Array


class Sequence:
    """An endless sequence of weighted points. Those that have been asked for are kept."""

    def __init__(self, chart: Chart, mixture: Mixture, first: int, seed: int = 0) -> None:
        self.chart, self.mixture, self._seed = chart, mixture, seed
        self._placed = self._between(0, first)

    def first(self, count: int) -> "Points":
        """Return the first points. `count` is a power of 2."""
        while (known := len(self._placed.v)) < count:
            more = self._between(known, 2 * known)
            self._placed = Placed(*map(np.concatenate, zip(self._placed, more)))
        return Points(Placed(*(array[:count] for array in self._placed)))

    def _between(self, start: int, stop: int) -> Placed:
        size, rng = len(self.chart.bends), np.random.default_rng(self._seed)
        net = qmc.Sobol(size + 3, bits=_BITS, rng=self._seed).random(stop // REPLICATES)
        digits = (net[start // REPLICATES :, None] * 2**_BITS).astype(np.int64)
        # Flipping digits at random gives independent copies of one net.
        flipped = digits ^ rng.integers(2**_BITS, size=(REPLICATES, size + 3))
        uniform = (flipped.reshape(-1, size + 3) + 0.5) / 2**_BITS
        v = self.mixture.place(uniform[:, :-2])
        log_shape = np.logaddexp.reduce(self.mixture.log_densities(v))
        log_density, theta, unknowns = self.chart.evaluate(v, self._seed * 2**32 + start)
        # A point with no weight must still be harmless to compute with.
        lost, here = ~np.isfinite(log_density), self.chart.approximation
        theta[lost], unknowns[lost] = here.theta, 0.0
        log_normal = -(np.einsum("ni,ni->n", v, v) + size * math.log(2 * math.pi)) / 2
        spare = special.ndtri(uniform[:, -2:])
        return Placed(v, spare, theta, unknowns, log_density - log_shape, log_normal - log_shape)


@dataclass(frozen=True, eq=False)
class Points:
    """Weighted points, and the quantiles of anything that is known at them."""

    placed: Placed

    def __len__(self) -> int:
        return len(self.placed.v)

    @cached_property
    def weights(self) -> Array:
        return special.softmax(self.placed.log_mass)

    @property
    def log_integral(self) -> float:
        return float(special.logsumexp(self.placed.log_mass) - math.log(len(self)))

    @property
    def effective(self) -> float:
        """How many points of equal weight these are worth."""
        return float(1 / (self.weights @ self.weights))

    @property
    def misfit(self) -> float:
        """The variance of the posterior's density over the standard normal's."""
        return float(self.weights**2 @ (1 / self._normal_weights.clip(1e-300))) - 1

    @cached_property
    def _normal_weights(self) -> Array:
        return special.softmax(self.placed.log_normal)

    @cached_property
    def _control(self) -> tuple[Array, Array, float]:
        """Return the normal coordinates, what regresses on them, and how far to trust them."""
        normal, weights = np.hstack([self.placed.v, self.placed.spare]), self._normal_weights
        centred = normal - weights @ normal
        weighted = centred.T * weights
        regression = np.linalg.pinv(weighted @ centred, hermitian=True) @ weighted
        shared = float(weights @ self.weights / (weights @ weights))
        return normal, regression, 1.0 if shared > 0.98 else shared * (shared > 0.3)

    def covariance(self, values: Array) -> Array:
        """Return that of the rows of `values`, corrected as in `quantiles`."""
        normal, regression, trust = self._control
        slopes = (values - values[:, :1]) @ regression.T
        found = np.cov(values, aweights=self.weights, ddof=0)
        seen = np.cov(slopes @ normal.T, aweights=self._normal_weights, ddof=0)
        return np.atleast_2d(found + trust * (slopes @ slopes.T - seen))

    def quantiles(self, values: Array, jackknife: bool = False) -> Array:
        """Return the quantiles at `SCORES` of each row of `values`, of shape (rows, scores).

        A row's regression on v is exactly normal under the normal weights. What the points get
        wrong of its quantiles they get wrong of the row's too, and that is taken off. With
        `jackknife`, a first axis holds the result and then that without each replicate.
        """
        normal, regression, trust = self._control
        found = _weighted_quantiles(values, self.weights, jackknife)
        if trust:
            slopes = (values - values[:, :1]) @ regression.T
            seen = _weighted_quantiles(slopes @ normal.T, self._normal_weights, jackknife)
            found += trust * (np.linalg.norm(slopes, axis=1)[:, None] * SCORES - seen)
        return found if jackknife else found[0]


def smoothed(quantiles: Array, width: float) -> Array:
    """Return rising quantiles, each from a cubic fitted to those within about `width` scores."""
    middle = quantiles[..., len(SCORES) // 2, None]
    return np.sort(middle + (quantiles - middle) @ _smoother(width).T)


@functools.cache
def _smoother(width: float) -> Array:
    offsets = (SCORES - SCORES[:, None]) / width
    # Quantiles in the tails are the noisier.
    roots = np.exp(-(offsets**2 + np.minimum(SCORES**2, 9)) / 4)
    powers = offsets[..., None] ** np.arange(4)
    return np.linalg.pinv(powers * roots[..., None])[:, 0] * roots


def _weighted_quantiles(values: Array, weights: Array, jackknife: bool) -> Array:
    """Return the quantiles of each row of `values`, of shape (1 or 1 + replicates, rows, scores).

    Values are pooled in narrow bins, which widen outward. That is faster than sorting.
    """
    lower, middle, upper = np.sort(values[:, :64], axis=1)[:, [8, 32, 55]].T
    parts = REPLICATES if jackknife else 1
    part = np.arange(len(weights)) % parts * _BINS
    found = np.empty((1 + REPLICATES * jackknife, len(values), len(SCORES)))
    for row, (own, scale) in enumerate(zip(values, 2 * (upper - lower) + 1e-300)):
        offsets = own - middle[row]
        bins = ((offsets / (np.abs(offsets) + scale) + 1) * (_BINS / 2 - 0.01)).astype(int)
        masses = np.bincount(bins + part, weights, parts * _BINS).reshape(parts, _BINS)
        filled = np.flatnonzero((total := masses.sum(axis=0)) > 1e-100)
        centres = np.bincount(bins, weights * offsets)[filled] / total[filled]
        masses = total[filled] - np.vstack([0 * filled, masses[:, filled]])[: len(found)]
        ends = masses.cumsum(axis=1)
        for at, middles in enumerate((ends - masses / 2) / ends[:, -1:]):
            found[at, row] = middle[row] + np.interp(_PROBABILITIES, middles, centres)
    return found
