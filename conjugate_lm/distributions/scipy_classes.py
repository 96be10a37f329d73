"""Translation to scipy's frozen distributions. An infinite `df` means a normal.

scipy's multivariate classes take an eigendecomposition, and so call ordinary posteriors singular.
These subclasses work from a triangular factor.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats
from scipy.linalg import solve_triangular

# scipy exports no name for these classes.
from scipy.stats._distn_infrastructure import rv_continuous_frozen
from scipy.stats._multivariate import multivariate_normal_frozen, multivariate_t_frozen

from conjugate_lm.base import Array, InputError
from conjugate_lm.distributions import expectation
from conjugate_lm.linalg import log_determinant, triangularise

# scipy exports no type for its frozen distributions.
Frozen = Any


class Univariate(rv_continuous_frozen):
    """scipy's frozen class, with an `expect` that holds at any scale.

    If `of` names the quantity, it prints that name. If `source` holds the same distribution
    and knows how its rows depend on each other, `rvs` draws from that.
    """

    of: str | None = None
    source: Any = None
    expect = expectation.expect

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        if self.source is None:
            return super().rvs(size, random_state)
        return self.source.rvs(size, self.random_state if random_state is None else random_state)

    def __repr__(self) -> str:
        return super().__repr__() if self.of is None else f"<frozen distribution of {self.of!r}>"


def univariate(df: float, loc: ArrayLike, scale: ArrayLike) -> Frozen:
    """Freeze a vectorised Student-t."""
    # scipy answers NaN at scale 0; the least positive scale is the same point mass.
    scale = np.maximum(scale, np.finfo(float).tiny)
    if math.isinf(df):
        return Univariate(stats.norm, loc=loc, scale=scale)
    return Univariate(stats.t, df=df, loc=loc, scale=scale)


def multivariate(df: float, loc: Array, upper: Array) -> Frozen:
    """Freeze a multivariate Student-t whose shape matrix is ``upper.T @ upper``."""
    lower = upper.T * np.sign(upper.diagonal())
    if math.isinf(df):
        return FactoredNormal(loc, stats.Covariance.from_cholesky(lower))
    return FactoredT(loc, lower, df)


def inverse_gamma(alpha: float, beta: float) -> Frozen:
    """Freeze an inverse gamma with shape `alpha` and scale `beta`."""
    return Univariate(stats.invgamma, alpha, scale=beta)


def log_gamma_ratio(a: float, step: float) -> float:
    """Return log Γ(a + step) − log Γ(a), without the cancellation of a large `a`."""
    b = a + step
    if min(a, b) < 100:
        return math.lgamma(b) - math.lgamma(a)
    series = (1 / b - 1 / a) / 12 - (b**-3 - a**-3) / 360 + (b**-5 - a**-5) / 1260
    return (a - 0.5) * math.log1p(step / a) + step * (math.log(b) - 1) + series


def log_density(df: float, dim: int, squared_distance: Array) -> Array:
    """Return the log density of a standard Student-t in `dim` dimensions."""
    if math.isinf(df):
        return -(dim * math.log(2 * math.pi) + squared_distance) / 2
    constant = log_gamma_ratio(df / 2, dim / 2) - dim / 2 * math.log(df * math.pi)
    return constant - (df + dim) / 2 * np.log1p(squared_distance / df)


def _marginal(df: float, loc: Array, lower: Array, dimensions: ArrayLike) -> Frozen:
    kept = np.arange(len(loc))[np.atleast_1d(dimensions)]
    if len(set(kept)) < len(kept):
        raise InputError(f"dimensions must not repeat, but is {dimensions!r}.")
    return multivariate(df, loc[kept], triangularise(lower[kept].T))


class FactoredNormal(multivariate_normal_frozen):
    """A frozen `scipy.stats.multivariate_normal` whose marginals keep their factor."""

    def rvs(self, size: int | tuple[int, ...] = 1, random_state: Any = None) -> Array:
        # scipy drops axes of length 1, except when it is given a factor.
        return super().rvs(size, random_state).squeeze()[()]

    def marginal(self, dimensions: ArrayLike) -> Frozen:
        lower = self.cov_object.colorize(np.eye(self.dim)).T
        return _marginal(math.inf, self.mean, lower, dimensions)


class FactoredT(multivariate_t_frozen):
    """A frozen `scipy.stats.multivariate_t` that works from the Cholesky factor of its shape."""

    def __init__(self, loc: Array, lower: Array, df: float) -> None:
        self._dist = type(stats.multivariate_t)()
        self.dim, self.loc, self.df, self._lower = len(loc), loc, df, lower
        self.allow_singular = False

    @functools.cached_property
    def shape(self) -> Array:
        return self._lower @ self._lower.T

    def logpdf(self, x: ArrayLike) -> Array:
        points = np.atleast_1d(np.asarray(x, dtype=float))
        if points.ndim == 1 and self.dim == 1:
            points = points[:, None]
        if points.shape[-1] != self.dim:
            raise InputError(f"x has shape {points.shape}; its last axis must have {self.dim}.")
        offsets = (points - self.loc).reshape(-1, self.dim).T
        white = solve_triangular(self._lower, offsets, lower=True, check_finite=False)
        density = log_density(self.df, self.dim, (white**2).sum(axis=0))
        return (density - log_determinant(self._lower)).reshape(points.shape[:-1]).squeeze()[()]

    def rvs(self, size: int | tuple[int, ...] = 1, random_state: Any = None) -> Array:
        rng = self.random_state if random_state is None else random_state
        # As scipy reads a seed.
        if not isinstance(rng, np.random.Generator | np.random.RandomState):
            rng = np.random.RandomState(rng)
        stretch = np.sqrt(self.df / rng.chisquare(self.df, size))
        normal = rng.standard_normal((*stretch.shape, self.dim)) @ self._lower.T
        return (self.loc + stretch[..., None] * normal).squeeze()[()]

    def entropy(self) -> float:
        half = (self.df + self.dim) / 2
        if self.df > 1e7:
            decay = self.dim / 2 * (1 + (self.dim / 2 + 1) / self.df)
        else:
            decay = half * (special.digamma(half) - special.digamma(self.df / 2))
        peak = log_density(self.df, self.dim, np.zeros(())) - log_determinant(self._lower)
        return float(decay - peak)

    def marginal(self, dimensions: ArrayLike) -> Frozen:
        return _marginal(self.df, self.loc, self._lower, dimensions)
