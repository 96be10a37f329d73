"""The belief for a model whose noise variance is known."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import inputs
from conjugate_lm.beliefs.belief import Belief, with_state
from conjugate_lm.beliefs.noise import KnownNoise
from conjugate_lm.beliefs.state import BeliefState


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
        noise = KnownNoise(inputs.positive("sigma", sigma))
        super().__init__(BeliefState.of_arrays(mu, "V", V, noise))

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
        noise = KnownNoise(inputs.positive("sigma", sigma))
        return with_state(cls, BeliefState.of_arrays(mu, "precision", precision, noise))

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

    @property
    def sigma(self) -> float:
        """Standard deviation of the noise."""
        return self._state.base_noise.scale

    def __repr__(self) -> str:
        return self._describe(f"sigma={self.sigma:g}")
