"""Bayes factors against the intercept-only model, under the g-prior and mixtures over g.

A model enters through its number of slopes k and ``unexplained = 1 − R²``. Results are in terms
of the shrinkage s = g / (1 + g).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conjugate_lm.base import Array
from conjugate_lm.base.compiled import compiled

FIXED, HYPER_G, ZELLNER_SIOW = range(3)
_MOST_NODES = 20_000
# The integrand is followed outwards until it falls this far below its peak, in logs.
_NEGLIGIBLE = 30.0


class PriorOnG(NamedTuple):
    """A fixed g, or a distribution over it, for `n` rows.

    `scale` is g itself, or the n r² of Zellner–Siow.
    """

    kind: int
    scale: float
    n: float


def score(prior: PriorOnG, unexplained: Array, k: NDArray[Any], out: Array) -> Array:
    """Return log Bayes factors, and fill `out` with E[s], Var[s] and E[s σ²] / (total squares)."""
    if prior.kind != FIXED:
        return _score_mixtures(prior, unexplained, k, out)
    g, n = prior.scale, prior.n
    s = g / (1 + g)
    residual_share = (1 + g * unexplained) / (1 + g)
    out[:, 0], out[:, 1], out[:, 2] = s, 0.0, residual_share * (s / (n - 3))
    return -(n - 1) / 2 * np.log(residual_share) - k * (math.log1p(g) / 2)


def posterior_of_g(prior: PriorOnG, unexplained: float, k: int) -> tuple[Array, Array]:
    """Return values of g and their posterior probabilities, fine enough to integrate with."""
    if prior.kind == FIXED:
        return np.array([prior.scale]), np.ones(1)
    g, mass = np.empty((2, _MOST_NODES))
    used = _integrate(prior, unexplained, k, g, mass)[0]
    return g[:used].copy(), mass[:used].copy()


@compiled()
def _integrate(
    prior: PriorOnG, unexplained: float, k: int, nodes: Array, mass: Array
) -> tuple[int, float]:
    """Fill nodes and probabilities; return their number and the log Bayes factor.

    The trapezoid rule in log g converges geometrically. The integrand is about as narrow as a
    log-gamma density of shape (k + 3) / 2, and the step holds that rule's error near 1e-12.
    """
    kind, scale, n = prior
    guess = max((n - k) * (1 - unexplained) / ((k + 1) * unexplained), 1.0)
    shape = (k + 3) / 2
    if kind == ZELLNER_SIOW:
        guess = max(guess, scale / (k + 1))
    step = 2 * math.pi / (12 + 7 * math.sqrt(shape))
    used, peak = 0, -np.inf
    for direction in (-1, 1):
        log_g = math.log(guess) + (step if direction > 0 else 0.0)
        while used < len(nodes):
            g = math.exp(log_g)
            growth = math.log1p(g)
            log_density = (
                (n - 1 - k) / 2 * growth - (n - 1) / 2 * math.log1p(g * unexplained) + log_g
            )
            log_density -= 1.5 * growth if kind == HYPER_G else 1.5 * log_g + scale / (2 * g)
            nodes[used], mass[used] = g, log_density
            used += 1
            peak = max(peak, log_density)
            log_g += direction * step
            if log_density < peak - _NEGLIGIBLE:
                break
    total = 0.0
    for i in range(used):
        mass[i] = math.exp(mass[i] - peak)
        total += mass[i]
    mass[:used] /= total
    constant = 0.5 if kind == HYPER_G else math.sqrt(scale / (2 * math.pi))
    return used, peak + math.log(total * step * constant)


@compiled()
def _score_mixtures(prior: PriorOnG, unexplained: Array, k: NDArray[Any], out: Array) -> Array:
    log_bf = np.empty(len(k))
    nodes, mass = np.empty(_MOST_NODES), np.empty(_MOST_NODES)
    for model in range(len(k)):
        q = unexplained[model]
        used, log_bf[model] = _integrate(prior, q, k[model], nodes, mass)
        # Moments of 1 − s, which keeps its digits when g is large.
        first = second = 0.0
        for i in range(used):
            rest = 1 / (1 + nodes[i])
            first += mass[i] * rest
            second += mass[i] * rest * rest
        out[model, 0], out[model, 1] = 1 - first, second - first * first
        out[model, 2] = (q * (1 - first) + (1 - q) * (first - second)) / (prior.n - 3)
    return log_bf
