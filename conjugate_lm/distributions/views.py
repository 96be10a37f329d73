"""The same `Marginals` in another shape: as a scalar, or with gaps between its rows."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conjugate_lm.distributions.marginals import Marginals, Size, joint_draws
from conjugate_lm.distributions.student import StudentT


def as_student(marginals: Marginals) -> StudentT | None:
    """Return the plain Student-t that `marginals` is, if it is one."""
    if isinstance(marginals, StudentT):
        return marginals
    return marginals.as_student() if hasattr(marginals, "as_student") else None


def single(marginals: Marginals, shift: float = 0.0) -> Marginals:
    """Return the only row of `marginals`, plus a constant, as a scalar distribution."""
    if plain := as_student(marginals):
        return StudentT(plain.df, plain.loc[0] + shift, plain.scale[0])
    return _Single(marginals, shift)


def with_gaps(marginals: Marginals, present: np.ndarray) -> Marginals:
    """Spread the rows over the places marked `present`. The others answer NaN."""
    if present.all():
        return marginals
    if plain := as_student(marginals):
        loc, scale = scattered(plain.loc, present), scattered(plain.scale, present)
        return StudentT(plain.df, loc, scale, partial(_draws_with_gaps, plain, present))
    return _WithGaps(marginals, present)


def scattered(values: Any, present: np.ndarray) -> Any:
    """Spread values along the last axis over the places marked `present`, with NaN between."""
    spread = np.full((*np.shape(values)[:-1], len(present)), np.nan)
    spread[..., present] = values
    return spread


def _draws_with_gaps(rows: Marginals, present: np.ndarray, count: int, rng: Any) -> Any:
    return scattered(rows.rvs((count, int(present.sum())), rng), present)


class _View(Marginals):
    """Some `rows` plus a constant, in another shape."""

    def __init__(self, rows: Marginals, shift: float = 0.0) -> None:
        self._rows, self._shift = rows, shift

    @abstractmethod
    def _call(self, method: Callable[..., Any], *values: ArrayLike) -> Any:
        """Give a method of the rows any values in their shape, and its result in this one."""

    def mean(self) -> Any:
        return self._call(self._rows.mean) + self._shift

    def std(self) -> Any:
        return self._call(self._rows.std)

    def logpdf(self, x: ArrayLike) -> Any:
        return self._call(self._rows.logpdf, np.subtract(x, self._shift))

    def cdf(self, x: ArrayLike) -> Any:
        return self._call(self._rows.cdf, np.subtract(x, self._shift))

    def sf(self, x: ArrayLike) -> Any:
        return self._call(self._rows.sf, np.subtract(x, self._shift))

    def ppf(self, q: ArrayLike) -> Any:
        return self._call(self._rows.ppf, q) + self._shift

    def isf(self, q: ArrayLike) -> Any:
        return self._call(self._rows.isf, q) + self._shift


class _Single(_View):
    def _call(self, method: Callable[..., Any], *values: ArrayLike) -> Any:
        return method(*(np.asarray(each)[..., None] for each in values))[..., 0][()]

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        shape = () if size is None else np.broadcast_shapes(size)
        return self._rows.rvs((*shape, 1), random_state)[..., 0] + self._shift


class _WithGaps(_View):
    def __init__(self, rows: Marginals, present: np.ndarray) -> None:
        super().__init__(rows)
        self._present = present

    def _call(self, method: Callable[..., Any], *values: ArrayLike) -> Any:
        *arrays, present = np.broadcast_arrays(*values, self._present)
        if not present.any():
            return np.full(present.shape, np.nan)
        return scattered(method(*(each[..., self._present] for each in arrays)), self._present)

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        joint = partial(_draws_with_gaps, self._rows, self._present)
        return joint_draws(joint, len(self._present), size, random_state)
