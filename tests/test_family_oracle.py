"""The grids that judge the four families, against answers known by other means."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import conjugate_lm as clm
from validation.family_oracle import FIGURES, Problem, one_factor, summary

pytestmark = pytest.mark.slow


def assert_within_a_thousandth_of_an_sd(found, wanted):
    wanted = np.atleast_2d(wanted)
    np.testing.assert_allclose((np.atleast_2d(found) - wanted) / wanted[:, 1:2], 0, atol=1e-3)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("levels", [1, 2, 3])
def test_one_factor_with_an_empty_baseline(family, levels):
    y, size = np.array([0, 5, 1])[:levels], np.array([10, 100, 7])[:levels]
    X = pd.DataFrame(np.eye(levels)).rename(columns={0: "Intercept"}).assign(Intercept=1.0)
    found, exact = summary(Problem(family, X, y, size))[0], one_factor(family, y, size)
    assert_within_a_thousandth_of_an_sd(found.loc["Intercept"], exact[0])
    for level in range(1, levels):
        contrast = exact[level, 0] - exact[0, 0], np.hypot(*exact[[0, level], 1])
        assert_within_a_thousandth_of_an_sd(found.loc[level, ["mean", "sd"]], contrast)


def test_groups_with_nearly_normal_errors_match_the_normal_model():
    rng = np.random.default_rng(0)
    g, x = np.arange(24) % 6, rng.normal(size=24)
    y = rng.normal(1 + x + rng.normal(size=6)[g])
    X = pd.DataFrame({"Intercept": 1.0, "x": x})
    found = summary(Problem("student_t", X, y, np.ones(24), g, df=1e7))[0]
    wanted = clm.lm("y ~ x + (1 | g)", {"y": y, "x": x, "g": g}).summary()[FIGURES]
    assert_within_a_thousandth_of_an_sd(found.loc[wanted.index], wanted)


def test_negative_binomial_matches_scipy_on_an_even_grid():
    y, size = np.array([0, 3, 9, 1, 14, 2, 6, 0, 4, 5]), np.arange(10) % 3 + 1
    b, log_d = np.meshgrid(np.linspace(-6, 14, 801), np.linspace(-10, 4, 561))
    mean, d = np.exp(b)[..., None] * size, np.exp(log_d)
    theta = d[..., None] ** -2
    mass = stats.nbinom.pmf(y, theta, theta / (theta + mean)).prod(axis=-1)
    mass *= np.sqrt(special.expit(np.log(mean)).sum(axis=-1)) * stats.halfcauchy.pdf(d) * d
    X = pd.DataFrame({"Intercept": np.ones(10)})
    found = summary(Problem("negative_binomial", X, y, size))[0]
    for row, values in ("Intercept", b), ("overdispersion", d):
        centre = np.average(values, weights=mass)
        sd = np.average((values - centre) ** 2, weights=mass) ** 0.5
        assert_within_a_thousandth_of_an_sd(found.loc[row, ["mean", "sd"]], [centre, sd])
