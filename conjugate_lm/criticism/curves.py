"""The curves that the plots of checks draw."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from conjugate_lm.base import Array, InputError

_MOST_STEPS = 400


class Calibration(NamedTuple):
    """At each `level`, the share of PIT values below it less that level, and its 95% range."""

    level: Array
    excess: Array
    reach: Array


def distribution_steps(data_sets: Array) -> tuple[Array, Array]:
    """Return values, of shape (steps, data sets), and the share of rows at or below each step.

    The first step is the foot of the curve: the least value, with a share of 0.
    """
    n = data_sets.shape[1]
    ranks = np.linspace(0, n, min(n + 1, _MOST_STEPS)).round().astype(int)
    return np.sort(data_sets, axis=1).T[np.maximum(ranks - 1, 0)], ranks / n


def frequencies(data_sets: Array, largest: int) -> np.ndarray:
    """Return each data set's number of rows with each count, from 0 up to at most `largest`."""
    width = int(min(data_sets.max(), largest)) + 1
    capped = data_sets.clip(max=width).astype(int)
    return np.array([np.bincount(each, minlength=width)[:width] for each in capped])


def uniform_pit(pointwise: pd.DataFrame) -> Array:
    """Return values that are uniform under a right model. A count's P(Y < y) alone is not."""
    pit = pointwise["pit"].to_numpy()
    if not pointwise.attrs.get("is_discrete"):
        return pit
    return pit + np.random.default_rng(0).random(len(pit)) * np.exp(pointwise["elpd"].to_numpy())


def calibration_curve(pit: Array) -> Calibration:
    """Compare leave-one-out PIT values with the uniform distribution. NaN is left out."""
    pit = np.sort(pit[~np.isnan(pit)])
    if not len(pit):
        raise InputError("No row can be left out of this fit. Add rows, or use a proper prior.")
    level = np.linspace(0, 1, 501)
    excess = np.searchsorted(pit, level, side="right") / len(pit) - level
    reach = special.ndtri(0.975) * np.sqrt(level * (1 - level) / len(pit))
    return Calibration(level, excess, reach)
