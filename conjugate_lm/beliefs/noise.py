"""All that differs between a known and an unknown noise variance."""

import math
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import Array, InputError
from conjugate_lm.beliefs.gaussian import ImproperBeliefError
from conjugate_lm.distributions import Marginals, NoiseSd, StudentT
from conjugate_lm.distributions.scipy_classes import log_gamma_ratio


class UnknownNoise(NamedTuple):
    """σ² ~ InvGamma(alpha, beta), perhaps improper."""

    alpha: float
    beta: float

    @property
    def known_sd(self) -> float | None:
        """σ, if it is known."""
        return None

    @property
    def is_proper(self) -> bool:
        return self.alpha > 0 and self.beta > 0

    @property
    def df(self) -> float:
        """Degrees of freedom of the Student-t that averaging a normal over σ² gives."""
        return 2 * self.alpha

    @property
    def scale(self) -> float:
        """What stands for σ in that Student-t."""
        return math.sqrt(self.beta / self.alpha)

    def require_proper(self, wanted: str) -> None:
        if self.alpha <= 0 or self.beta < np.finfo(float).tiny:
            cause = "too few rows" if self.alpha <= 0 else "no residual noise that float64 can hold"
            raise ImproperBeliefError(
                f"{wanted} needs a proper belief, but this one is improper in σ² (alpha = "
                f"{self.alpha:g}, beta = {self.beta:g}): it has seen {cause}.",
                "Update it with more rows, or start from a prior with positive alpha and beta.",
                "Add rows, or give the noise sd with --sigma.",
            )

    def with_rows(self, n: float) -> "UnknownNoise":
        """Count `n` more rows. Integrating out a flat direction counts as one, too."""
        return UnknownNoise(self.alpha + n / 2, self.beta)

    def with_residual(self, squares: float) -> "UnknownNoise":
        """Add a residual sum of squares."""
        beta = self.beta + squares / 2
        if math.isinf(beta):
            raise InputError("The squared residuals overflow float64. Rescale y.")
        return UnknownNoise(self.alpha, beta)

    def discounted(self, factor: float) -> "UnknownNoise":
        return UnknownNoise(factor * self.alpha, factor * self.beta)

    def without_row(self, squares: Array) -> tuple[float, Any, Any]:
        """Take away one row, which added `squares`. Return df, scale and the share of beta left."""
        df, left = self.df - 1, 1 - squares / (2 * self.beta)
        return df, np.sqrt(2 * self.beta * left.clip(0) / df) if df > 0 else math.nan, left

    def scale_after(self, n: float, squares: Array) -> Array:
        """Return `scale` after `n` more rows, for each of several residual sums."""
        return np.sqrt((self.beta + squares / 2) / (self.alpha + n / 2))

    def log_integral(self, n: float, squares: Any) -> Any:
        """Return the log expectation of (2πσ²)^(−n/2) exp(−squares / 2σ²).

        An improper density is taken to have the constant 1.
        """
        alpha, beta = self
        spread = n / 2 * np.log(2 * math.pi * (beta + squares / 2))
        if not self.is_proper:
            return math.lgamma(alpha + n / 2) - alpha * np.log(beta + squares / 2) - spread
        return log_gamma_ratio(alpha, n / 2) - alpha * np.log1p(squares / 2 / beta) - spread

    def sd(self) -> Marginals:
        """Return the distribution of σ."""
        return NoiseSd(self.alpha, self.beta)

    def draw_variance(self, size: int, rng: np.random.Generator) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            sigma2 = self.beta / rng.gamma(self.alpha, size=size)
        if np.isinf(sigma2).any():
            raise InputError(
                f"With alpha = {self.alpha:g}, draws of σ² overflow float64. "
                "Update the belief with data first, or use a larger alpha."
            )
        return sigma2


class KnownNoise(NamedTuple):
    """The limit of `UnknownNoise` that no data can move. σ is a number, or one for each node."""

    sigma: Any

    @property
    def known_sd(self) -> float | None:
        return self.sigma

    @property
    def is_proper(self) -> bool:
        return True

    @property
    def df(self) -> float:
        return math.inf

    @property
    def scale(self) -> float:
        return self.sigma

    def require_proper(self, wanted: str) -> None:
        pass

    def with_rows(self, n: float) -> "KnownNoise":
        return self

    def with_residual(self, squares: float) -> "KnownNoise":
        return self

    def discounted(self, factor: float) -> "KnownNoise":
        return self

    def without_row(self, squares: Array) -> tuple[float, Any, Any]:
        return math.inf, self.sigma, 1.0

    def scale_after(self, n: float, squares: Array) -> Array:
        """Return `scale` after `n` more rows, for each of several residual sums."""
        return np.broadcast_to(self.sigma, squares.shape)

    def log_integral(self, n: float, squares: Any) -> Any:
        misfit = squares / self.sigma / self.sigma
        return -n * np.log(math.sqrt(2 * math.pi) * self.sigma) - misfit / 2

    def sd(self) -> Marginals:
        return StudentT(math.inf, self.sigma, 0.0)

    def draw_variance(self, size: int, rng: np.random.Generator) -> Array:
        return np.full(size, self.sigma**2)


Noise = UnknownNoise | KnownNoise
