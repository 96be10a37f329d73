"""A walk over every subset of terms, at a constant average cost for each.

The walk holds the triangular factor of the columns still undecided, and of y. Taking a term in
drops its rows and columns, which is free. Leaving it out drops its columns and restores the
triangle by Givens rotations. Subset i has term t when bit ``terms - 1 - t`` of i is set.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from conjugate_lm.base import Array
from conjugate_lm.base.compiled import compiled
from conjugate_lm.linalg import allowed_threads, map_threads

Integers = NDArray[np.int64]
Report = Callable[[int], Any]
Result = TypeVar("Result")
_CHUNK = 1 << 16


class Moments(NamedTuple):
    """Mean and covariance of the slopes, over all subsets."""

    mean: Array
    covariance: Array


def residual_sums(factor: Array, edges: Integers, report: Report) -> Array:
    """Return each subset's residual sum of squares. Term t has columns edges[t]:edges[t + 1]."""
    sums = np.empty(1 << (len(edges) - 1))
    in_chunks(
        lambda part: _walk_residuals(factor, edges, part.start, sums[part]), len(sums), report
    )
    return sums


def mixture_moments(
    factor: Array, edges: Integers, weights: Array, shrinkage: Array, report: Report
) -> Moments:
    """Return the moments of a mixture in which each subset has slopes s·b + N(0, v (XᵀX)⁻¹).

    b is the subset's least-squares solution. Row i of `shrinkage` holds E[s], Var[s] and E[v].
    """

    def walk(part: slice) -> tuple[float, Array, Array]:
        return _walk_moments(factor, edges, part.start, weights[part], shrinkage[part])

    totals, means, scatters = map(np.array, zip(*in_chunks(walk, len(weights), report)))
    mean = np.average(means, 0, totals)
    scatter = scatters.sum(axis=0) + (means - mean).T * totals @ (means - mean)
    return Moments(mean, scatter / totals.sum())


def in_chunks(work: Callable[[slice], Result], subsets: int, report: Report) -> list[Result]:
    """Return `work` of each run of subsets, on threads. Each run is a whole subtree."""
    size = min(subsets, _CHUNK)

    def run(first: int) -> Result:
        result = work(slice(first, first + size))
        report(size)
        return result

    return map_threads(run, range(0, subsets, size), allowed_threads())


def over_subsets(values: NDArray[Any]) -> NDArray[Any]:
    """Return, for each subset, the sum of its terms' values."""
    sums = np.zeros(1, dtype=values.dtype)
    for value in values[::-1]:
        sums = np.concatenate([sums, sums + value])
    return sums


@compiled()
def _start(factor: Array, edges: Integers) -> tuple[Array, Integers]:
    """Return a factor for each depth, and the depth whose factor each depth shares."""
    factors = np.zeros((len(edges), len(factor), len(factor)))
    for i in range(len(factor)):
        for j in range(len(factor)):
            factors[0, i, j] = factor[i, j]
    return factors, np.zeros(len(edges), dtype=np.int64)


@compiled(inline=True)
def _descend(factors: Array, source: Integers, edges: Integers, subset: int, fresh: bool) -> None:
    """Move to this subset from the root if `fresh`, or else from the subset before it."""
    terms, size = len(edges) - 1, factors.shape[1]
    changed = 0 if fresh else terms - 1
    while changed > 0 and not subset >> (terms - 1 - changed) & 1:
        changed -= 1
    for term in range(changed, terms):
        if subset >> (terms - 1 - term) & 1:
            source[term + 1] = source[term]
            continue
        old, new, keep = source[term], term + 1, edges[term + 1]
        source[new] = new
        for i in range(edges[term], size):
            for j in range(max(i, keep), size):
                factors[new, i, j] = factors[old, i, j]
        for extra in range(edges[term], keep):
            for i in range(keep, size):
                a, b = factors[new, i, i], factors[new, extra, i]
                norm = np.sqrt(a * a + b * b)
                factors[new, i, i] = norm
                if i + 1 < size and norm > 0:
                    cos, sin = a / norm, b / norm
                    for j in range(i + 1, size):
                        upper, lower = factors[new, i, j], factors[new, extra, j]
                        factors[new, i, j] = cos * upper + sin * lower
                        factors[new, extra, j] = cos * lower - sin * upper


