"""Simulation-based calibration of group terms. Truths are drawn with numpy alone."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import conjugate_lm as clm
from conjugate_lm.base.inputs import Array
from conjugate_lm.model.solution import solution_of
from validation.calibration import assess
from validation.grid import MU, V
from validation.outcome import Outcome

# The number of groups, and whether they have slopes too. Those take longer, so they get fewer runs.
_DESIGNS = (3, False), (8, False), (30, False), (8, True)
_ALPHA, _BETA = 3, 4


def run(simulations: int) -> Iterator[Outcome]:
    """Calibrate with few, some and many groups."""
    rng = np.random.default_rng(5)
    for groups, slopes in _DESIGNS:
        count = simulations // 5 if slopes else simulations
        table = pd.DataFrame([_truth_quantiles(groups, slopes, rng) for _ in range(count)])
        for quantity, values in table.items():
            name = f"{groups} groups{' with slopes' * slopes}: {quantity}"
            yield assess(name, values.to_numpy(), among=len(_DESIGNS) * table.shape[1])


def _truth_quantiles(groups: int, slopes: bool, rng: np.random.Generator) -> dict[str, float]:
    sigma = np.sqrt(_BETA / rng.gamma(_ALPHA))
    coef = rng.multivariate_normal(MU, sigma**2 * V)
    # Two to six rows in each group. Then two rows to predict: of the first group, and of a new one.
    g = np.r_[np.repeat(np.arange(groups), rng.integers(2, 7, groups)), 0, groups]
    within, between = rng.normal(1, 1, len(g)), rng.normal(size=groups + 1)[g]
    weights = rng.lognormal(1, 1, len(g))
    noise = sigma / np.sqrt(weights)
    root = np.median(noise[:-2]) * _default_root(within[:-2] if slopes else None, rng)
    effects = rng.normal(size=(groups + 1, 2)) @ root.T
    line = coef[0] + effects[g, 0] + (coef[1] + effects[g, 1]) * within + coef[2] * between
    y = rng.normal(line, noise)
    data = pd.DataFrame({"y": y, "within": within, "between": between, "g": g, "w": weights})

    prior = clm.NormalInverseGamma(MU, V, _ALPHA, _BETA)
    formula = f"y ~ within + between + (1{' + within' * slopes} | g)"
    fit = clm.lm(formula, data[:-2], prior, weights="w")
    solution, j, sds = solution_of(fit), rng.integers(len(coef)), np.linalg.norm(root, axis=1)
    known, new = fit.predictive(data[-2:], new_groups=True).cdf(y[-2:])
    quantiles = {
        "coefficient": fit.marginal(fit.names[j]).cdf(coef[j]),
        "group sd": fit.marginal("sd(Intercept | g)").cdf(sds[0]),
        "noise": fit.marginal("sigma").cdf(sigma),
        "group effect": solution.effects(solution.model.grouping("g")).cdf(effects[0, 0])[0],
        "new y, known group": known,
        "new y, new group": new,
    }
    if slopes:
        correlation = root[0] @ root[1] / sds.prod()
        quantiles["slopes' sd"] = fit.marginal("sd(within | g)").cdf(sds[1])
        quantiles["correlation"] = fit.marginal("cor(Intercept, within | g)").cdf(correlation)
    return quantiles


def _default_root(x: Array | None, rng: np.random.Generator) -> Array:
    """Draw a root of the covariance of intercepts and any slopes on x, in typical noise sds."""
    if x is None:
        return np.diag([abs(rng.standard_cauchy()), 0])
    sds, r = np.abs(rng.standard_cauchy(2)) / [1, x.std()], rng.uniform(-1, 1)
    centred = sds[:, None] * np.array([[1, 0], [r, np.sqrt(1 - r**2)]])
    return np.array([[1, -x.mean()], [0, 1]]) @ centred
