"""Exponential families with their canonical links, as IRLS sees them.

`y` is on the scale of the mean, so a binomial target is a proportion.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from conjugate_lm.base import Array


class Family(NamedTuple):
    """`evaluate(eta, y)` gives each row's half deviance, y − mean and variance."""

    link: Callable[[Array], Array]
    mean: Callable[[Array], Array]
    evaluate: Callable[[Array, Array], tuple[Array, Array, Array]]
    bounds: tuple[float, float]


def _normal(eta: Array, y: Array) -> tuple[Array, Array, Array]:
    return (y - eta) ** 2 / 2, y - eta, np.ones_like(eta)


def _binomial(eta: Array, y: Array) -> tuple[Array, Array, Array]:
    # In terms of the less likely outcome, whose probability keeps its digits.
    size, sign = np.abs(eta), np.copysign(1.0, eta)
    odds = np.exp(-size)
    rare, share = odds / (1 + odds), (0.5 + 0.5 * sign) - sign * y
    return np.log1p(odds) + share * size, sign * (rare - share), rare * (1 - rare)


def _poisson(eta: Array, y: Array) -> tuple[Array, Array, Array]:
    mean = np.exp(eta)
    return mean - y - y * eta + special.xlogy(y, y), y - mean, mean


FAMILIES = {
    "identity": Family(np.positive, np.positive, _normal, (-np.inf, np.inf)),
    "logit": Family(special.logit, special.expit, _binomial, (0.0, 1.0)),
    "log": Family(np.log, np.exp, _poisson, (0.0, np.inf)),
}