@compiled()
def _walk_residuals(factor: Array, edges: Integers, first: int, sums: Array) -> None:
    factors, source = _start(factor, edges)
    for step in range(len(sums)):
        _descend(factors, source, edges, first + step, step == 0)
        sums[step] = factors[source[-1], -1, -1] ** 2


@compiled()
def _walk_moments(
    factor: Array, edges: Integers, first: int, weights: Array, shrinkage: Array
) -> tuple[float, Array, Array]:
    """Pool moments up the tree. Each depth holds those of (later slopes, −s) in its subtree.

    Back-substitution gives an included slope as a linear function of that vector plus noise, so
    whole subtrees go through it at once. Return the run's weight, mean and scatter.
    """
    terms, size = len(edges) - 1, len(factor)
    factors, source = _start(factor, edges)
    totals, means = np.zeros((terms + 1, 2)), np.zeros((terms + 1, size))
    scatters = np.zeros((terms + 1, size, size))
    for step in range(len(weights)):
        subset, weight = first + step, weights[step]
        _descend(factors, source, edges, subset, step == 0)
        totals[terms, 0], totals[terms, 1] = weight, weight * shrinkage[step, 2]
        means[terms, -1] = -shrinkage[step, 0]
        scatters[terms, -1, -1] = weight * shrinkage[step, 1]
        for term in range(terms - 1, -1, -1):
            child, start, keep = term + 1, edges[term], edges[term + 1]
            if not subset >> (terms - child) & 1:
                # The first of two children: keep it, with this term's slopes at zero.
                totals[term, 0], totals[term, 1] = totals[child, 0], totals[child, 1]
                for i in range(start, size):
                    means[term, i] = means[child, i] if i >= keep else 0.0
                    for j in range(start, size):
                        scatters[term, i, j] = scatters[child, i, j] if min(i, j) >= keep else 0.0
                # Wait for the second child, unless it belongs to another run.
                if step < len(weights) - 1:
                    break
            elif totals[child, 0] > 0:
                for i in range(keep - 1, start - 1, -1):
                    _substitute(factors, source[term], i, totals, means, scatters, child)
                _pool(totals, means, scatters, term, start)
    return totals[0, 0], means[0, :-1].copy(), scatters[0, :-1, :-1].copy()


@compiled(inline=True)
def _substitute(
    factors: Array, level: int, i: int, totals: Array, means: Array, scatters: Array, child: int
) -> None:
    """Extend the child's moments to slope i, by one step of back-substitution."""
    size, scale = factors.shape[1], -1 / factors[level, i, i]
    mean, variance = 0.0, totals[child, 1] * scale
    for j in range(i + 1, size):
        cross = 0.0
        for k in range(i + 1, size):
            cross += factors[level, i, k] * scatters[child, j, k]
        scatters[child, i, j] = scatters[child, j, i] = cross * scale
        variance += factors[level, i, j] * cross * scale
        mean += factors[level, i, j] * means[child, j]
    means[child, i], scatters[child, i, i] = mean * scale, variance * scale


@compiled(inline=True)
def _pool(totals: Array, means: Array, scatters: Array, level: int, start: int) -> None:
    """Merge the second child's weight, mean and scatter into those of its parent."""
    size, child = means.shape[1], level + 1
    share = totals[child, 0] / (totals[level, 0] + totals[child, 0])
    between = totals[level, 0] * share
    for i in range(start, size):
        gap = between * (means[child, i] - means[level, i])
        for j in range(start, size):
            scatters[level, i, j] += scatters[child, i, j] + gap * (
                means[child, j] - means[level, j]
            )
    stays = totals[level, 0] / (totals[level, 0] + totals[child, 0])
    for i in range(start, size):
        means[level, i] = stays * means[level, i] + share * means[child, i]
    totals[level, 0] += totals[child, 0]
    totals[level, 1] += totals[child, 1]
