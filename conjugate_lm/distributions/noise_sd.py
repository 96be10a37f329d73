"""The distribution of σ when σ² is inverse gamma, or a mixture of those with one shape."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugate_lm.distributions.marginals import Marginals, Size
from conjugate_lm.distributions.scipy_classes import log_gamma_ratio


class NoiseSd(Marginals):
    """σ, where σ² ~ InvGamma(alpha, beta[k]) with probability weights[k]."""

    def __init__(self, alpha: float, beta: ArrayLike, weights: ArrayLike = 1.0) -> None:
        self.alpha, self.beta, self.weights = alpha, np.atleast_1d(beta), np.atleast_1d(weights)

    def mean(self) -> float:
        if self.alpha <= 0.5:
            return math.inf
        return self._unit_mean() * float(self.weights @ np.sqrt(self.beta))

    def std(self) -> float:
        if self.alpha <= 1:
            return math.inf
        # E[σ²] / E[σ]² − 1 in each component, whose direct form cancels for large alpha.
        a, unit = self.alpha - 1, self._unit_mean()
        excess = 1 / (4 * a) + 1 / (32 * a * a) if a > 1e4 else 1 / a / unit**2 - 1
        means = unit * np.sqrt(self.beta)
        return math.sqrt(self.weights @ (excess * means**2 + (means - self.mean()) ** 2))

    def logpdf(self, x: ArrayLike) -> Any:
        x, u = np.asarray(x, dtype=float), self._gamma_variate(x)
        with np.errstate(divide="ignore", invalid="ignore"):
            each = np.where(np.isinf(u), -np.inf, self.alpha * np.log(u) - u)
            total = special.logsumexp(each, axis=-1, b=self.weights) - math.lgamma(self.alpha)
            return np.where(x <= 0, -np.inf, total + np.log(2 / x))[()]

    def cdf(self, x: ArrayLike) -> Any:
        return special.gammaincc(self.alpha, self._gamma_variate(x)) @ self.weights

    def sf(self, x: ArrayLike) -> Any:
        return special.gammainc(self.alpha, self._gamma_variate(x)) @ self.weights

    def ppf(self, q: ArrayLike) -> Any:
        return self._invert(self.cdf, q, special.gammainccinv(self.alpha, q))

    def isf(self, q: ArrayLike) -> Any:
        return self._invert(self.sf, q, special.gammaincinv(self.alpha, q))

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        rng = np.random.default_rng(random_state)
        return np.sqrt(rng.choice(self.beta, size, p=self.weights) / rng.gamma(self.alpha, 1, size))

    def _unit_mean(self) -> float:
        """The mean of σ when beta is 1."""
        return math.exp(log_gamma_ratio(self.alpha, -0.5))

    def _gamma_variate(self, x: ArrayLike) -> Any:
        """beta / x², with a last axis for the components. It is Gamma(alpha) when x is σ."""
        with np.errstate(divide="ignore", over="ignore"):
            return self.beta / np.maximum(x, 0.0)[..., None] ** 2

    def _invert(self, tail: Any, q: ArrayLike, gamma_variate: Any) -> Any:
        # A vague prior's quantiles can overflow.
        with np.errstate(divide="ignore", over="ignore"):
            low, high = (np.sqrt(b / gamma_variate) for b in (self.beta.min(), self.beta.max()))
        if len(self.beta) == 1:
            return low
        from scipy.optimize import brentq

        def root(q: float, low: float, high: float) -> float:
            if not 0 < low < high < math.inf:
                return low
            # The components' quantiles bracket the mixture's. The margin is for their rounding.
            return brentq(lambda x: tail(x) - q, 0.999 * low, 1.001 * high, xtol=1e-14 * low)

        with np.errstate(invalid="ignore"):
            return np.vectorize(root, otypes=[float])(q, low, high)[()]
