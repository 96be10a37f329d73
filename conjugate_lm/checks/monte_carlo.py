"""Exact values against MCMC draws, in Monte Carlo standard errors."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from conjugate_lm.base import Array
from conjugate_lm.beliefs import Belief, state_of
from conjugate_lm.distributions import Marginals
from conjugate_lm.fitting import tables
from conjugate_lm.io import arviz_compat

FALSE_ALARM_RATE = 1e-3
MOST_RHAT, LEAST_ESS = 1.01, 400
_TAILS = (0.025, 0.5, 0.975)
_ALL_PAIRS_UP_TO = 10


class Marginal(NamedTuple):
    """One quantity: its draws, of shape (chains, draws), and what is claimed of it.

    The first `testable` of its mean and sd are compared, and always its quantiles.
    """

    name: str
    draws: Array
    mean: float
    sd: float
    quantiles: Array
    testable: int


class _Comparison(NamedTuple):
    """`influence` has one term per draw; the error of its mean is the error of `mcmc`."""

    quantity: str
    exact: float
    mcmc: float
    influence: Array
    influence_sd: float


def threshold(comparisons: int, rate: float = FALSE_ALARM_RATE) -> float:
    """Return the |z| that a right answer exceeds anywhere with probability about `rate` at most."""
    return float(stats.norm.isf(rate / 2 / comparisons))


def testable_moments(df: float) -> int:
    """Count how many of the mean and the sd can be tested, if moments below `df` exist."""
    # A k-th moment's standard error can itself be estimated only if moment 4k exists.
    return int(df > 4) + int(df > 8)


def marginal_of(name: str, draws: Array, exact: Marginals, testable: int) -> Marginal:
    """Pair a scalar distribution with draws of shape (chains, draws)."""
    return Marginal(name, draws, exact.mean(), exact.std(), exact.ppf(_TAILS), testable)


def marginals_of(
    names: list[str], draws: Array, exact: Marginals, testable: int | np.ndarray
) -> list[Marginal]:
    """Pair a vectorised distribution with draws of shape (chains, draws, len(names))."""
    quantiles = exact.ppf(np.c_[list(_TAILS)]).T
    facts = zip(names, exact.mean(), exact.std(), quantiles, np.broadcast_to(testable, len(names)))
    return [Marginal(name, draws[..., j], *rest) for j, (name, *rest) in enumerate(facts)]


def marginals_of_counts(
    names: list[str], draws: Array, exact: Marginals, rng: np.random.Generator
) -> list[Marginal]:
    """As `marginals_of`, for the quantiles of each count less a uniform number.

    That spreads each count's mass evenly, so that a quantile has just its share below it.
    """
    tails = np.c_[list(_TAILS)]
    counts = exact.ppf(tails)
    below, up_to = exact.cdf(counts - 1), exact.cdf(counts)
    quantiles = (counts - (up_to - tails) / (up_to - below)).T
    spread = draws - rng.uniform(size=draws.shape)
    return [
        Marginal(name, spread[..., j], np.nan, np.nan, quantiles[j], 0)
        for j, name in enumerate(names)
    ]


def compare_draws(
    posterior: Belief, names: list[str], coef: Array, sigma: Array, others: list[Marginal]
) -> pd.DataFrame:
    """As `compare`, for a belief."""
    state = state_of(posterior)
    testable = testable_moments(state.noise.df)
    coefficients = marginals_of(names, coef, state.linear(np.eye(len(names))), testable)
    name, exact = tables.parameters(posterior, names).popitem()
    noise = [marginal_of(name, sigma, exact, testable)] if exact.std() else []
    return compare(coefficients, state.covariance() if testable == 2 else None, noise + others)


def compare(
    coefficients: list[Marginal],
    covariance: Array | None,
    others: list[Marginal],
    integration_error: float = 0.0,
) -> pd.DataFrame:
    """Return the columns exact, mcmc, mcse and z. Without a covariance, skip the correlations.

    z allows for the Monte Carlo error and for `integration_error`, which is in posterior sds.
    """
    rows = [row for each in (*coefficients, *others) for row in _marginal_rows(each)]
    if covariance is not None:
        rows += _correlation_rows(coefficients, covariance)
    influences = np.stack([row.influence for row in rows], axis=-1)
    ess = arviz_compat.diagnostic("ess", influences, method="mean")
    table = pd.DataFrame([row[:3] for row in rows], columns=["quantity", "exact", "mcmc"])
    spreads = np.array([row.influence_sd for row in rows])
    table["mcse"] = spreads / np.sqrt(ess)
    error = np.hypot(table["mcse"], integration_error * spreads)
    table["z"] = (table["mcmc"] - table["exact"]) / error
    return table.set_index("quantity")


def sampling_trouble(parameters: Array, diverging: np.ndarray) -> list[str]:
    """List the reasons not to trust draws of shape (chains, draws, parameters)."""
    rhat = arviz_compat.diagnostic("rhat", parameters).max()
    ess = arviz_compat.diagnostic("ess", parameters, method="bulk").min()
    trouble = [] if rhat <= MOST_RHAT else [f"R-hat is {rhat:.3f} (at most {MOST_RHAT})"]
    trouble += [] if ess >= LEAST_ESS else [f"ESS is {ess:.0f} (at least {LEAST_ESS})"]
    return trouble + ([f"{diverging.sum()} transitions diverged"] if diverging.any() else [])


def _marginal_rows(marginal: Marginal) -> Iterator[_Comparison]:
    name, draws, mean, sd, quantiles, testable = marginal
    if testable >= 1:
        yield _Comparison(f"{name}: mean", mean, draws.mean(), (draws - mean) / sd, draws.std())
    if testable >= 2:
        squares = ((draws - draws.mean()) / draws.std()) ** 2
        yield _Comparison(f"{name}: sd", sd, draws.std(), squares, sd * squares.std() / 2)
    for tail, quantile in zip(_TAILS, quantiles):
        below = (draws < quantile).astype(float)
        # The variance a third of the way to the estimate removes the binomial's skew from z.
        share = tail + (below.mean() - tail) / 3
        spread = math.sqrt(share * (1 - share))
        yield _Comparison(f"{name}: P(< {tail:.1%} point)", tail, below.mean(), below, spread)


def _correlation_rows(coefficients: list[Marginal], V: Array) -> Iterator[_Comparison]:
    indices = range(len(coefficients))
    few = len(indices) <= _ALL_PAIRS_UP_TO
    for i, j in itertools.combinations(indices, 2) if few else itertools.pairwise(indices):
        exact = V[i, j] / math.sqrt(V[i, i]) / math.sqrt(V[j, j])
        # A correlation this near ±1 has a standard error below rounding.
        if 1 - abs(exact) > 1e-10:
            u, v = (stats.zscore(coefficients[k].draws, axis=None) for k in (i, j))
            estimate = (u * v).mean()
            influence = u * v - estimate * (u * u + v * v) / 2
            name = f"{coefficients[i].name}, {coefficients[j].name}: correlation"
            yield _Comparison(name, exact, estimate, influence / influence.std(), influence.std())
