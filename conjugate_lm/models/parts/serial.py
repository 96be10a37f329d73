"""Errors that follow a first-order autoregression within each series."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from conjugate_lm.core.errors import InputError, warn
from conjugate_lm.core.inputs import Array, listing
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.expression import Expression
from conjugate_lm.models.parts.clock import Clock
from conjugate_lm.models.parts.labels import Labels
from conjugate_lm.models.parts.part import CORRELATION, Hyperparameter, Part, SymmetricBeta


class Places(NamedTuple):
    """Each row's series and step in time."""

    series: np.ndarray
    step: np.ndarray


class Neighbours(NamedTuple):
    """The rows just before and after some places, of shape (2, rows); an infinite gap is none."""

    rows: np.ndarray
    gaps: Array


class Serial(Part):
    """A gap of k steps has correlation ρᵏ, and σ is the sd of the innovations."""

    def __init__(self, design: Design) -> None:
        self.time, self._by, self._context = (
            str(design.terms.time),
            design.terms.series,
            design.context,
        )
        self.clock = Clock(design.frame[self.time])
        self.hyperparameters = [Hyperparameter("ar1", CORRELATION, SymmetricBeta(2), 0.0)]
        self.relabel(design.frame)
        places = self.places(design.frame, new_groups=False)
        order = np.lexsort((places.step, places.series))
        gaps = np.diff(places.step[order])[np.diff(places.series[order]) == 0]
        if (common := np.gcd.reduce(gaps)) % 2 == 0:
            warn(
                f"Every gap in column {self.time!r} is a multiple of {common} steps, so the data "
                "cannot tell ar1 from minus ar1. Give a column that counts in the gaps' own unit."
            )

    def relabel(self, frame: pd.DataFrame) -> None:
        """Take the series from these rows, and check their times."""
        factors = (Expression.of_column(self._by),) if self._by else ()
        self.labels = Labels(factors, frame, self._context)
        places = self.places(frame, new_groups=False)
        repeated = pd.DataFrame(places._asdict()).duplicated().to_numpy()
        if repeated.any():
            remedy = "Keep one row for each" if self._by else "Name the column of series in by="
            raise InputError(
                f"Column {self.time!r} repeats the time {listing(frame[self.time][repeated][:1])} "
                f"within a series. {remedy}, or average the repeats."
            )
        if len(self.labels) == len(frame):
            raise InputError(
                f"Each series of {self._by!r} has one row, so ar1 has nothing to link."
            )

    def places(self, frame: pd.DataFrame, new_groups: bool) -> Places:
        """Place some rows. Without a time, each starts a series of its own."""
        if self.time not in frame.columns:
            return Places(len(self.labels) + np.arange(len(frame)), np.zeros(len(frame), int))
        series, unseen = self.labels.codes(frame)
        if unseen and not new_groups:
            raise InputError(
                f"Column {self._by!r} has the series {listing(unseen)}, which the fit never saw. "
                "Pass new_groups=True to start a new series."
            )
        return Places(series, self.clock.steps(frame[self.time]))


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

    `rho` has shape (nodes, 1), and the gaps (rows,).
    """
    a, b = (
        np.where(np.isinf(gap), 0.0, rho ** np.nan_to_num(gap, posinf=0)) for gap in (before, after)
    )
    both = 1 - (a * b) ** 2
    variance = (1 - a * a) * (1 - b * b) / both / (1 - rho**2)
    return a * (1 - b * b) / both, b * (1 - a * a) / both, np.sqrt(variance)


def fill_in(rho: Array, places: Places, gaps: Array, known: list[Array], normal: Array) -> Array:
    """Draw errors at some places, in σ, with the shape (draws, rows) of the standard `normal`.

    `known` holds the errors of the observed rows before and after each place, `gaps` away.
    """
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
