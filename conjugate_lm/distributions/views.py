"""The same `Marginals` in another shape: as a scalar, or with gaps between its rows."""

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
        loc, scale = _spread(plain.loc, present), _spread(plain.scale, present)
        return StudentT(plain.df, loc, scale, partial(_draws_with_gaps, plain, present))
    return _WithGaps(marginals, present)


def _spread(values: Any, present: np.ndarray) -> Any:
    spread = np.full((*np.shape(values)[:-1], len(present)), np.nan)
    spread[..., present] = values
    return spread


def _draws_with_gaps(rows: Marginals, present: np.ndarray, count: int, rng: Any) -> Any:
    return _spread(rows.rvs((count, int(present.sum())), rng), present)


class _Single(Marginals):
    def __init__(self, row: Marginals, shift: float) -> None:
        self._row, self._shift = row, shift

    def mean(self) -> Any:
        return self._row.mean()[0] + self._shift

    def std(self) -> Any:
        return self._row.std()[0]

    def logpdf(self, x: ArrayLike) -> Any:
        return self._call(self._row.logpdf, np.subtract(x, self._shift))

    def cdf(self, x: ArrayLike) -> Any:
        return self._call(self._row.cdf, np.subtract(x, self._shift))

    def sf(self, x: ArrayLike) -> Any:
        return self._call(self._row.sf, np.subtract(x, self._shift))

    def ppf(self, q: ArrayLike) -> Any:
        return self._call(self._row.ppf, q) + self._shift

    def isf(self, q: ArrayLike) -> Any:
        return self._call(self._row.isf, q) + self._shift

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        shape = () if size is None else np.broadcast_shapes(size)
        return self._row.rvs((*shape, 1), random_state)[..., 0] + self._shift

    def _call(self, method: Callable[[Any], Any], values: ArrayLike) -> Any:
        return method(np.asarray(values)[..., None])[..., 0][()]


class _WithGaps(Marginals):
    def __init__(self, rows: Marginals, present: np.ndarray) -> None:
        self._rows, self._present = rows, present

    def mean(self) -> Any:
        return _spread(self._rows.mean(), self._present)

    def std(self) -> Any:
        return _spread(self._rows.std(), self._present)

    def logpdf(self, x: ArrayLike) -> Any:
        return self._call(self._rows.logpdf, x)

    def cdf(self, x: ArrayLike) -> Any:
        return self._call(self._rows.cdf, x)

    def sf(self, x: ArrayLike) -> Any:
        return self._call(self._rows.sf, x)

    def ppf(self, q: ArrayLike) -> Any:
        return self._call(self._rows.ppf, q)

    def isf(self, q: ArrayLike) -> Any:
        return self._call(self._rows.isf, q)

    def rvs(self, size: Size = None, random_state: Any = None) -> Any:
        joint = partial(_draws_with_gaps, self._rows, self._present)
        return joint_draws(joint, len(self._present), size, random_state)

    def _call(self, method: Callable[[Any], Any], values: ArrayLike) -> Any:
        values = np.broadcast_arrays(values, self._present)[0]
        if not self._present.any():
            return np.full(values.shape, np.nan)
        return _spread(method(values[..., self._present]), self._present)
