"""Distributions that are held as tables of quantiles."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugate_lm.base import Array
from conjugate_lm.distributions.marginals import Joint, Marginals, Size, joint_draws

STEP = 0.125
SCORES = np.arange(-6, 6 + STEP / 2, STEP)
MASSES = special.softmax(-(SCORES**2) / 2)
WINSORISED = np.searchsorted(SCORES, SCORES.clip(-4.5, 4.5))
_TAIL, _MARGIN = np.searchsorted(SCORES, [2.75, 3.5, 4.25]), 1.25


class Coordinate(Protocol):
    """An increasing map from the whole line onto the interval from `lower` to `upper`."""

    @property
    def lower(self) -> float: ...
    @property
    def upper(self) -> float: ...
    def value(self, x: Array) -> Array: ...
    def coordinate(self, value: Array) -> Array: ...
    def log_slope(self, x: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Tabulated(Marginals):
    """Each row of `table` holds a coordinate's quantiles at the normal `SCORES`.

    It is linear in the score between and beyond those. The distribution is of ``within.value``.
    `known` may hold better means and sds than the table gives, for where those are finite. With
    `is_light`, they all are.
    """

    table: Array
    within: Coordinate
    joint: Joint | None = None
    known: Array | None = None
    is_light: bool = False

    def at(self, scores: ArrayLike) -> Array:
        """Return the coordinates at some normal scores, whose last axis is the rows'."""
        place = (np.asarray(scores) - SCORES[0]) / STEP
        cell = np.nan_to_num(place).clip(0, len(SCORES) - 2).astype(int)
        left, right = self._entries(self.table, cell)
        with np.errstate(invalid="ignore"):
            return np.where(np.isinf(place), place, left + (place - cell) * (right - left))

    def scores(self, x: Array) -> tuple[Array, Array]:
        """Return the normal scores of some coordinates, and how fast those grow with the score."""
        cell = (self.table[:, 1:-1] <= x[..., None]).sum(axis=-1)
        left, right = self._entries(self.table, cell)
        share = (x - left) / np.maximum(right - left, np.finfo(float).tiny)
        before, after = self._entries(self._slopes, cell)
        return SCORES[cell] + STEP * share, before + share.clip(0, 1) * (after - before)

    def _entries(self, table: Array, cell: np.ndarray) -> tuple[Array, Array]:
        rows = np.arange(len(table))
        return table[rows, cell], table[rows, cell + 1]

    @cached_property
    def _slopes(self) -> Array:
        return np.gradient(self.table, STEP, axis=1)

    def mean(self) -> Array:
        return self._moments[0]

    def std(self) -> Array:
        return self._moments[1]

    @cached_property
    def _moments(self) -> Array:
        with np.errstate(all="ignore"):
            blocks = np.array_split(self.table, 1 + len(self.table) // 10_000)
            found = np.hstack([moments(self.within.value(each), self.within) for each in blocks])
            if self.known is not None:
                found = np.where(np.isfinite(found) | self.is_light, self.known, found)
            return with_centres(found, self.ppf(0.5), self.within)

    @property
    @np.errstate(all="ignore")
    def has_moments(self) -> np.ndarray:
        """Mark the finite means, and the finite sds."""
        return np.isfinite(moments(self.within.value(self.table), self.within)) | self.is_light

    def _scored(self, x: ArrayLike) -> tuple[Array, Array]:
        """Return the normal scores of some values, and their log density."""
        within = self.within
        with np.errstate(all="ignore"):
            coordinate = within.coordinate(np.clip(x, within.lower, within.upper).astype(float))
            score, slope = self.scores(coordinate)
            log_density = -(score**2 + math.log(2 * math.pi)) / 2 - np.log(slope)
            log_density -= within.log_slope(coordinate)
        return score, np.where(np.isinf(score), -np.inf, log_density)

    def logpdf(self, x: ArrayLike) -> Array:
        return self._scored(x)[1]

    def cdf(self, x: ArrayLike) -> Array:
        return special.ndtr(self._scored(x)[0])

    def sf(self, x: ArrayLike) -> Array:
        return special.ndtr(-self._scored(x)[0])

    @np.errstate(over="ignore")
    def ppf(self, q: ArrayLike) -> Array:
        return self.within.value(self.at(special.ndtri(q)))

    @np.errstate(over="ignore")
    def isf(self, q: ArrayLike) -> Array:
        return self.within.value(self.at(-special.ndtri(q)))

    def rvs(self, size: Size = None, random_state: Any = None) -> Array:
        return joint_draws(self.joint or self._apart, len(self.table), size, random_state)

    def _apart(self, count: int, rng: np.random.Generator) -> Array:
        return self.ppf(rng.random((count, len(self.table))))


def moments(quantiles: Array, within: Coordinate) -> Array:
    """Return the means and sds of rows of quantiles at `SCORES`, infinite where they diverge.

    They take no notice of how far the outermost three in a million lie. Beside a group term, that
    would make every rate's mean infinite.
    """
    median = quantiles[:, len(SCORES) // 2]
    offsets = (quantiles - median[:, None])[:, WINSORISED]
    shift = offsets @ MASSES
    found = median + shift, np.sqrt((offsets - shift[:, None]) ** 2 @ MASSES)
    is_open = math.isinf(within.upper - within.lower)
    return np.where([is_open & diverges(offsets, power) for power in (1, 2)], np.inf, found)


def with_centres(found: Array, medians: Array, within: Coordinate) -> Array:
    """Let the median stand for a signed quantity's mean, where that diverges."""
    if math.isinf(within.lower):
        found[0] = np.where(np.isinf(found[0]), medians, found[0])
    return found


def diverges(offsets: Array, power: int) -> np.ndarray:
    """Mark the rows, of quantiles less their median, whose tail is too heavy for this moment.

    Such a tail falls hardly faster than x to the minus `power`, in both of two stretches.
    """
    upper, lower = offsets[:, _TAIL], -offsets[:, -1 - _TAIL]
    growth = np.diff(np.log([upper, lower]), axis=-1)
    is_heavy = (power * _MARGIN * growth > -np.diff(special.log_ndtr(-SCORES[_TAIL]))).all(axis=-1)
    return is_heavy.any(axis=0) | ~np.isfinite(offsets[:, _TAIL[-1]])
