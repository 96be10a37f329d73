"""Summaries of beliefs, as data frames."""

import math

import numpy as np
import pandas as pd

from conjugate_lm.core import frozen, inputs
from conjugate_lm.core.belief import Belief
from conjugate_lm.core.frozen import Frozen
from conjugate_lm.core.inputs import Array
from conjugate_lm.core.unknown_variance import NormalInverseGamma


def noise_name(names: list[str]) -> str:
    """Return a label for σ that no coefficient has."""
    return "(sigma)" if "sigma" in names else "sigma"


def sigma_moments(alpha: float, beta: float) -> tuple[float, float]:
    """Return the mean and sd of σ when σ² ~ InvGamma(alpha, beta); infinite where they diverge."""
    if alpha <= 0.5:
        return math.inf, math.inf
    mean = math.sqrt(beta) * math.exp(frozen.log_gamma_ratio(alpha, -0.5))
    if alpha <= 1:
        return mean, math.inf
    # E[σ²] / E[σ]² − 1, whose direct form cancels for large alpha.
    a = alpha - 1
    excess = 1 / (4 * a) + 1 / (32 * a * a) if a > 1e4 else beta / a / mean**2 - 1
    return mean, mean * math.sqrt(excess)


def summary(belief: Belief, names: list[str], prob: float) -> pd.DataFrame:
    """Return the mean, sd, interval and sign probability of each coefficient, then of σ."""
    tail = inputs.tail_probability(prob)
    df, scale = belief._noise("summary")
    each = belief.linear(np.eye(belief.p))
    # With one degree of freedom there is no mean; the centre of symmetry stands for it.
    sd = each.std() if df > 2 else np.full(belief.p, np.inf)
    rows = np.column_stack([belief.mu, sd, each.ppf(tail), each.isf(tail), each.sf(0)])
    noise = [scale, 0.0, scale, scale, 1.0]
    if isinstance(belief, NormalInverseGamma):
        ends = np.sqrt(belief.sigma2.interval(prob))
        noise = [*sigma_moments(belief.alpha, belief.beta), *ends, 1.0]
    return pd.DataFrame(
        np.vstack([rows, noise]),
        index=[*names, noise_name(names)],
        columns=["mean", "sd", "lower", "upper", "p_positive"],
    )


def intervals(line: Frozen, observation: Frozen, prob: float) -> Array:
    """Return the rows mean, mean_lower, mean_upper, lower and upper."""
    tail = inputs.tail_probability(prob)
    ends = [line.ppf(tail), line.isf(tail), observation.ppf(tail), observation.isf(tail)]
    return np.array([line.kwds["loc"], *ends])


def predictions(rows: Array, index: pd.Index) -> pd.DataFrame:
    """Label what `intervals` returns."""
    return pd.DataFrame(rows.T, index, ["mean", "mean_lower", "mean_upper", "lower", "upper"])
