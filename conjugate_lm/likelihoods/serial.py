"""Errors that follow a first-order autoregression within each series."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from conjugate_lm.base import Array, InputError, listing
from conjugate_lm.base.inputs import naming_columns
from conjugate_lm.formula import Design, Rows
from conjugate_lm.likelihoods.clock import Clock, checked_step
from conjugate_lm.model import Correlation, Errors, Hyperparameter
from conjugate_lm.model.hyperparameters import CORRELATION, Range, SymmetricBeta
from conjugate_lm.model.likelihood import Neighbours


def ar1(time: str, by: str | None = None, step: Any = None) -> Errors:
    """Return errors that are correlated in time: a gap of k steps has correlation ρᵏ.

    The summary gains the row ``ar1`` for ρ, and ``sigma`` is the sd of one step's innovation.
    If some gaps are no whole number of steps, ρ lies between 0 and 1.

    Parameters
    ----------
    time : str
        A column of numbers, dates, periods or time spans, in any order, with any gaps.
    by : str, optional
        A column that tells independent series apart.
    step : float, timedelta or str, optional
        One step: a number or, for dates, a time span or a pandas frequency such as ``"B"``. By
        default it is the shortest gap that is common within series, or else their median gap.
        Dates count in months or business days if they follow those. The printout names the step.

    Returns
    -------
    errors

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("volume ~ year", clm.datasets.load("nile"), errors=clm.errors.ar1("year"))
    >>> round(fit.marginal("ar1").mean(), 3)
    0.393
    """
    return Errors(
        time=naming_columns("time", time),
        series=None if by is None else naming_columns("by", by),
        correlation=partial(Serial, step=None if step is None else checked_step(step)),
    )


class Places(NamedTuple):
    """Each row's series, and its time as a number of steps, which need not be whole."""

    series: np.ndarray
    step: np.ndarray


class Serial(Correlation):
    """A gap of k steps has correlation ρᵏ, and σ is the sd of one step's innovation.

    A negative ρ has no fractional powers, so ρ is positive unless every gap is whole.
    """

    description = "C_ij = ar1^|t_i - t_j| / (1 - ar1^2) within a series, and otherwise 0"

    def __init__(self, design: Design, step: Any = None) -> None:
        self._time, self._by = str(design.formula.time), design.formula.series
        times, series = design.frame[self._time], self._series(design)
        if np.bincount(series).max() < 2:
            raise InputError(
                f"Each series of {self._by!r} has one row, so ar1 has nothing to link."
            )
        self._clock = Clock(times, series, step)
        self._starts = self._clock.starts(times, series)
        places = self.places(design)
        if (repeated := pd.DataFrame(places._asdict()).duplicated().to_numpy()).any():
            remedy = "Keep one row for each" if self._by else "Name the column of series in by="
            raise InputError(
                f"Column {self._time!r} repeats the time {listing(times[repeated][:1])} within a "
                f"series. {remedy}, or average the repeats."
            )
        self._is_whole = not (places.step % 1).any()
        self.hyperparameters = [
            Hyperparameter("ar1", CORRELATION, SymmetricBeta(2), 0.0)
            if self._is_whole
            else Hyperparameter("ar1", Range(0, 1), SymmetricBeta(2, half=True), 0.5)
        ]

    def facts(self) -> list[str]:
        uneven = "" if self._is_whole else " (some gaps are fractional, so ar1 > 0)"
        return [f"ar1 step {self._clock.step_name}{uneven}"]

    def _series(self, rows: Rows) -> np.ndarray:
        return rows.codes[self._by] if self._by else np.zeros(len(rows.matrix), dtype=int)

    def places(self, rows: Rows, observed: Places | None = None) -> Places:
        """Without a time, each row starts a series of its own."""
        if self._time not in rows.frame.columns:
            count = len(rows.matrix)
            return Places(len(self._starts) + np.arange(count), np.zeros(count))
        series = self._series(rows)
        places = Places(series, self._clock.steps(rows.frame[self._time], series, self._starts))
        return places if observed is None else _apart_from(observed, places)

    def predecessors(self, places: Places) -> Neighbours:
        (rows, _), (gaps, _) = _neighbours(places, places)
        # A series' first row is given itself as predecessor, so that it links no two groups.
        return Neighbours(np.where(np.isinf(gaps), np.arange(len(rows)), rows)[None], gaps[None])

    def neighbours(self, observed: Places, wanted: Places) -> Neighbours:
        return _neighbours(observed, wanted)

    def regression(self, values: Array, gaps: Array) -> tuple[list[Array], Array]:
        *slopes, sd = bridge(values, gaps[0], gaps[1] if len(gaps) > 1 else np.full(1, np.inf))
        return slopes[: len(gaps)], sd

    def draw(
        self, values: Array, places: Places, gaps: Array, known: Array, normal: Callable[[], Array]
    ) -> Array:
        rho, t = values, places.step
        if not ((rho < 0).any() and (t % 1).any()):
            return _chain(rho, places, gaps, known, normal())
        # With a negative ρ the error is u cos πt + v sin πt, where u and v each have the
        # correlation |ρ|. Only u shows at whole steps.
        *turns, cos = (np.where(rho < 0, _cosine(x), 1) for x in (t - gaps[0], t + gaps[1], t))
        u = _chain(abs(rho), places, gaps, np.array(turns) * known, normal())
        v = _chain(abs(rho), places, np.full_like(gaps, np.inf), known, normal())
        return cos * u + (rho < 0) * _cosine(t - 0.5) * v


