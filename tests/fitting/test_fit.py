import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm
from tests.oracles import assert_same_belief

FORMULA = "body_mass_g ~ flipper_length_mm + species + sex"


def test_penguins(penguin_fit):
    assert (penguin_fit.n, penguin_fit.n_dropped) == (333, 11)
    summary = penguin_fit.summary()
    assert list(summary.index) == [*penguin_fit.names, "sigma"]
    flipper = summary.loc["flipper_length_mm", ["mean", "lower", "upper"]]
    assert_allclose(flipper, [20.0249, 14.4267, 25.6232], atol=5e-5)
    for shown in (repr(penguin_fit), penguin_fit._repr_html_()):
        assert "333 rows used, 11 dropped" in shown
        assert "20.02" in shown


def test_weighted_fit_agrees_with_statsmodels(penguins):
    data = penguins.dropna()
    fit = clm.lm(FORMULA, data, weights="bill_depth_mm")
    peer = smf.wls(FORMULA, data, weights=data["bill_depth_mm"]).fit()
    summary = fit.summary(0.9)
    assert_allclose(summary.loc[peer.params.index, ["lower", "upper"]], peer.conf_int(0.1))
    wanted = peer.get_prediction().summary_frame()[:5]
    assert_allclose(fit.predict(data[:5]), wanted.drop(columns="mean_se"))
    assert_allclose(fit.predictive().std()[:5], fit.predictive(data[:5]).std())
    noise = stats.invgamma(peer.df_resid / 2, scale=peer.ssr / 2)
    mean = noise.expect(np.sqrt, lb=noise.ppf(1e-14), ub=noise.isf(1e-14))
    assert_allclose(
        summary.loc["sigma", ["mean", "sd"]], [mean, np.sqrt(noise.mean() - mean**2)], 1e-6
    )

    text = "species[T.Gentoo] - 2*species[T.Chinstrap] - 900"
    test = peer.t_test("species[T.Gentoo] - 2*species[T.Chinstrap] = 900")
    assert fit.contrast(text).sf(0) == pytest.approx(1 - test.pvalue / 2)
    bare = data.drop(columns="bill_depth_mm")
    assert_allclose(fit.mean_response(bare[:5]).mean(), wanted["mean"])
    with pytest.raises(ValueError, match="new rows need weights"):
        fit.predict(bare)


@pytest.mark.parametrize(
    "text", ["flipper", "Intercept * Intercept", "3", "1 / Intercept", "exit()"]
)
def test_a_bad_contrast_lists_the_names(penguin_fit, text):
    with pytest.raises(ValueError, match="flipper_length_mm"):
        penguin_fit.contrast(text)


def test_update_and_an_earlier_fit_keep_the_encoding(penguins):
    formula = "body_mass_g ~ center(flipper_length_mm) + species"
    first, rest = penguins[::2], penguins[1::2].query("species == 'Gentoo'")
    early = clm.lm(formula, first)
    updated, chained = early.update(rest), clm.lm(formula, rest, prior=early)
    assert_same_belief(chained.posterior, updated.posterior)
    assert updated.n + updated.n_dropped == len(first) + len(rest)
    assert_allclose(updated.predict(rest), clm.lm(formula, pd.concat([first, rest])).predict(rest))
    with pytest.raises(ValueError, match="same formula"):
        clm.lm("body_mass_g ~ species", rest, prior=early)


def test_simulated_rows_share_their_parameters(rng):
    data = pd.DataFrame({"x": np.arange(12.0), "y": rng.normal(size=12)})
    fit = clm.lm("y ~ x", data, sigma=2)
    draws = fit.simulate(40_000, {"x": [30, np.nan, 31]}, rng, weights=4)
    new = np.array([[1, 30], [1, 31]])
    wanted = 4 * (new @ np.linalg.inv(fit.X.T @ fit.X) @ new.T + np.eye(2) / 4)
    assert np.isnan(draws.y[:, 1]).all()
    assert_allclose(np.cov(draws.y[:, ::2].T), wanted, rtol=0.03)


def test_g_prior_shrinks_least_squares(penguins):
    data = penguins.dropna()
    fit = clm.lm(FORMULA, data, clm.priors.g(3), weights="bill_depth_mm")
    peer = smf.wls(FORMULA, data, weights=data["bill_depth_mm"]).fit()
    assert_allclose(fit.posterior.mu[1:], 0.75 * peer.params[fit.names[1:]])
    assert_allclose([fit.posterior.alpha, fit.posterior.beta], [166, (peer.ssr + peer.ess / 4) / 2])
    assert not fit.prior.mu.any()


def test_normal_prior_is_stated_in_the_data_units():
    data = {"x": [0, 1, 2], "y": [1, 2, 4]}
    guess = np.sqrt(0.5)
    prior = clm.priors.normal({"x": (0, guess), "Intercept": (0, guess)}, noise=(guess, 4))
    assert clm.lm("y ~ x", data, prior).log_evidence() == pytest.approx(-5.925055831645)
    assert clm.lm("y ~ x", data, clm.priors.normal({"x": (0, 1)}, noise=(1, 4))).prior.alpha == 1.5
    known = clm.lm("y ~ 0 + x", data, clm.priors.normal({"x": (1, 3)}), sigma=2)
    assert_allclose(known.prior.coef.cov, 9)


