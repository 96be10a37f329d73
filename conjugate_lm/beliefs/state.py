"""What a belief is made of. Other modules reach it through `belief.state_of`."""

from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from conjugate_lm.base import Array, InputError, Seed, inputs
from conjugate_lm.beliefs.gaussian import Gaussian
from conjugate_lm.beliefs.noise import Noise
from conjugate_lm.beliefs.prior_factor import stated_arrays, stated_factor
from conjugate_lm.beliefs.stats import Totals
from conjugate_lm.distributions import Marginals, StudentT
from conjugate_lm.distributions.student import standard_variance
from conjugate_lm.linalg import Factor, Matrix, as_matrix, triangularise
from conjugate_lm.linalg.split import lines_of


class _Pair(NamedTuple):
    coef: Array
    sigma2: Array


class Draws(_Pair):
    """Joint draws of the parameters. They unpack as the pair (coef, sigma2).

    Attributes
    ----------
    coef : ndarray of shape (size, p)
    sigma2 : ndarray of shape (size,)
        The noise variance that each row of `coef` was drawn with.
    hyperparameters : dict of name to ndarray of shape (size,)
        Whatever else was drawn with them. A belief has none.
    """

    hyperparameters: dict[str, Array]

    def __new__(cls, coef: Array, sigma2: Array, others: dict[str, Array] | None = None) -> Self:
        draws = super().__new__(cls, coef, sigma2)
        draws.hyperparameters = others or {}
        return draws


