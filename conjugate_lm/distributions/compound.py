"""An observation whose distribution is known once an uncertain linear predictor is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize import elementwise

from conjugate_lm.base import Array
from conjugate_lm.distributions.marginals import Joint, Marginals, Size, joint_draws
from conjugate_lm.distributions.tabulated import (
    MASSES,
    SCORES,
    WINSORISED,
    Coordinate,
    Tabulated,
    moments,
    with_centres,
)

_BLOCK_VALUES = 500_000
_REACH, _WIDEST = 6.5, 8.0  # In normal scores of the linear predictor.
_LARGEST_COUNT = 2.0**52


class Conditional(Protocol):
    """What is needed of a family."""

    is_discrete: bool

    @property
    def link(self) -> Coordinate: ...
    def mean(self, size: Array, eta: Array) -> Array: ...
    def rough(self, y: Array, size: Array) -> tuple[Array, Array]: ...
    def law(self, size: Array, eta: Array, shape: Any) -> Any: ...
    def derivatives(self, y: Array, size: Array, eta: Array, shape: Any) -> tuple[Array, Array]: ...


@dataclass(frozen=True, eq=False)
class Compound(Marginals):
    """A family, averaged over each row's linear predictor `eta` and over columns of `shapes`.

    For a discrete family, `pdf` is the probability.
    """

    family: Conditional
    eta: Tabulated
    size: Array
    shapes: Array
    shape_weights: Array
    joint: Joint

    def mean(self) -> Array:
        return self._moments[0]

    def std(self) -> Array:
        return self._moments[1]

    @cached_property
    @np.errstate(all="ignore")
    def _moments(self) -> Array:
        found, step = (
            np.empty((2, len(self.size))),
            _BLOCK_VALUES // self.shapes.size // len(SCORES),
        )
        for at in (slice(first, first + step) for first in range(0, len(self.size), step)):
            size, eta = self.size[at, None], self.eta.table[at]
            means, link = self.family.mean(size, eta), self.family.link
            mean, sd = with_centres(moments(means, link), np.median(means, axis=1), link)
            noise = self.family.law(size[..., None], eta[:, WINSORISED, None], list(self.shapes))(
                "var"
            )
            variance = sd**2 + np.nan_to_num(noise, nan=np.inf) @ self.shape_weights @ MASSES
            found[:, at] = mean, np.sqrt(np.where(variance < 1e300, variance, np.inf))
        return found

    def cdf(self, x: ArrayLike) -> Array:
        return self._averaged("cdf", *self._with_rows(x))

    def sf(self, x: ArrayLike) -> Array:
        return self._averaged("sf", *self._with_rows(x))

    @np.errstate(divide="ignore")
    def logpdf(self, x: ArrayLike) -> Array:
        x, rows = self._with_rows(x)
        if not self.family.is_discrete:
            return np.log(self._averaged("pdf", x, rows))
        # Differences add up to 1 exactly, and keep their digits in the nearer tail.
        below = self.cdf(x)
        mass = np.where(below < 0.5, below - self.cdf(x - 1), self.sf(x - 1) - self.sf(x))
        return np.log(mass.clip(0) * (x == np.floor(x)))

    def ppf(self, q: ArrayLike) -> Array:
        return self._quantiles(q, "cdf", 1.0)

    def isf(self, q: ArrayLike) -> Array:
        return self._quantiles(q, "sf", -1.0)

    def rvs(self, size: Size = None, random_state: Any = None) -> Array:
        return joint_draws(self.joint, len(self.size), size, random_state)

    def _with_rows(self, x: ArrayLike) -> tuple[Array, np.ndarray]:
        values, rows = np.broadcast_arrays(np.asarray(x, dtype=float), np.arange(len(self.size)))
        return values, rows

    def _noise(self, y: Array, size: Array) -> tuple[Array, Array]:
        """Return the linear predictor that suits a response best, and how sharply it does."""
        if self.family.is_discrete:
            y = y.clip(0, self.family.mean(size, np.full_like(y, math.log(_LARGEST_COUNT))))
        eta, typical = self.family.rough(y, size)[0], list(self.shapes[:, 0, None])
        return eta, self.family.derivatives(y, size, eta, typical)[1] ** -0.5

    @cached_property
    @np.errstate(all="ignore")
    def _node_count(self) -> int:
        lower, upper = self.eta.at([[-2.0], [2.0]])
        noise = self._noise(self.family.mean(self.size, upper), self.size)[1]
        width = np.fmin(4 * noise / (upper - lower), _WIDEST).clip(1e-8).min(initial=_WIDEST)
        return math.ceil(3 * math.asinh(_REACH / width) * math.hypot(width, 3))

    @np.errstate(all="ignore")
    def _averaged(self, method: str, x: Array, rows: np.ndarray) -> Array:
        """Average a method of the family, on nodes that crowd where it changes."""
        found, step = np.empty(x.size), _BLOCK_VALUES // self.shapes.size // self._node_count
        values, rows = (np.floor(x) if self.family.is_discrete else x).ravel(), rows.ravel()
        for at in (slice(first, first + step) for first in range(0, x.size, step)):
            eta, size = Tabulated(self.eta.table[rows[at]], self.eta.within), self.size[rows[at]]
            best, noise = self._noise(np.nan_to_num(values[at]), size)
            centre, slope = eta.scores(best)
            centre, width = centre.clip(-_REACH, _REACH), np.fmin(noise / slope, _WIDEST).clip(1e-8)
            ends = np.arcsinh((np.array([[-_REACH], [_REACH]]) - centre) / width)
            even = np.linspace(ends[0], ends[1], self._node_count)
            scores = centre + width * np.sinh(even)
            weights = np.exp(-(scores**2) / 2) * np.cosh(even)
            law = self.family.law(size[:, None], eta.at(scores)[..., None], list(self.shapes))
            each = law(method, values[at, None]) @ self.shape_weights
            found[at] = (each * weights).sum(axis=0) / weights.sum(axis=0)
        return found.reshape(x.shape).clip(0, np.inf if method == "pdf" else 1)

    @np.errstate(all="ignore")
    def _quantiles(self, q: ArrayLike, method: str, sign: float) -> Array:
        q, rows = self._with_rows(q)
        scores, inside = sign * special.ndtri(q), (q > 0) & (q < 1)
        # At a probability of 0 or 1, these are the ends of the support.
        found = self.family.mean(self.size[rows], self.eta.at(scores))
        q, rows, guess = q[inside], rows[inside], found[inside]

        def excess(y: Array, at: np.ndarray) -> Array:
            at = at.astype(int)
            return sign * (self._averaged(method, y, rows[at]) - q[at])

        if self.family.is_discrete:
            found[inside] = _least_count(excess, np.floor(guess).clip(max=_LARGEST_COUNT))
        elif len(guess):
            noise, at = self._noise(guess, self.size[rows])[1], np.arange(len(guess))

            def in_noises(z: Array, at: Array) -> Array:
                return excess(guess[at.astype(int)] + z * noise[at.astype(int)], at)

            start = scores[inside]
            ends = elementwise.bracket_root(in_noises, start - 1, start + 1, args=(at,)).bracket
            root = elementwise.find_root(in_noises, ends, args=(at,), tolerances={"xatol": 1e-6})
            found[inside] = guess + root.x * noise
        return found


def _least_count(excess: Callable[[Array, Any], Array], guess: Array) -> Array:
    """Return the least whole numbers at which rising functions are not negative."""
    low, high, trial = np.full(len(guess), -1.0), np.full(len(guess), np.inf), guess
    at = np.arange(len(guess))
    while len(at):
        enough = (excess(trial, at) >= -1e-15) | (trial >= _LARGEST_COUNT)
        high[at[enough]], low[at[~enough]] = trial[enough], trial[~enough]
        at = at[high[at] - low[at] > 1]
        trial = np.where(np.isinf(high[at]), 2 * low[at] + 1, np.floor((low[at] + high[at]) / 2))
    # A family draws no line between counts so large, and holds its mean below them.
    return np.where(high < _LARGEST_COUNT / 2, high, np.inf)
