"""The distributions of one quantity or of several rows, before they are frozen for scipy."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.base import Array, InputError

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
