import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.analysis.arviz_compat import arviz
from validation.benchmarks.measure import peak_bytes

PROPER = clm.priors.normal({"Intercept": (1, 3), "x": (0, 2)}, noise=(1, 4))


@pytest.fixture
def data(rng):
    x, z = rng.normal(size=(2, 30))
    return pd.DataFrame(
        {"x": x, "z": z, "w": rng.uniform(0.5, 2, 30), "y": x + rng.normal(size=30)}
    )


@pytest.mark.parametrize(
    "prior", [None, PROPER, clm.priors.g(), clm.NormalKnownVariance([1, 2], 3, 2)]
)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("wild", [None, "x", "y"])
def test_loo_equals_refits(data, prior, weights, wild):
    if wild:
        data.loc[4, wild] = 1e7
    fit = clm.lm("y ~ x", data, prior, weights=weights)
    w = data["w"].to_numpy() if weights else np.ones(30)
    pointwise = clm.loo(fit).pointwise
    for i in range(30):
        others = fit.prior.update(fit.X, fit.y, w * (np.arange(30) != i))
        predictive = others.predictive(fit.X[i], w[i])
        wanted = np.ravel([predictive.logpdf(fit.y[i]), predictive.cdf(fit.y[i])])
        assert_allclose(pointwise.loc[i, ["elpd", "pit"]], wanted, rtol=1e-8, atol=1e-12)
    if prior is None:
        assert pointwise["leverage"].sum() == pytest.approx(2)


def test_loo_with_more_columns_than_rows_equals_the_joint_distribution(rng):
    X, y = 1000 * rng.normal(size=(13, 30)), rng.normal(size=13)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    result = clm.loo(clm.lm("y ~ 0 + .", frame, clm.NormalKnownVariance(np.zeros(30), 1, 1)))
    inverse = np.linalg.inv(np.eye(13) + X @ X.T)
    wanted = stats.norm(0, inverse.diagonal() ** -0.5).logpdf(inverse @ y / inverse.diagonal())
    assert_allclose(result.pointwise["elpd"], wanted, rtol=1e-10)


def test_other_rows_are_refused_though_their_responses_tie(data):
    data.loc[:1, "y"], data.loc[0, "x"], data.loc[1, "z"] = 1.0, np.nan, np.nan
    with pytest.raises(ValueError, match="dropped different rows"):
        clm.bayes_factor(*(clm.lm(f"y ~ {name}", data, clm.priors.g()) for name in "xz"))


def test_sensitivity_names_the_prior_that_fails(data):
    known = clm.lm("y ~ x", data, sigma=1)
    table = clm.sensitivity(known, {"stated": PROPER})
    assert_allclose(table.loc["stated"], clm.lm("y ~ x", data, PROPER).summary())
    with pytest.raises(ValueError, match="prior 'typo'.*'X'"):
        clm.sensitivity(known, {"g": clm.priors.g(), "typo": clm.priors.normal({"X": (0, 1)})})


def test_a_row_that_cannot_be_left_out_is_named(data):
    fit = clm.lm("y ~ x + lone", data.assign(lone=data.index == 3).rename(index={3: "odd"}))
    with pytest.warns(UserWarning, match="'odd'"):
        result = clm.loo(fit)
    assert np.isnan(result.elpd)
    assert result.pointwise["elpd"].isna().sum() == 1
    with pytest.warns(UserWarning, match="0, 1, 2"):
        assert np.isnan(clm.loo(clm.lm("y ~ x", data[:3])).elpd)


@pytest.mark.filterwarnings("ignore")
def test_arviz_reads_the_export(data):
    az, fit = arviz(), clm.lm("y ~ x", data, PROPER, weights="w")
    draws = clm.to_arviz(fit, rng=0)
    assert draws["prior_predictive"]["y"].shape == (4, 1000, 30)
    assert az.summary(draws).loc["coef[x]", "mean"] == pytest.approx(fit.posterior.mu[1], abs=0.02)
    theirs, ours = az.loo(draws), clm.loo(fit)
    old = az.__version__.startswith("0.")
    assert ours.elpd == pytest.approx(theirs.elpd_loo if old else theirs.elpd, abs=0.15)
    assert ours.se == pytest.approx(theirs.se, rel=0.03)
    assert az.plot_ppc(draws, num_pp_samples=5) if old else az.plot_ppc_dist(draws, num_samples=5)
    assert not hasattr(clm.to_arviz(clm.lm("y ~ x", data), draws=5), "prior")


def test_ppc_of_the_mean_has_its_exact_distribution(data):
    fit = clm.lm("y ~ x", data, PROPER)
    for stage, belief in {"prior": fit.prior, "posterior": fit.posterior}.items():
        check = clm.ppc(fit, np.mean, stage=stage, rng=0)
        exact = belief.predictive(fit.X.mean(axis=0), weights=30)
        assert check.observed == pytest.approx(data["y"].mean())
        assert stats.kstest(check.replicated, exact.cdf).pvalue > 1e-3
        assert check.p_value == pytest.approx(exact.sf(check.observed)[0], abs=0.03)


