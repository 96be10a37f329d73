"""The quantiles of weighted values, at the normal scores of a table."""

import functools

import numpy as np
from scipy import special

from conjugate_lm.base import Array
from conjugate_lm.distributions.tabulated import SCORES

_BINS = 2048
_PROBABILITIES = special.ndtr(SCORES)


def smoothed(quantiles: Array, width: float) -> Array:
    """Return rising quantiles, each from a cubic fitted to those within about `width` scores."""
    rising, at = np.sort(quantiles), np.arange(len(SCORES))
    middle = rising[..., len(at) // 2, None]
    fitted = middle + (quantiles - middle) @ _smoother(width).T
    # Beside the jump between two modes, a cubic would ring.
    fitted = fitted.clip(*(rising.take(at + step, axis=-1, mode="clip") for step in (-3, 3)))
    for outward, extreme in (at[len(at) // 2 :], np.maximum), (at[len(at) // 2 :: -1], np.minimum):
        fitted[..., outward] = extreme.accumulate(fitted[..., outward], axis=-1)
    return fitted


@functools.cache
def _smoother(width: float) -> Array:
    offsets = (SCORES - SCORES[:, None]) / width
    # Quantiles in the tails are the noisier.
    roots = np.exp(-(offsets**2 + np.minimum(SCORES**2, 9)) / 4)
    powers = offsets[..., None] ** np.arange(4)
    return np.linalg.pinv(powers * roots[..., None])[:, 0] * roots


def middles_and_scales(values: Array, weights: Array) -> tuple[Array, Array]:
    """Return about each row's median, and about four or five of its sds, whatever its tails."""
    typical = np.searchsorted(weights.cumsum(), (np.arange(64) + 0.5) / 64)
    lower, middle, upper = np.sort(values[:, typical], axis=1)[:, [8, 32, 55]].T
    return middle, 2 * (upper - lower) + 1e-300


def weighted_quantiles(values: Array, weights: Array, left_out: int) -> Array:
    """Return the quantiles of each row of `values`, of shape (1 + left_out, rows, scores).

    The first are of all points. The others each lack those whose number is j modulo `left_out`.
    Many values are pooled in narrow bins, which widen outward. That is faster than sorting.
    """
    middle, scales = middles_and_scales(values, weights)
    parts = max(left_out, 1)
    part = np.arange(len(weights)) % parts * _BINS
    found = np.empty((1 + left_out, len(values), len(SCORES)))
    for row, (own, scale) in enumerate(zip(values, scales)):
        offsets = own - middle[row]
        if len(own) <= _BINS:
            bins = own.argsort().argsort()
        else:
            bins = ((offsets / (np.abs(offsets) + scale) + 1) * (_BINS / 2 - 0.01)).astype(int)
        masses = np.bincount(bins + part, weights, parts * _BINS).reshape(parts, _BINS)
        filled = np.flatnonzero((total := masses.sum(axis=0)) > 1e-100)
        centres = np.bincount(bins, weights * offsets)[filled] / total[filled]
        masses = total[filled] - np.vstack([0 * filled, masses[:, filled]])[: len(found)]
        ends = masses.cumsum(axis=1)
        for at, middles in enumerate((ends - masses / 2) / ends[:, -1:]):
            found[at, row] = middle[row] + np.interp(_PROBABILITIES, middles, centres)
    return found