def test_sensitivity_stacks_summaries(penguins, penguin_fit):
    table = clm.sensitivity(penguin_fit, {"flat": None, "tight": clm.priors.g(1)})
    assert_allclose(table.loc[("tight", "flipper_length_mm"), "mean"], 20.0249 / 2, atol=1e-4)
    assert_allclose(table.loc["flat"], penguin_fit.summary())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"prior": clm.priors.normal({"X": (0, 1)}, (1, 1))}, "'X'.*'Intercept', 'x'"),
        ("y ~ x", {"prior": clm.priors.normal({"x": (0, 1)})}, "noise="),
        ("y ~ x", {"prior": "g"}, "priors.g"),
        ("y ~ x", {"prior": clm.NormalInverseGamma.reference(3)}, "3 coefficients"),
        ("y ~ x", {"prior": clm.NormalInverseGamma.reference(2), "sigma": 1}, "contradicts"),
        ("y ~ 0 + x", {"prior": clm.priors.g()}, "needs an intercept"),
        ("y ~ x + I(2*x) + I(x + 1)", {}, r"collinear.*'I\(2 \* x\)', 'I\(x \+ 1\)'.*proper prior"),
        ("y ~ x + I(2*x)", {"prior": clm.priors.g()}, "collinear"),
        ("y ~ C(x)", {}, "4 rows are too few"),
        ("y ~ C(x) + I(x**2)", {}, r"4 rows cannot determine 5.*I\(x \*\* 2\)"),
        ("I(0*y) ~ x", {}, "perfect"),
        ("y ~ x", {"weights": [1, -1, 1, 1]}, "weights is -1 in the row labelled 1"),
        ("y ~ x", {"weights": [1, 1]}, "weights has shape"),
        ("y ~ x", {"weights": pd.Series(1.0, [3, 2, 1, 0])}, "different index"),
    ],
)
def test_a_bad_model_is_explained(formula, options, message):
    with pytest.raises(ValueError, match=message):
        clm.lm(formula, {"x": [0, 1, 2, 3], "y": [1, 2, 4, 3]}, **options)


def test_a_fit_that_is_perfect_to_rounding_warns():
    x = np.linspace(0.1, 0.9, 30)
    with pytest.warns(UserWarning, match="perfect"):
        assert_allclose(clm.lm("y ~ x", {"x": x, "y": 0.3 + x / 7}).posterior.mu, [0.3, 1 / 7])


def test_an_improper_prior_has_no_evidence(penguin_fit):
    with pytest.raises(ValueError, match="proper prior"):
        penguin_fit.log_evidence()


def test_a_term_called_sigma(rng):
    fit = clm.lm("y ~ sigma", {"sigma": rng.normal(size=9), "y": rng.normal(size=9)})
    assert list(fit.summary().index) == ["Intercept", "sigma", "(sigma)"]


def test_a_fit_survives_pickle(penguins):
    fit = clm.lm("body_mass_g ~ center(flipper_length_mm) + C(year)", penguins)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(penguins), fit.predict(penguins))


def test_one_degree_of_freedom_prints():
    assert "inf" in repr(clm.lm("y ~ x", {"x": [0, 1, 2], "y": [1, 2, 4]}))


def test_sensitivity_to_an_earlier_fit_uses_its_encoding(penguins):
    formula, early, late = "body_mass_g ~ center(flipper_length_mm)", penguins[:99], penguins[99:]
    table = clm.sensitivity(clm.lm(formula, late), {"early": clm.lm(formula, early)})
    pooled = clm.lm("body_mass_g ~ flipper_length_mm", penguins).summary()
    assert_allclose(table.loc["early"][1:], pooled[1:])


def test_marginals_and_covariance_are_those_of_least_squares():
    data = clm.datasets.load("stackloss")
    formula = "stack_loss ~ air_flow + I(water_temp**2)"
    fit, peer = clm.lm(formula, data), smf.ols(formula, data).fit()
    assert_allclose(fit.marginal("I(water_temp**2)").interval(0.95), peer.conf_int().iloc[2])
    wanted = np.sqrt(peer.ssr / stats.chi2(18).isf([0.05, 0.95]))
    assert_allclose(fit.marginal("sigma").interval(0.9), wanted)
    assert_allclose(fit.posterior.parameters()["sigma"].interval(0.9), wanted)
    assert_allclose(fit.posterior.covariance(), peer.cov_params() * 18 / 16)
    assert fit.integration_error == 0
    assert clm.lm(formula, data, sigma=3).marginal("sigma").interval(0.9) == (3, 3)
    with pytest.raises(ValueError, match="'air_flow'.*'sigma'"):
        fit.marginal("air")


def test_spacing_does_not_matter_in_a_prior():
    data, pair = {"x": [0, 1, 2], "y": [1, 2, 4]}, (7, 1)
    fit = clm.lm("y ~ I(x**2)", data, clm.priors.normal({"I(x**2)": pair}), sigma=1)
    assert_allclose(fit.prior.mu, [0, 7])
    with pytest.raises(ValueError, match="twice"):
        clm.lm("y ~ I(x**2)", data, clm.priors.normal({"I(x**2)": pair, "I(x **2)": pair}), sigma=1)


@pytest.mark.parametrize("y", [[1, 2], [0, 0, 0]])
def test_a_lack_of_noise_has_a_remedy_for_the_command(y):
    with pytest.raises(ValueError, match="sigma=") as caught:
        clm.lm("y ~ x", {"x": range(len(y)), "y": y})
    assert caught.value.for_command.endswith("the noise sd with --sigma.")
