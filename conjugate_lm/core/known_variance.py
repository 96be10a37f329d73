"""The belief for a model whose noise variance is known."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.core import inputs
from conjugate_lm.core.belief import Belief
from conjugate_lm.core.factor import Factor
from conjugate_lm.core.inputs import Array


class NormalKnownVariance(Belief):
    """The belief b ~ N(mu, sigma² V), when the noise sd `sigma` is known.

    Parameters
    ----------
    mu : float or array_like of shape (p,)
        Mean of the coefficients.
    V : float, array_like of shape (p,) or (p, p)
        Their covariance divided by sigma². A number or a vector is the diagonal. One of `mu` and
        `V` must give p.
    sigma : float
        Standard deviation of the noise.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> prior = clm.NormalKnownVariance(mu=[0, 0], V=1, sigma=2)
    >>> prior.update([[1, 0], [1, 1], [1, 2]], [1, 2, 4]).predictive([[1, 3]]).var()
    array([10.4])
    """

    def __init__(self, mu: ArrayLike, V: ArrayLike, sigma: float) -> None:
        self._sigma = inputs.positive("sigma", sigma)
        self._state(mu, "V", V)

    @classmethod
    def from_precision(cls, mu: ArrayLike, precision: ArrayLike, sigma: float) -> Self:
        """Build a belief, perhaps improper, from the inverse of V.

        Parameters
        ----------
        mu : float or array_like of shape (p,)
        precision : float, array_like of shape (p,) or (p, p)
            Positive semi-definite, with sigma² left out. It is flat along its null space.
        sigma : float
            Standard deviation of the noise.

        Returns
        -------
        NormalKnownVariance
        """
        belief = cls.__new__(cls)
        belief._sigma = inputs.positive("sigma", sigma)
        belief._state(mu, "precision", precision)
        return belief

    @classmethod
    def reference(cls, p: int, sigma: float) -> Self:
        """Build the improper prior that is flat in every coefficient.

        Parameters
        ----------
        p : int
            Number of coefficients.
        sigma : float
            Standard deviation of the noise.

        Returns
        -------
        NormalKnownVariance
        """
        return cls.from_precision(np.zeros(inputs.count("p", p)), 0.0, sigma)

    @classmethod
    def _from_factor(cls, factor: Factor, sigma: float) -> Self:
        belief = cls.__new__(cls)
        belief._factor, belief._stated, belief._sigma = factor, {}, sigma
        return belief

    @property
    def sigma(self) -> float:
        """Standard deviation of the noise."""
        return self._sigma

    def _successor(self, factor: Factor, n: float, discount: float = 1.0) -> Self:
        return self._from_factor(factor, self._sigma)

    def _noise(self, wanted: str) -> tuple[float, float]:
        self._gaussian.require_determined(wanted)
        return math.inf, self._sigma

    def _log_noise_integral(self, n: float, residual: float) -> float:
        misfit = residual / self._sigma / self._sigma
        return -n * math.log(math.sqrt(2 * math.pi) * self._sigma) - misfit / 2

    def _draw_sigma2(self, size: int, rng: np.random.Generator) -> Array:
        return np.full(size, self._sigma**2)

    def __repr__(self) -> str:
        return self._describe(f"sigma={self.sigma:g}")
