"""Quantiles of a mixture of Student-t distributions that share their degrees of freedom."""

import numpy as np
from scipy import special

from conjugate_lm.core import frozen
from conjugate_lm.core.inputs import Array


def thin(weights: Array, most: int) -> tuple[np.ndarray, Array]:
    """Choose at most `most` components, with weights that stand for the whole mixture.

    Heavy components keep their weights. If there are too many, the light ones are represented by
    an evenly spaced selection, so that no probability is cut off.
    """
    kept = np.flatnonzero(weights > 1e-14 / len(weights))
    weights = weights[kept]
    if len(kept) <= most:
        return kept, weights / weights.sum()
    largest = np.sort(weights)[::-1]
    share = np.cumsum(largest[::-1])[::-1][:most] / np.arange(most, 0, -1)
    level = share[np.argmax(largest[:most] <= share)]
    light = np.flatnonzero(weights <= level)
    running = np.cumsum(weights[light])
    marks = np.arange(level / 2, running[-1], level)
    weights[light] = level * np.bincount(np.searchsorted(running, marks), minlength=len(light))
    return kept[weights > 0], weights[weights > 0] / weights.sum()


def lower_quantile(weights: Array, loc: Array, scale: Array, df: float, tail: float) -> Array:
    """Return each row's quantile. `loc` and `scale` have shape (rows, components)."""
    each = loc + scale * special.stdtrit(df, tail)
    low, high, x = each.min(axis=1), each.max(axis=1), each @ weights
    for _ in range(200):
        z = (x[:, None] - loc) / scale
        excess = special.stdtr(df, z) @ weights - tail
        density = (np.exp(frozen.log_density(df, 1, z * z)) / scale) @ weights
        low, high = np.where(excess < 0, x, low), np.where(excess > 0, x, high)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            newton = x - excess / density
        x = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        # Newton's last step squares this error.
        if ((np.abs(excess) < 1e-6 * tail) | (high - low <= 4 * np.spacing(np.abs(x)))).all():
            break
    return x
