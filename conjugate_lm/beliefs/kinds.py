"""The two kinds of belief: with the noise variance unknown, and with it known."""

from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import inputs
from conjugate_lm.beliefs.belief import Belief, with_state
from conjugate_lm.beliefs.noise import KnownNoise, UnknownNoise
from conjugate_lm.beliefs.state import BeliefState
from conjugate_lm.distributions import scipy_classes


class NormalInverseGamma(Belief):
    """The belief b | σ² ~ N(mu, σ² V), σ² ~ InvGamma(alpha, beta).

    Parameters
    ----------
    mu : float or array_like of shape (p,)
        Centre of the coefficients.
    V : float, array_like of shape (p,) or (p, p)
        Their covariance divided by σ². A number or a vector is the diagonal. One of `mu` and `V`
        must give p.
    alpha, beta : float
        Shape and scale of the inverse gamma, both positive.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> prior = clm.NormalInverseGamma(mu=[0, 0], V=1, alpha=2, beta=1)
    >>> posterior = prior.update([[1, 0], [1, 1], [1, 2]], [1, 2, 4])
    >>> posterior
    NormalInverseGamma(mu=[0.8   , 1.2667], alpha=3.5, beta=2.36667)
    >>> posterior.predictive([[1, 3]]).interval(0.95)
    (array([1.4646...]), array([7.7353...]))
    """

    def __init__(self, mu: ArrayLike, V: ArrayLike, alpha: float, beta: float) -> None:
        remedy = "For an improper prior use NormalInverseGamma.from_precision or .reference."
        alpha, beta = inputs.positive("alpha", alpha, remedy), inputs.positive("beta", beta, remedy)
        super().__init__(BeliefState.of_arrays(mu, "V", V, UnknownNoise(alpha, beta)))

    @classmethod
    def from_precision(cls, mu: ArrayLike, precision: ArrayLike, alpha: float, beta: float) -> Self:
        """Build a belief, perhaps improper, from the inverse of V.

        Its density is proportional to
        ``(σ²)^-(alpha + p/2 + 1) exp(-(2 beta + (b-mu)ᵀ precision (b-mu)) / 2σ²)``.

        Parameters
        ----------
        mu : float or array_like of shape (p,)
        precision : float, array_like of shape (p,) or (p, p)
            Positive semi-definite. It is flat along its null space.
        alpha : float
            With k flat directions, σ² ~ InvGamma(a, beta) is ``alpha = a - k/2``.
        beta : float
            At least 0.

        Returns
        -------
        NormalInverseGamma
        """
        noise = UnknownNoise(inputs.number("alpha", alpha), inputs.number("beta", beta, 0))
        return with_state(cls, BeliefState.of_arrays(mu, "precision", precision, noise))

    @classmethod
    def from_scaled_inv_chi2(cls, mu: ArrayLike, V: ArrayLike, nu: float, s2: float) -> Self:
        """Build the belief with σ² ~ scaled inverse χ²(nu, s2), which is InvGamma(nu/2, nu·s2/2).

        Parameters
        ----------
        mu, V
            As in the constructor.
        nu : float
            Degrees of freedom: how many rows the guess `s2` is worth.
        s2 : float
            A guess at the noise variance, not at its sd.

        Returns
        -------
        NormalInverseGamma

        Examples
        --------
        >>> import conjugate_lm as clm
        >>> clm.NormalInverseGamma.from_scaled_inv_chi2([0, 0], V=1, nu=5, s2=4)
        NormalInverseGamma(mu=[0., 0.], alpha=2.5, beta=10)
        """
        remedy = "For an improper prior use NormalInverseGamma.from_precision or .reference."
        nu, s2 = inputs.positive("nu", nu, remedy), inputs.positive("s2", s2, remedy)
        return cls(mu, V, nu / 2, nu * s2 / 2)

    @classmethod
    def reference(cls, p: int) -> Self:
        """Build the improper prior 1/σ², whose intervals are those of least squares.

        Parameters
        ----------
        p : int
            Number of coefficients.

        Returns
        -------
        NormalInverseGamma
        """
        return cls.from_precision(np.zeros(inputs.count("p", p)), 0.0, -p / 2, 0.0)

    @property
    def alpha(self) -> float:
        """Shape of the inverse gamma. Each row adds ½."""
        return cast(UnknownNoise, self._state.base_noise).alpha

    @property
    def beta(self) -> float:
        """Scale of the inverse gamma."""
        return cast(UnknownNoise, self._state.noise).beta

    @property
    def nu(self) -> float:
        """Degrees of freedom of σ² ~ scaled inverse χ²(nu, s2): 2 alpha + flat directions."""
        return self._state.marginal_noise.df

    @property
    def s2(self) -> float:
        """Scale of that distribution, 2 beta / nu."""
        self._state.marginal_noise.require_proper("s2")
        return 2 * self.beta / self.nu

    @property
    def sigma2(self) -> scipy_classes.Frozen:
        """The noise variance: a frozen `invgamma`."""
        self._state.proper_noise("sigma2")
        return scipy_classes.inverse_gamma(self.alpha, self.beta)

    def __repr__(self) -> str:
        return self._describe(f"alpha={self.alpha:g}, beta={self.beta:g}")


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


def belief_from(state: BeliefState) -> Belief:
    """Return the belief that is made of `state`."""
    if state.base_noise.known_sd is None:
        return with_state(NormalInverseGamma, state)
    return with_state(NormalKnownVariance, state)
