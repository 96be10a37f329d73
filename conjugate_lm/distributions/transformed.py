"""Transforms of a response, and distributions taken back through them."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, stats

from conjugate_lm.base import InputError
from conjugate_lm.distributions.marginals import Marginals, Size
from conjugate_lm.distributions.student import StudentT, standard_ppf
from conjugate_lm.distributions.views import as_student


class Transform(Protocol):
    """An increasing function of the values from `least` up."""

    @property
    def least(self) -> float: ...
    def apply(self, y: Any) -> Any: ...
    def undo(self, z: Any) -> Any: ...
    def log_slope(self, y: Any) -> Any: ...

    def moments(self, z: StudentT) -> tuple[Any, Any]:
        """Return the mean and sd of `undo(z)`."""


class Logarithm(NamedTuple):
    """log(y - least) / unit, where `least` is 0 or -1."""

    unit: float = 1.0
    least: float = 0.0

    def apply(self, y: Any) -> Any:
        return (np.log1p(y) if self.least else np.log(y)) / self.unit

    def undo(self, z: Any) -> Any:
        with np.errstate(over="ignore"):
            return (np.expm1 if self.least else np.exp)(z * self.unit)

    def log_slope(self, y: Any) -> Any:
        return -self.apply(y) * self.unit - math.log(self.unit)

    def moments(self, z: StudentT) -> tuple[Any, Any]:
        if math.isfinite(z.df):
            return (z.loc * 0 + math.inf,) * 2
        y = stats.lognorm(z.scale * self.unit, self.least, np.exp(z.loc * self.unit))
        return y.mean(), y.std()


class SquareRoot:
    """No root is negative, so whatever a model puts below zero counts as zero."""

    least = 0.0

    def apply(self, y: Any) -> Any:
        return np.sqrt(y)

    def undo(self, z: Any) -> Any:
        return np.maximum(z, 0) ** 2

    def log_slope(self, y: Any) -> Any:
        return -np.log(4 * y) / 2

    def moments(self, z: StudentT) -> tuple[Any, Any]:
        def about(centre: float, power: int, loc: float, scale: float) -> float:
            if z.df <= 2 * power or math.isnan(loc):
                return loc * 0 + math.inf
            return integrate.quad(
                lambda q: (self.undo(loc + scale * standard_ppf(z.df, q)) - centre) ** power, 0, 1
            )[0]

        each = np.vectorize(about, otypes=[float])
        with np.errstate(invalid="ignore"):
            mean = each(0.0, 1, z.loc, z.scale)
            return mean, np.sqrt(each(mean, 2, z.loc, z.scale))


class BackTransformed(Marginals):
    """The distribution of y, given that of a transform of it."""

    def __init__(self, inner: Marginals, transform: Transform) -> None:
        self._inner, self._transform = inner, transform

    def mean(self) -> Any:
        return self._moments()[0]

    def std(self) -> Any:
        return self._moments()[1]

    def _moments(self) -> tuple[Any, Any]:
        if plain := as_student(self._inner):
            return self._transform.moments(plain)
        raise InputError(
            "On the response's scale, the moments of a mixture hang on its farthest tails, and "
            "may be infinite. Use median() and interval()."
        )

    def logpdf(self, x: ArrayLike) -> Any:
        outside = np.less_equal(x, self._transform.least)
        x = np.where(outside, 1.0, x)
        inside = self._inner.logpdf(self._transform.apply(x)) + self._transform.log_slope(x)
        return inside - np.where(outside, np.inf, 0.0)

    def cdf(self, x: ArrayLike) -> Any:
        return self._inner.cdf(self._applied(x))

    def sf(self, x: ArrayLike) -> Any:
        return self._inner.sf(self._applied(x))

    def ppf(self, q: ArrayLike) -> Any:
        return self._transform.undo(self._inner.ppf(q))

    def isf(self, q: ArrayLike) -> Any:
        return self._transform.undo(self._inner.isf(q))

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        return self._transform.undo(self._inner.rvs(size, random_state))

    def _applied(self, x: ArrayLike) -> Any:
        x = np.asarray(x, dtype=float)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(x < self._transform.least, -np.inf, self._transform.apply(x))
