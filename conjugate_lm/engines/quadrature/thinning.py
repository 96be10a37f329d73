"""A bounded number of components that stands for a mixture of any size."""

import math
from collections.abc import Iterator

import numpy as np

from conjugate_lm.base import Array

# Components lighter than this in all are dropped.
_NEGLIGIBLE = 1e-14
_MOST_POLYNOMIALS = 130


def thin(weights: Array, most: int) -> tuple[np.ndarray, Array]:
    """Return the positions of at most `most` components, and their new weights.

    This is Fearnhead and Clifford's resampling (2003), without randomness. Components above a
    threshold keep their weights. The lighter ones are laid end to end, and one is taken at each
    multiple of the threshold and given that weight, so that no probability is cut off.
    """
    kept = np.flatnonzero(weights > _NEGLIGIBLE / len(weights))
    weights = weights[kept]
    if len(kept) > most:
        threshold = _threshold(weights, most)
        light = np.flatnonzero(weights <= threshold)
        ends = np.cumsum(weights[light])
        taken = np.searchsorted(ends, np.arange(threshold / 2, ends[-1], threshold))
        weights[light] = threshold * np.bincount(taken, minlength=len(light))
    return kept[weights > 0], weights[weights > 0] / weights.sum()


def thin_points(
    points: Array, weights: Array, favour: Array, most: int
) -> tuple[np.ndarray, Array]:
    """As `thin`, for `points` of shape (nodes, d), of which smooth functions will be averaged.

    A point is taken more often, with less weight, by its `favour`.
    """
    if len(weights) <= most:
        return thin(weights, most)
    offsets = points - weights @ points
    root = np.linalg.cholesky((offsets.T * weights) @ offsets)
    # tanh bounds the coordinates, so that a few far points do not dominate the polynomials.
    squashed = np.tanh(offsets @ np.linalg.inv(root).T / 3).T
    order = _z_order(squashed)
    at, shares = thin((weights * favour)[order], most)
    at, shares = order[at], shares / favour[order[at]]
    return at, _raked(squashed, weights, at, shares / shares.sum())


def _z_order(squashed: Array) -> np.ndarray:
    """Order points in the cube (-1, 1) so that neighbours in the list are mostly near in space."""
    cells = ((squashed + 1) * 31.9).astype(np.uint8)
    return np.lexsort(np.vstack([cells >> bit & 1 for bit in range(6)]))


def _raked(squashed: Array, weights: Array, at: np.ndarray, shares: Array) -> Array:
    """Adjust the `shares` of the points `at`, until they average polynomials as all points do."""
    d, most = len(squashed), min(_MOST_POLYNOMIALS, len(at) / 20)
    degree = max(k for k in range(9) if math.comb(k + d, d) <= most)
    excess = np.transpose([each[at] - weights @ each for each in _monomials(squashed, degree)])
    for _ in range(3):
        step = np.linalg.lstsq((excess.T * shares) @ excess, shares @ excess, rcond=1e-12)[0]
        shares = shares * np.exp(-(excess @ step).clip(-1, 1))
    return shares / shares.sum()


def _monomials(variables: Array, degree: int, product: Array | float = 1.0) -> Iterator[Array]:
    """Yield `product` times each product of 1 to `degree` of the rows of `variables`."""
    for first in range(len(variables) if degree else 0):
        yield (longer := product * variables[first])
        yield from _monomials(variables[first:], degree - 1, longer)


def _threshold(weights: Array, most: int) -> float:
    """Return the c for which Σ min(1, weight / c) is `most`."""
    descending = np.sort(weights)[::-1]
    # If the k heaviest keep their weights, the rest share the other places equally.
    rest = np.cumsum(descending[::-1])[::-1][:most]
    share = rest / np.arange(most, 0, -1)
    return share[np.argmax(descending[:most] <= share)]
