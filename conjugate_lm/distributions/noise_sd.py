"""The distribution of σ when σ² is inverse gamma."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugate_lm.distributions.marginals import Marginals, Size
from conjugate_lm.distributions.scipy_classes import log_gamma_ratio


class NoiseSd(Marginals):
    """σ, where σ² ~ InvGamma(alpha, beta)."""

    def __init__(self, alpha: float, beta: float) -> None:
        self.alpha, self.beta = alpha, beta

    def mean(self) -> float:
        if self.alpha <= 0.5:
            return math.inf
        return math.exp(log_gamma_ratio(self.alpha, -0.5)) * math.sqrt(self.beta)

    def std(self) -> float:
        if self.alpha <= 1:
            return math.inf
        # E[σ²] / E[σ]² − 1, whose direct form cancels for large alpha.
        a, unit = self.alpha - 1, math.exp(log_gamma_ratio(self.alpha, -0.5))
        excess = 1 / (4 * a) + 1 / (32 * a * a) if a > 1e4 else 1 / a / unit**2 - 1
        return math.sqrt(excess) * self.mean()

    @np.errstate(divide="ignore", invalid="ignore")
    def logpdf(self, x: ArrayLike) -> Any:
        x, u = np.asarray(x, dtype=float), self._gamma_variate(x)
        inside = self.alpha * np.log(u) - u - math.lgamma(self.alpha) + np.log(2 / x)
        return np.where(np.isinf(u), -np.inf, inside)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return special.gammaincc(self.alpha, self._gamma_variate(x))

    def sf(self, x: ArrayLike) -> Any:
        return special.gammainc(self.alpha, self._gamma_variate(x))

    def ppf(self, q: ArrayLike) -> Any:
        return self._sigma(special.gammainccinv(self.alpha, q))

    def isf(self, q: ArrayLike) -> Any:
        return self._sigma(special.gammaincinv(self.alpha, q))

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        return self._sigma(np.random.default_rng(random_state).gamma(self.alpha, 1, size))

    @np.errstate(divide="ignore", over="ignore")
    def _gamma_variate(self, x: ArrayLike) -> Any:
        """beta / x², which is Gamma(alpha) when x is σ."""
        return self.beta / np.maximum(x, 0.0) ** 2

    @np.errstate(divide="ignore", over="ignore")  # A vague prior's quantiles can overflow.
    def _sigma(self, gamma_variate: Any) -> Any:
        return np.sqrt(np.divide(self.beta, gamma_variate))