def test_a_discrepancy_sees_joint_draws(data):
    def chi_square(y, mean, sigma):
        return data["w"].to_numpy() @ (y - mean) ** 2 / sigma**2

    check = clm.ppc(clm.lm("y ~ x", data, weights="w"), discrepancy=chi_square, rng=0)
    for values in (check.observed, check.replicated):
        assert stats.kstest(values, stats.chi2(30).cdf).pvalue > 1e-3


def test_ppc_holds_few_data_sets_at_once(rng):
    fit = clm.lm("y ~ 1", {"y": rng.normal(size=20_000)})
    peak = peak_bytes(lambda: clm.ppc(fit, np.max, draws=2000, rng=0))
    assert peak < 20_000 * 2000 * 8 / 10


def test_bad_checks_are_explained(data):
    fit = clm.lm("y ~ x", data)
    with pytest.raises(ValueError, match="proper prior"):
        clm.ppc(fit, np.mean, stage="prior")
    with pytest.raises(ValueError, match="one number"):
        clm.ppc(fit, np.sort)


def test_compare_ranks_and_weighs(data):
    fits = {name: clm.lm(f"y ~ {name}", data, clm.priors.g()) for name in ["z", "x", "1"]}
    table = clm.compare(fits)
    assert (table.index[0], table["elpd_diff"].max()) == ("x", 0)
    unexplained = 1 - data["x"].corr(data["y"]) ** 2
    wanted = 28 / 2 * np.log(31) - 29 / 2 * np.log(1 + 30 * unexplained)
    assert table.loc["1", "log_bf"] == pytest.approx(-wanted)
    assert clm.bayes_factor(fits["x"], fits["1"]).log == pytest.approx(wanted)
    assert table["probability"].sum() == pytest.approx(1)


@pytest.mark.parametrize("sigma", [None, 2])
def test_a_shared_flat_column_is_the_limit_of_a_wide_prior(data, sigma):
    family = clm.NormalKnownVariance if sigma else clm.NormalInverseGamma

    def fit(formula, precision):
        return clm.lm(
            formula, data, family.from_precision(1, precision, *([sigma] if sigma else [2, 3]))
        )

    flat = clm.bayes_factor(fit("y ~ x", [0, 0.3]), fit("y ~ 1", [0])).log
    wide = fit("y ~ x", [1e-12, 0.3]).log_evidence() - fit("y ~ 1", [1e-12]).log_evidence()
    assert flat == pytest.approx(wide)


def test_an_arbitrary_bayes_factor_is_never_shown(data):
    small, large = clm.lm("y ~ x", data), clm.lm("y ~ x + z", data)
    for other in (large, clm.lm("y ~ x", data, sigma=1), clm.lm("y ~ x", data, PROPER)):
        with pytest.raises(ValueError, match="improper"):
            clm.bayes_factor(small, other)
    table = clm.compare({"small": small, "large": large})
    assert table[["log_bf", "probability"]].isna().all(axis=None)
    assert "improper" in repr(table)
    assert "improper" in table._repr_html_()


@pytest.mark.parametrize(
    ("formula", "weights", "message"),
    [
        ("body_mass_g ~ sex", None, "342 rows.*333"),
        ("log(body_mass_g) ~ species", None, "responses.*differ"),
        ("body_mass_g ~ species", "year", "different weights"),
    ],
)
def test_other_data_is_not_compared(penguins, formula, weights, message):
    a = clm.lm("body_mass_g ~ species", penguins, clm.priors.g())
    b = clm.lm(formula, penguins, clm.priors.g(), weights=weights)
    with pytest.raises(ValueError, match=message):
        clm.compare({"a": a, "b": b})
    with pytest.raises(ValueError, match=message):
        clm.bayes_factor(a, b)


def test_caterpillar(reference):
    raw = pd.read_csv(reference / "caterpillar.csv")
    wanted = json.loads((reference / "caterpillar.json").read_bytes())
    data = ((raw - raw.mean()) / raw.std(ddof=0)).assign(y=np.log(raw["y"]))
    fit = clm.lm("y ~ .", data, clm.priors.g())
    assert_allclose(fit.summary()["mean"][:-1], wanted["posterior_mean"], atol=1e-12)
    assert_allclose(fit.summary()["sd"][:-1], wanted["posterior_sd"], atol=1e-12)
    assert fit.posterior.sigma2.mean() == pytest.approx(wanted["sigma2_mean"], abs=1e-12)
    smaller = [clm.lm(f"y ~ . - {name}", data, clm.priors.g()) for name in fit.names[1:]]
    log10 = [clm.bayes_factor(fit, other).log / np.log(10) for other in smaller]
    assert_allclose(log10, wanted["log10_bf_full_vs_dropping_each_x"], atol=1e-12)


def test_a_prior_too_vague_to_draw_from_is_left_out_of_the_export(data):
    fit = clm.lm("y ~ x", data, clm.NormalInverseGamma([0, 0], 1e4, 1e-3, 1e-3))
    with pytest.warns(UserWarning, match="prior groups"):
        assert clm.to_arviz(fit, rng=0)["posterior"]["sigma"].shape == (4, 1000)
