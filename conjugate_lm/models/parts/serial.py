"""Errors that follow a first-order autoregression within each series."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.expression import Expression
from conjugate_lm.formula.labels import Labels
from conjugate_lm.models.parts.clock import Clock
from conjugate_lm.models.parts.part import CORRELATION, Hyperparameter, Part, Range, SymmetricBeta


class Places(NamedTuple):
    """Each row's series, and its time as a number of steps, which need not be whole."""

    series: np.ndarray
    step: np.ndarray


class Neighbours(NamedTuple):
    """The rows just before and after some places, of shape (2, rows); an infinite gap is none."""

    rows: np.ndarray
    gaps: Array


class PositiveHalf(NamedTuple):
    """The half of a symmetric prior that lies above zero."""

    whole: SymmetricBeta

    def logpdf(self, x: Array) -> Array:
        return self.whole.logpdf(x) + np.log(2)

    def pdf(self, x: Array) -> Array:
        return np.where((x >= 0) & (x <= 1), np.exp(self.logpdf(np.clip(x, 0, 1))), 0.0)

    def ppf(self, q: Array) -> Array:
        return self.whole.ppf((1 + np.asarray(q)) / 2)


class Serial(Part):
    """A gap of k steps has correlation ρᵏ, and σ is the sd of one step's innovation.

    A negative ρ has no fractional powers, so ρ is positive unless every gap is whole.
    """

    def __init__(self, design: Design) -> None:
        terms, frame = design.terms, design.frame
        self.time, self._by, self._context = str(terms.time), terms.series, design.context
        self.clock = Clock(frame[self.time], self._label(frame), terms.step)
        self._is_whole = not (self._place(frame).step % 1).any()
        prior = SymmetricBeta(2)
        self.hyperparameters = [
            Hyperparameter("ar1", CORRELATION, prior, 0.0)
            if self._is_whole
            else Hyperparameter("ar1", Range(0, 1), PositiveHalf(prior), 0.5)
        ]

    def facts(self) -> list[str]:
        """Return what the heading of a fit says about this part."""
        uneven = "" if self._is_whole else " (some gaps are fractional, so ar1 > 0)"
        return [f"ar1 step {self.clock.step_name}{uneven}"]

    def relabel(self, frame: pd.DataFrame) -> None:
        """Take the series from these rows, and check their times. The step stays."""
        self._label(frame)
        self._place(frame)

    def _label(self, frame: pd.DataFrame) -> np.ndarray:
        factors = (Expression.of_column(self._by),) if self._by else ()
        self.labels = Labels(factors, frame, self._context)
        if len(self.labels) == len(frame):
            raise InputError(
                f"Each series of {self._by!r} has one row, so ar1 has nothing to link."
            )
        return self.labels.codes(frame)[0]

    def _place(self, frame: pd.DataFrame) -> Places:
        self._starts = self.clock.starts(frame[self.time], self.labels.codes(frame)[0])
        places = self.places(frame, new_groups=False)
        repeated = pd.DataFrame(places._asdict()).duplicated().to_numpy()
        if repeated.any():
            remedy = "Keep one row for each" if self._by else "Name the column of series in by="
            raise InputError(
                f"Column {self.time!r} repeats the time {listing(frame[self.time][repeated][:1])} "
                f"within a series. {remedy}, or average the repeats."
            )
        return places

    def places(self, frame: pd.DataFrame, new_groups: bool) -> Places:
        """Place some rows. Without a time, each starts a series of its own."""
        if self.time not in frame.columns:
            return Places(len(self.labels) + np.arange(len(frame)), np.zeros(len(frame)))
        series, unseen = self.labels.codes(frame)
        if unseen and not new_groups:
            raise InputError(
                f"Column {self._by!r} has the series {listing(unseen)}, which the fit never saw. "
                "Pass new_groups=True to start a new series."
            )
        return Places(series, self.clock.steps(frame[self.time], series, self._starts))


def neighbours(observed: Places, wanted: Places) -> Neighbours:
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


def apart_from(observed: Places, wanted: Places) -> Places:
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


def fill_in(
    rho: Array, places: Places, gaps: Array, known: list[Array], normal: Callable[[], Array]
) -> Array:
    """Draw errors at some places, in σ. `normal` gives standard ones, of shape (draws, rows).

    `known` holds the errors of the observed rows before and after each place, `gaps` away.
    """
    t = places.step
    if not ((rho < 0).any() and (t % 1).any()):
        return _chain(rho, places, gaps, known, normal())
    # With a negative ρ the error is u cos πt + v sin πt, where u and v each have the correlation
    # |ρ|. Only u shows at whole steps.
    before, after, cos = (np.where(rho < 0, _cosine(x), 1) for x in (t - gaps[0], t + gaps[1], t))
    u = _chain(abs(rho), places, gaps, [before * known[0], after * known[1]], normal())
    v = _chain(abs(rho), places, np.full_like(gaps, np.inf), known, normal())
    return cos * u + (rho < 0) * _cosine(t - 0.5) * v


def _chain(rho: Array, places: Places, gaps: Array, known: list[Array], normal: Array) -> Array:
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
