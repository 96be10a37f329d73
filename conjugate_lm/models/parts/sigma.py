"""σ as one more hyperparameter, for priors that do not scale with it."""

import math
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base.inputs import Array
from conjugate_lm.models.parts.part import POSITIVE, Hyperparameter, Part


class RootOf(NamedTuple):
    """The prior of σ, given that of σ². None stands for 1/σ²."""

    variance: Any = None

    def logpdf(self, sigma: Array) -> Array:
        own = -2 * np.log(sigma) if self.variance is None else self.variance.logpdf(sigma**2)
        return own + np.log(2 * sigma)

    def pdf(self, sigma: Array) -> Array:
        return np.exp(self.logpdf(sigma))

    def support(self) -> tuple[float, float]:
        lower, upper = self.variance.support()
        return math.copysign(abs(lower) ** 0.5, lower), upper**0.5

    def ppf(self, q: Any) -> Array:
        return np.sqrt(self.variance.ppf(q))


class FreeSigma(Part):
    """The noise sd. By default σ² has the density 1/σ²."""

    def __init__(self, guess: float) -> None:
        self.hyperparameters = [Hyperparameter("sigma", POSITIVE, RootOf(), guess)]
