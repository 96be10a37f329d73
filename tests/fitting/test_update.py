"""An update is the fit of all rows, under the prior as it was stated."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm


@pytest.fixture
def wave(rng):
    x, g = np.linspace(0, 12, 240), np.arange(240) % 6
    y = np.sin(x) + rng.normal(0, 0.2, 240)
    return pd.DataFrame({"x": x, "g": g, "y": y, "s": rng.uniform(0.1, 0.3, 240)})


def test_a_smooth_follows_rows_beyond_the_first_ones(wave):
    fit = clm.lm("y ~ s(x)", wave[:80]).update(wave[80:])
    assert fit.predict({"x": 8})["mean"][0] == pytest.approx(np.sin(8), abs=0.1)
    assert_allclose(fit.summary(), clm.lm("y ~ s(x)", wave).summary())


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {"prior": clm.priors.g()}),
        ("y ~ x", {"prior": clm.priors.g(), "sigma": 0.5}),
        ("y ~ x + I(x**2)", {"prior": clm.priors.ridge()}),
        ("y ~ x + (0 + x | g)", {"se": "s"}),
        ("y ~ x", {"prior": {"x": stats.norm(0, 0.1)}}),
        ("y ~ bs(x, df=6)", {"weights": "s"}),
        ("y ~ C(g) + cr(x, df=6, constraints='center')", {"prior": clm.priors.g()}),
        ("y ~ x", {"errors": clm.errors.unequal("cr(x, df=2, constraints='center')")}),
    ],
)
def test_splitting_the_rows_changes_nothing(wave, formula, options):
    split = clm.lm(formula, wave[:40], **options).update(wave[40:90]).update(wave[90:])
    assert_allclose(split.summary(), clm.lm(formula, wave, **options).summary())


def test_an_earlier_fit_as_the_prior_keeps_its_knots(wave):
    formula = "y ~ cr(x, df=4, constraints='center')"
    first = clm.lm(formula, wave[:40])
    fit = clm.lm(formula, wave[40:90], first).update(wave[90:])
    at_once = first.posterior.update(clm.lm(formula, wave[40:], first).X, wave["y"][40:])
    assert_allclose(fit.posterior.mu, at_once.mu)


def test_an_updated_g_prior_shrinks_by_all_rows(wave):
    fit = clm.lm("y ~ x", wave[:20], clm.priors.g()).update(wave[20:])
    assert fit.posterior.mu[1] == pytest.approx(np.polyfit(wave["x"], wave["y"], 1)[0] * 240 / 241)


def test_an_updated_fit_with_unequal_noise_has_a_bayes_factor(wave):
    options = {"prior": clm.priors.g(), "errors": clm.errors.unequal("x")}
    small, large = clm.lm("y ~ 1", wave, **options), clm.lm("y ~ x", wave, **options)
    updated = clm.lm("y ~ x", wave[:80], **options).update(wave[80:])
    assert clm.bayes_factor(updated, small).log == pytest.approx(clm.bayes_factor(large, small).log)


def test_nothing_outside_a_fit_can_change_its_prior(wave):
    prior = {"x": stats.norm(0, 0.01)}
    fit = clm.lm("y ~ x", wave[:80], prior)
    wanted = clm.lm("y ~ x", wave, fit.prior).summary()
    with pytest.raises(TypeError):
        fit.prior["x"] = stats.norm(5, 1)
    prior["x"] = stats.norm(5, 1)
    fit.names.clear()
    assert_allclose(pickle.loads(pickle.dumps(fit)).update(wave[80:]).summary(), wanted)


def test_known_standard_errors_leave_no_sigma_to_report(wave):
    fit = clm.lm("y ~ x", wave, se="s")
    assert list(fit.summary().index) == ["Intercept", "x"]
    assert "standard errors known" in repr(fit)
    assert "sigma" not in repr(fit)
    grouped = clm.lm("y ~ x + (1 | g)", wave, se="s")
    assert list(grouped.summary().index) == ["Intercept", "x", "sd(Intercept | g)"]
    assert "sigma" not in clm.to_arviz(grouped, draws=5, rng=0).posterior
    with pytest.raises(ValueError, match="not a row"):
        grouped.marginal("sigma")
    table = clm.sensitivity(fit, {"earlier": clm.lm("y ~ x", wave[:9], se="s")})
    assert list(table.loc["earlier"].index) == ["Intercept", "x"]