class BeliefState:
    """A factor and a noise. Its marginals are not yet frozen for scipy.

    Attributes
    ----------
    factor : Factor
        Square, with a last column for y.
    base_noise : Noise
        The noise, less the residual sum of squares that the factor holds.
    stated : dict
        The user's own mu and V or precision, so that a prior reads back exactly. Empty after an
        update.
    names : tuple of str, or None
        The coefficients' names, if the belief came from a fit.
    """

    def __init__(
        self,
        factor: Factor,
        base_noise: Noise,
        stated: dict[str, Array] | None = None,
        names: tuple[str, ...] | None = None,
    ) -> None:
        self.factor, self.base_noise = factor, base_noise
        self.stated, self.names = stated or {}, names
        self.p = len(factor.shift) - 1

    @classmethod
    def of_arrays(cls, mu: ArrayLike, name: str, spread: ArrayLike, noise: Noise) -> "BeliefState":
        """Build it from `mu` and a `spread` whose `name` is "V" or "precision"."""
        stated = stated_arrays(mu, name, spread)
        return cls(stated_factor(stated), noise, stated)

    @cached_property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.factor)

    @cached_property
    def noise(self) -> Noise:
        """The noise in the belief's kernel, which has a factor 1/σ for flat coefficients too."""
        return self.base_noise.with_residual(0.0 if self.stated else self.gaussian.residual)

    @property
    def marginal_noise(self) -> Noise:
        """The distribution of σ² itself. It differs from `noise` only with flat directions."""
        return self.noise.with_rows(self.gaussian.n_flat)

    @property
    def is_proper(self) -> bool:
        return not self.gaussian.n_flat and self.noise.is_proper

    @property
    def centre(self) -> Array:
        """A point where the density is highest, even if the belief is flat."""
        return self.stated["mu"] if self.stated else self.gaussian.mean

    def proper_noise(self, wanted: str) -> Noise:
        """Return the noise, or say why `wanted` cannot be had from an improper belief."""
        self.gaussian.require_determined(wanted)
        self.noise.require_proper(wanted)
        return self.noise

    def linear(self, A: ArrayLike) -> StudentT:
        noise, matrix = self.proper_noise("linear"), as_matrix(A, self.p, "A")
        location, spread = self.gaussian.project(matrix, "A")
        return self._student(noise, matrix, location, spread, None)

    def predictive(self, X: ArrayLike, weights: ArrayLike | None = None) -> StudentT:
        return self.line_and_predictive(X, weights)[1]

    def line_and_predictive(
        self, X: ArrayLike, weights: ArrayLike | None
    ) -> tuple[StudentT, StudentT]:
        """Return `linear` and `predictive`, from one pass over the rows."""
        noise, matrix = self.proper_noise("predictive"), as_matrix(X, self.p)
        location, spread = self.gaussian.project(matrix, "X")
        line = partial(self._student, noise, matrix, location, spread)
        return line(None), line(relative_sd(weights, len(matrix)))

    def _student(
        self, noise: Noise, matrix: Matrix, location: Array, spread: Array, sd: Array | None
    ) -> StudentT:
        """Return the rows' lines, plus noise whose sd is `sd` times σ."""
        scale = noise.scale * (spread if sd is None else np.hypot(spread, sd))
        joint = partial(self._draw_rows, matrix, location, spread, sd)
        return StudentT(noise.df, location, scale, joint)

    def _draw_rows(
        self,
        matrix: Matrix,
        location: Array,
        spread: Array,
        sd: Array | None,
        size: int,
        rng: np.random.Generator,
    ) -> Array:
        # A large matrix is the caller's own.
        if not np.allclose(self.gaussian.project(matrix, "X")[1], spread, rtol=1e-6, atol=0):
            raise InputError("X has changed since it gave this distribution. Pass X.copy().")
        sigma = np.sqrt(self.noise.draw_variance(size, rng))
        draws = lines_of(matrix, self.gaussian.colour(rng.standard_normal((size, self.p))))
        if sd is not None:
            draws += sd * rng.standard_normal(draws.shape)
        return location + sigma[:, None] * draws

    def covariance(self) -> Array:
        noise = self.proper_noise("covariance")
        if noise.df <= 2:
            return np.full((self.p, self.p), np.inf)
        white = noise.scale * self.gaussian.whiten(np.eye(self.p))
        return standard_variance(noise.df) * (white.T @ white)

    def parameters(self) -> dict[str, Marginals]:
        return {"sigma": self.proper_noise("parameters").sd()}

    def sample(self, size: int, rng: Seed = None) -> Draws:
        noise = self.proper_noise("sample")
        size, rng = inputs.count("size", size), np.random.default_rng(rng)
        sigma2 = noise.draw_variance(size, rng)
        offsets = self.gaussian.colour(rng.standard_normal((size, self.p)))
        return Draws(self.centre + np.sqrt(sigma2)[:, None] * offsets, sigma2)

    def ellipse(self, pair: list[int], prob: float) -> Array:
        """Return points around the densest region that holds `prob` of two coefficients."""
        noise = self.proper_noise("A credible region")
        root = noise.scale * triangularise(self.gaussian.whiten(np.eye(self.p)[pair]))
        df, angles = noise.df, np.linspace(0, 2 * np.pi, 200)
        squared = stats.chi2.ppf(prob, 2) if np.isinf(df) else 2 * stats.f.ppf(prob, 2, df)
        return self.centre[pair] + np.sqrt(squared) * np.c_[np.cos(angles), np.sin(angles)] @ root

    def log_marginal(self, data: Totals) -> float:
        """Return the log evidence, taking each improper part of the belief to have constant 1."""
        inputs.require_columns("X", len(data.factor.shift) - 1, self.p)
        before, flat = self.gaussian, self.gaussian.n_flat
        # The belief's own residual stays out of the sum, or it would cancel the new one.
        start = self.factor if flat else self.factor.without_residual()
        after = Gaussian(start.merge(data.factor))
        after.require_determined("The evidence")
        gain = after.residual - (before.residual if flat else 0.0)
        volume = before.log_root_determinant - after.log_root_determinant
        return data.log_weight / 2 + volume + self.marginal_noise.log_integral(data.n - flat, gain)

    def without_flat(self) -> "BeliefState | None":
        """Return the belief about the coefficients that are not flat, if it is a proper one."""
        gaussian, held = self.gaussian, self.gaussian.free
        if not held.any() or not gaussian.flat_along_axes or not self.marginal_noise.is_proper:
            return None
        if held.all():
            return self
        root = gaussian.root[:, held]
        return self.of_arrays(gaussian.mean[held], "precision", root.T @ root, self.marginal_noise)

    def named(self, names: list[str]) -> "BeliefState":
        """Return it with these names. If it has them already, its coefficients take their order."""
        if self.names in (None, tuple(names)):
            return BeliefState(self.factor, self.base_noise, self.stated, tuple(names))
        order = [self.names.index(name) for name in names]
        stated = {key: a[np.ix_(*[order] * a.ndim)] for key, a in self.stated.items()}
        factor = stated_factor(stated) if stated else self.factor.reordered([*order, self.p])
        return BeliefState(factor, self.base_noise, stated, tuple(names))


def relative_sd(weights: ArrayLike | None, rows: int) -> Array:
    """Return the noise sd of new observations, in units of σ."""
    weights = inputs.row_weights("weights", 1.0 if weights is None else weights, rows)
    if not weights.all():
        raise InputError(
            f"weights is 0 at row {np.argmin(weights)}, which would make that observation's "
            "variance infinite. Give it a positive weight, or leave it out."
        )
    return weights**-0.5
