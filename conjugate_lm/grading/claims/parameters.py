"""Which parameter of a wrong factor is off, and by how much.

In an exponential family the log density is linear in a few statistics. Fitting the model's log
density to them gives the parameters that belong.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.grading.claims.factors import ClaimedFactor, Point
from conjugate_lm.grading.claims.identity import show
from conjugate_lm.grading.claims.slips import arguments_of, family_of

LogDensity = Callable[[Array], float]
# By name: the values claimed, and the values that belong.
Pairs = dict[str, tuple[Array, Array]]
_MOST_ELEMENTS = 30
_QUANTILES = np.array([0.05, 0.2, 0.5, 0.8, 0.95])
_CLOSE = 1e-5


class _Family(NamedTuple):
    """Two statistics, and scipy's arguments from their coefficients."""

    statistics: Callable[[Array], list[Array]]
    arguments: Callable[[float, float], dict[str, float]]


_FAMILIES = {
    "norm": _Family(
        lambda x: [x, x * x], lambda a, b: {"loc": -a / (2 * b), "scale": np.sqrt(-0.5 / b)}
    ),
    "gamma": _Family(lambda x: [np.log(x), x], lambda a, b: {"a": a + 1, "scale": -1 / b}),
    "invgamma": _Family(lambda x: [np.log(x), 1 / x], lambda a, b: {"a": -a - 1, "scale": -b}),
    "beta": _Family(lambda x: [np.log(x), np.log1p(-x)], lambda a, b: {"a": a + 1, "b": b + 1}),
}
_WORDS = {"a": "shape a", "b": "shape b", "loc": "mean", "cov": "covariance"}


def compare(
    factor: ClaimedFactor, log_target: Callable[[Point], float], states: list[Point]
) -> str:
    """Say how the factor's parameters differ from the target's, or "" if that cannot be told."""

    def at(state: Point, value: Array) -> float:
        return log_target(state | {factor.name: factor.as_value(value)})

    size, found = int(np.prod(factor.shape)), []
    for state in states:
        distribution = factor.distribution(state)
        family = family_of(distribution)
        if family == "multivariate_normal" and distribution.dim == size <= _MOST_ELEMENTS:
            found.append(_normal_vector(distribution, partial(at, state)))
        elif family in _FAMILIES and size <= _MOST_ELEMENTS:
            found.append(_elementwise(distribution, partial(at, state), factor.shape))
    if not found or not all(found) or any(pairs.keys() != found[0].keys() for pairs in found):
        return ""
    given = f", given {show(states[0], factor.parents)}" if factor.parents else ""
    sentences = (_describe(name, np.array([f[name] for f in found]), given) for name in found[0])
    return " ".join(filter(None, sentences))


def _elementwise(distribution: Any, log_target: LogDensity, shape: tuple[int, ...]) -> Pairs:
    family = _FAMILIES[family_of(distribution)]
    grid = np.array([np.resize(distribution.ppf(q), shape).ravel() for q in _QUANTILES])
    centre, fitted = grid[len(grid) // 2], []
    for element, values in enumerate(grid.T):
        is_moved = np.arange(len(centre)) == element
        heights = np.array([log_target(np.where(is_moved, value, centre)) for value in values])
        coefficients = _fit(np.column_stack(family.statistics(values)), heights)
        if coefficients is None:
            return {}
        fitted.append(family.arguments(*coefficients))
    claimed = arguments_of(distribution)
    return {
        name: (np.resize(claimed[name], len(centre)), np.array([each[name] for each in fitted]))
        for name in fitted[0]
    }


def _normal_vector(distribution: Any, log_target: LogDensity) -> Pairs:
    """Fit a quadratic, in coordinates that the claim makes standard."""
    p, root = distribution.dim, np.linalg.cholesky(distribution.cov)
    unit, (rows, columns) = np.eye(p), np.triu_indices(p)
    sums = [a + b for a, b in itertools.combinations_with_replacement(unit, 2)]
    steps = np.array([np.zeros(p), *unit, *-unit, *sums])
    heights = np.array([log_target(distribution.mean + root @ step) for step in steps])
    coefficients = _fit(np.c_[steps, steps[:, rows] * steps[:, columns]], heights)
    if coefficients is None:
        return {}
    upper = np.zeros((p, p))
    upper[rows, columns] = coefficients[p:]
    spread = root @ np.linalg.pinv(-(upper + upper.T))
    return {
        "loc": (distribution.mean, distribution.mean + spread @ coefficients[:p]),
        "cov": (distribution.cov.ravel(), (spread @ root.T).ravel()),
    }


def _fit(statistics: Array, heights: Array) -> Array | None:
    """Return the statistics' coefficients, or None if the heights are not linear in them."""
    centred, heights = statistics - statistics.mean(axis=0), heights - heights.mean()
    norms = np.linalg.norm(centred, axis=0)
    if not (np.isfinite(centred / norms).all() and np.isfinite(heights).all()):
        return None
    coefficients = np.linalg.lstsq(centred / norms, heights, rcond=None)[0] / norms
    misfit = np.abs(centred @ coefficients - heights).max()
    return coefficients if misfit <= _CLOSE**1.5 * np.ptp(heights) else None


def _describe(name: str, values: Array, given: str) -> str:
    """Describe one parameter, from values of shape (states, claimed and right, elements)."""
    claimed, right, word = values[:, 0], values[:, 1], _WORDS.get(name, name)
    slack = _CLOSE * max(np.abs(values).max(), 1e-6 if name == "loc" else 0)
    if not np.isfinite(right).all() or np.abs(claimed - right).max() <= slack:
        return ""
    if np.ptp(claimed) + np.ptp(right) <= slack:
        return f"Its {word} is {claimed.flat[0]:.6g} where {right.flat[0]:.6g} belongs."
    ratio, gap = np.vdot(claimed, right) / np.vdot(right, right), np.mean(claimed - right)
    if np.abs(claimed - ratio * right).max() <= slack:
        return f"Its {word} is {ratio:.4g} times what belongs."
    if np.abs(claimed - gap - right).max() <= slack:
        return f"Its {word} is too {'large' if gap > 0 else 'small'} by {abs(gap):.4g}."
    shown = (np.array2string(v[0].squeeze(), precision=5, threshold=6) for v in (claimed, right))
    return "Its {} is {} where {} belongs{}.".format(word, *shown, given)