def _neighbours(observed: Places, wanted: Places) -> Neighbours:
    """Find the observed rows strictly before and after each wanted place, in its series."""
    steps, ranks = np.unique(np.r_[observed.step, wanted.step], return_inverse=True)
    keys = np.r_[observed.series, wanted.series] * len(steps) + ranks
    known, asked = np.split(keys, [len(observed.step)])
    order = np.argsort(known)
    at = [np.searchsorted(known[order], asked, side) for side in ("left", "right")]
    beside = np.array([at[0] - 1, at[1]])
    rows = order[beside.clip(0, len(order) - 1)]
    exists = (beside >= 0) & (beside < len(order)) & (observed.series[rows] == wanted.series)
    return Neighbours(rows, np.where(exists, np.abs(observed.step[rows] - wanted.step), np.inf))


def _apart_from(observed: Places, wanted: Places) -> Places:
    """Move rows at times that were observed into series of their own, as replicates."""
    taken = pd.MultiIndex.from_arrays(wanted).isin(pd.MultiIndex.from_arrays(observed))
    beyond = 1 + max(observed.series.max(), wanted.series.max(initial=0))
    return Places(wanted.series + beyond * taken, wanted.step)


def bridge(rho: Array, before: Array, after: Array) -> tuple[Array, Array, Array]:
    """Return an error's regression on its two neighbours, and its sd given them, in σ.

    `rho` has shape (nodes, 1), and the gaps (rows,). Between whole steps, a negative ρ gives the
    real part of ρᵏ, which is |ρ|ᵏ cos πk.
    """
    with np.errstate(divide="ignore"):
        decay = np.log(np.abs(rho))
    a, b = np.exp(decay * before), np.exp(decay * after)
    # These are 1 - a², 1 - b² and 1 - a²b², which would cancel for a short gap.
    rest_a, rest_b = -np.expm1(2 * decay * before), -np.expm1(2 * decay * after)
    both = rest_a + a * a * rest_b
    turn_a, turn_b = (np.where(rho < 0, _cosine(gap), 1.0) for gap in (before, after))
    # What is out of phase with the neighbours is independent of them.
    in_phase = np.minimum(turn_a**2, turn_b**2)
    variance = (in_phase * rest_a * rest_b / both + (1 - in_phase)) / (1 - rho**2)
    return turn_a * a * rest_b / both, turn_b * b * rest_a / both, np.sqrt(variance)


def _cosine(steps: Array) -> Array:
    """Return cos(π steps), and 1 for an infinite gap."""
    return np.cos(np.pi * (np.nan_to_num(steps, posinf=0, neginf=0) % 2))


def _chain(rho: Array, places: Places, gaps: Array, known: Array, normal: Array) -> Array:
    """Draw each error given the one before it, and the next that is known."""
    order = np.lexsort((places.step, places.series))
    since = np.r_[
        np.inf, np.where(np.diff(places.series[order]), np.inf, np.diff(places.step[order]))
    ]
    # A row follows the one drawn before it, unless an observed row lies between them.
    follows = since < gaps[0, order]
    starts = np.flatnonzero(~follows)
    depth = np.arange(len(order)) - np.repeat(starts, np.diff(np.r_[starts, len(order)]))
    errors = np.empty_like(normal)
    for turn in np.split(np.argsort(depth, kind="stable"), np.cumsum(np.bincount(depth))[:-1]):
        rows, is_first = order[turn], not follows[turn].any()
        earlier = known[0][:, rows] if is_first else errors[:, order[turn - 1]]
        before, after, sd = bridge(rho, gaps[0, rows] if is_first else since[turn], gaps[1, rows])
        errors[:, rows] = before * earlier + after * known[1][:, rows] + sd * normal[:, rows]
    return errors
