"""What is drawn and explained for outcomes that are not normal."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import conjugate_lm as clm
from conjugate_lm.fitting.shrinkage import shrinkage

# With one factor, each level's posterior is a gamma or a beta.
CELLS = pd.DataFrame({"g": list("aaabbb"), "y": [0, 2, 3, 7, 3, 9], "n": [4, 8, 12, 10, 8, 14]})
EVENTS, SIZES = np.array([5.5, 19.5]), np.array([24, 32])


@pytest.fixture(scope="module")
def rates():
    return clm.glm("y ~ g", CELLS, "poisson", exposure="n")


def ends(lines):
    return np.array([segment[:, 1] for segment in lines.get_segments()]).T


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_bands_and_points_are_rates_or_shares(family, rates):
    if family == "poisson":
        fit, line = rates, stats.gamma(EVENTS, scale=1 / SIZES)
        new, name = stats.nbinom(EVENTS, SIZES / (SIZES + 8)), "y per unit of n"
    else:
        fit, others = clm.glm("y ~ g", CELLS, family, trials="n"), SIZES + 1 - EVENTS
        line, new, name = (
            stats.beta(EVENTS, others),
            stats.betabinom(8, EVENTS, others),
            "probability of y",
        )
    ax = clm.plot.predictive(fit)
    light, dark, points = ax.collections
    np.testing.assert_allclose(ends(dark), line.interval(0.95), atol=0.01)
    np.testing.assert_allclose(ends(light), np.divide(new.interval(0.95), 8))
    np.testing.assert_allclose(points.get_offsets()[:, 1], CELLS["y"] / CELLS["n"])
    assert ax.get_ylabel() == name


def test_a_rate_is_adjusted_by_a_factor():
    data = pd.concat([CELLS.assign(h="u"), CELLS.assign(h="v", y=4 * CELLS["y"])])
    data[["y", "n"]] *= 50
    ax = clm.plot.predictive(
        clm.glm("y ~ g + h", data, "poisson", exposure="n"), "g", at={"h": "u"}
    )
    heights = ax.collections[-1].get_offsets()[:, 1]
    np.testing.assert_allclose(heights, np.tile(CELLS["y"] / CELLS["n"], 2), rtol=0.005)


def test_yes_or_no_is_pooled_along_x_and_has_one_band(rng):
    x = np.arange(36.0)
    y = rng.random(36) < 0.3 + x / 90
    ax = clm.plot.predictive(clm.glm("y ~ x", {"x": x, "y": y}, "binomial"))
    pooled = np.c_[x, y].reshape(4, 9, 2).mean(axis=1)
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), pooled)
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), y)
    assert "new observations" not in ax.get_title()


def test_small_counts_are_drawn_by_frequency(rates):
    ax = clm.plot.ppc(rates, rng=0)
    assert [bar.get_height() for bar in ax.patches][:10] == [1, 0, 1, 2, 0, 0, 0, 1, 0, 1]
    simulated = ax.lines[0].get_ydata().reshape(40, -1)
    np.testing.assert_array_equal(simulated[:, 0], (rates.simulate(40, rng=0).y == 0).sum(axis=1))


def test_a_right_model_of_small_counts_is_calibrated(rng):
    fit = clm.glm("y ~ 1", {"y": rng.poisson(0.5, 2000)}, "poisson")
    # Kolmogorov's bound at 0.001. Without the randomisation, the curve would reach 0.6.
    assert np.abs(clm.plot.calibration(fit).lines[0].get_ydata()).max() < 1.95 / 2000**0.5


def test_diagnostics_has_a_panel_for_each_check(rates):
    axes = clm.plot.diagnostics(rates)
    names = [ax.get_title().partition(":")[0] for ax in axes]
    assert names == ["curvature", "dispersion", "zeros", "spread", "tails", "serial"]
    assert axes[2].lines[0].get_xdata()[0] == 1


def test_a_levels_own_estimate_is_its_maximum_likelihood():
    y = [0, 0, 3, 5, 9, 7, 2, 1, 6, 4]
    data = pd.DataFrame({"g": np.repeat(list("abcde"), 2), "y": y, "n": 10, "o": [0, 1] * 5})
    fit = clm.glm("y ~ 1 + (1 | g)", data, "binomial", trials="n", offset="o")
    own = shrinkage(fit, None, 0.95)[1]["unpooled"] + fit.summary().loc["Intercept", "mean"]

    def likeliest(events):
        return optimize.brentq(lambda a: 10 * special.expit([a, a + 1]).sum() - events, -9, 9)

    np.testing.assert_allclose(own, [np.nan, *map(likeliest, [8, 16, 3, 10])], atol=0.02)


def test_the_prior_of_the_overdispersion_is_drawn():
    fit = clm.glm("y ~ 1", {"y": [0, 3, 9, 1, 14, 4, 2, 7] * 4}, "negative_binomial")
    x, density = clm.plot.posterior(fit, "overdispersion").lines[0].get_data()
    np.testing.assert_allclose(density, stats.halfcauchy.pdf(x))


def test_explain_shows_the_mode_and_its_correction(rates):
    text = repr(clm.explain(rates))

    def numbers(name):
        return np.array(re.search(rf"{name} = \[(.*)\]", text)[1].split(), float)

    modes, means = np.log(EVENTS / SIZES), special.digamma(EVENTS) - np.log(SIZES)
    np.testing.assert_allclose(numbers("centre of b").cumsum(), modes, atol=0.03)
    np.testing.assert_allclose(numbers("mean of b").cumsum(), means, atol=0.01)
    assert "eta_i = x_i'b + log(exposure_i)" in text
    assert "Jeffreys' prior" in text
    assert "sigma" not in text


def test_prior_bands_are_refused():
    prior = {"Intercept": stats.norm(0, 1), "g[T.b]": stats.norm(0, 1)}
    with pytest.raises(ValueError, match=r"clm\.plot\.ppc"):
        clm.plot.predictive(clm.glm("y ~ g", CELLS, "poisson", prior), stage="prior")
