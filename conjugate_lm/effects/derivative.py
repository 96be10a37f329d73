"""The derivative of a term's columns, by differences whose step shrinks until they settle.

A term is any Python, and may be undefined past the data, as a spline is. So each side of a point
is differenced on its own, and only where the data leave room.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from conjugate_lm.base import Array, InputError

Columns = Callable[[pd.DataFrame], Array]

# Weights on the rise over one to four steps. They are exact for a quartic.
_STENCIL = np.array([4, -3, 4 / 3, -1 / 4])
# Irrational, so that successive steps cannot all be multiples of a period.
_SHRINK = np.exp(1.5)
_ROUNDS, _EPS = 30, np.finfo(float).eps
_TOLERANCE, _NEARLY = 1e-11, 1e-7


def derivative(columns: Columns, x: str, data: pd.DataFrame, frame: pd.DataFrame) -> Array:
    """Differentiate along `x` in each row of `frame`, where `data` holds the rows of the fit.

    At a kink this is the mean of the two sides, and at a jump the side that is continuous.
    """
    at, values = frame[x].to_numpy(float), columns(frame)
    low, high, typical = float(data[x].min()), float(data[x].max()), _typical_size(columns, data)
    total, sides = np.zeros_like(values), np.zeros(len(at))
    for direction, room in (1, high - at), (-1, at - low):
        step = np.where(room > 1e-4 * (high - low), room / (2 * _SHRINK), 0.0)
        slope = _one_sided(columns, x, frame, values, typical, direction * step)
        settled = ~np.isnan(slope).any(axis=1)
        total[settled] += slope[settled]
        sides += settled
    if not sides.all():
        raise InputError(
            f"The model has no finite slope at {x} = {at[sides == 0][0]:g}. Choose other values "
            f"with at={{{x!r}: [...]}}."
        )
    return total / sides[:, None]


def _typical_size(columns: Columns, data: pd.DataFrame) -> float:
    """Even where a term is zero, it is rounded like the values that it usually takes."""
    sizes = np.abs(columns(data.iloc[:: 1 + len(data) // 1000]))
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0


def _one_sided(
    columns: Columns, x: str, frame: pd.DataFrame, values: Array, typical: float, step: Array
) -> Array:
    """Return NaN in rows whose differences never settle, or whose first step is zero."""
    at, active = frame[x].to_numpy(float), np.arange(len(frame))
    found, coarse = np.full((2, *values.shape), np.nan)
    least_gap = np.full(len(at), np.inf)
    for _ in range(_ROUNDS):
        active = active[np.abs(step[active]) > 1e4 * _EPS * np.abs(at[active])]
        if not len(active):
            break
        start, here = at[active], values[active]
        h = (start + step[active]) - start
        fine = _difference(columns, x, frame.iloc[active], here, h)
        size = typical + np.abs(here) + np.abs(start[:, None] * fine)
        excess = np.abs(fine - coarse[active]) - 20 * _EPS * size / np.abs(h[:, None])
        gap = excess.max(axis=1).clip(0) / np.abs(fine).max(axis=1).clip(1e-200)
        # Of two that agree, the longer step has the less rounding.
        better = gap < np.minimum(least_gap[active], _NEARLY)
        found[active[better]], least_gap[active[better]] = coarse[active[better]], gap[better]
        # Once they nearly agreed and then part again, rounding has taken over.
        done = (gap <= _TOLERANCE) | (~better & np.isfinite(least_gap[active]))
        coarse[active], active, step = fine, active[~done], step / _SHRINK
    return found


def _difference(columns: Columns, x: str, frame: pd.DataFrame, here: Array, h: Array) -> Array:
    start = frame[x].to_numpy(float)
    try:
        rises = [columns(frame.assign(**{x: start + k * h})) - here for k in (1, 2, 3, 4)]
    except InputError:
        # The steps left the term's domain. Shorter ones may not.
        return np.full_like(here, np.nan)
    return np.tensordot(_STENCIL, rises, 1) / h[:, None]
