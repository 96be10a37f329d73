"""What the rest of the package may ask of a posterior, whatever model it came from."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.core.errors import InputError
from conjugate_lm.core.inputs import Array, Seed

Size = int | tuple[int, ...] | None
# Takes a number of draws and a generator, and draws all rows together: shape (draws, rows).
Joint = Callable[[int, np.random.Generator], Array]


class Marginals(Protocol):
    """One distribution, or one for each of several rows, with scipy's methods and broadcasting.

    A moment that diverges is infinite, except that a signed quantity's centre stands for its mean.
    The rows are dependent, and `rvs` draws them together. A subclass inherits `pdf` and `interval`.
    """

    def mean(self) -> Any: ...
    def std(self) -> Any: ...
    def logpdf(self, x: ArrayLike) -> Any: ...
    def cdf(self, x: ArrayLike) -> Any: ...
    def sf(self, x: ArrayLike) -> Any: ...
    def ppf(self, q: ArrayLike) -> Any: ...
    def isf(self, q: ArrayLike) -> Any: ...
    def rvs(self, size: Size = None, random_state: Any = None) -> Any: ...

    def pdf(self, x: ArrayLike) -> Any:
        return np.exp(self.logpdf(x))

    def interval(self, confidence: ArrayLike) -> tuple[Any, Any]:
        tail = (1 - np.asarray(confidence)) / 2
        return self.ppf(tail), self.isf(tail)


def joint_draws(joint: Joint, rows: int, size: Size, random_state: Any) -> Array:
    """Return draws in the shape `size`, which scipy's `rvs` broadcasts against the rows."""
    shape = (rows,) if size is None else np.broadcast_shapes(size)
    if rows != 1 and shape[-1:] != (rows,):
        raise InputError(
            f"size must end in the number of rows, {rows}, but is {size}. "
            f"For 1,000 draws of them all, give (1000, {rows})."
        )
    if not (values := math.prod(shape)):
        return np.empty(shape)
    return joint(values // rows, np.random.default_rng(random_state)).reshape(shape)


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

    def __new__(
        cls, coef: Array, sigma2: Array, hyperparameters: dict[str, Array] | None = None
    ) -> Self:
        draws = super().__new__(cls, coef, sigma2)
        draws.hyperparameters = hyperparameters or {}
        return draws

    @cached_property
    def hyperparameters(self) -> dict[str, Array]:
        # A named tuple's `_make` goes round `__new__`.
        return {}

    def _replace(self, **changes: Any) -> Self:  # type: ignore[misc, override]
        coef, sigma2 = super()._replace(**changes)
        return type(self)(coef, sigma2, self.hyperparameters)


class Posterior(Protocol):
    """A belief, a mixture over hyperparameters, or an average over models."""

    def linear(self, A: ArrayLike) -> Marginals:
        """Return the distribution of each row of `A` times the coefficients."""

    def predictive(self, X: ArrayLike, weights: ArrayLike | None = None) -> Marginals:
        """Return the distribution of each new observation."""

    def covariance(self) -> Array:
        """Return the covariance of the coefficients, of shape (p, p)."""

    def parameters(self) -> dict[str, Marginals]:
        """Return the scalar distribution of each other parameter. The last is "sigma"."""

    def sample(self, size: int, rng: Seed = None) -> Draws:
        """Draw all the parameters together."""
