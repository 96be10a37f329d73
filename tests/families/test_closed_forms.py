"""With one factor, Jeffreys' prior gives each level a beta or a gamma posterior."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import conjugate_lm as clm
from tests.families.oracles import assert_within, of_frozen

ROWS = pd.DataFrame(
    {"arm": [*"aabbbcc"], "y": [0, 0, 1, 4, 0, 30, 41], "n": [4, 6, 20, 50, 30, 40, 45]}
)
TOTALS = ROWS.groupby("arm").sum()
EVENTS, SIZES = TOTALS["y"].to_numpy() + 0.5, TOTALS["n"].to_numpy()
EXACT = {
    "binomial": stats.beta(EVENTS, SIZES + 1 - EVENTS),
    "poisson": stats.gamma(EVENTS, scale=1 / SIZES),
}
ARMS = pd.DataFrame({"arm": [*"abc"], "n": 1})


def count_given(family, y, n, size):
    """The predictive of a count of this size, after y events in n."""
    if family == "binomial":
        return stats.betabinom(size, y + 0.5, n - y + 0.5)
    return stats.nbinom(y + 0.5, n / (n + size))


@pytest.fixture(scope="module", params=list(EXACT))
def case(request):
    size = {"trials" if request.param == "binomial" else "exposure": "n"}
    return request.param, clm.glm("y ~ arm", ROWS, request.param, **size)


def test_each_level(case):
    family, fit = case
    wanted = of_frozen(EXACT[family])
    for found in of_frozen(fit.mean_response(ARMS)), clm.means(fit, "arm").summary().to_numpy().T:
        for arm in range(3):
            assert_within(found[:, arm], wanted[:, arm], 0.015, 0.03)
    middle = EXACT[family].ppf(0.3)
    assert fit.mean_response(ARMS).cdf(middle) == pytest.approx([0.3] * 3, abs=0.003)
    assert fit.mean_response(ARMS).pdf(middle) == pytest.approx(EXACT[family].pdf(middle), 0.02)


def test_the_link_and_the_ratios(case):
    family, fit = case
    link = special.logit if family == "binomial" else np.log
    ends = link(np.array(EXACT[family].interval(0.95))).T
    found = fit.predict(ARMS, scale="link")
    assert list(found) == ["mean", "mean_lower", "mean_upper"]
    assert found.iloc[:, 1:].to_numpy() == pytest.approx(ends, abs=0.03)
    linear = clm.means(fit, "arm", scale="link").summary()
    assert linear[["lower", "upper"]].to_numpy() == pytest.approx(ends, abs=0.03)
    a, b, _ = link(EXACT[family].rvs((400_000, 3), 1).T)
    ratio = np.log(fit.summary(exp=True).loc["arm[T.b]", ["median", "lower", "upper"]].tolist())
    assert ratio == pytest.approx(np.quantile(b - a, [0.5, 0.025, 0.975]), abs=0.06)


def test_differences_are_of_probabilities_or_rates(case):
    family, fit = case
    table, exact = clm.means(fit, "arm").pairs().summary(), EXACT[family]
    wanted = exact.mean()[2] - exact.mean()[1], np.sqrt(exact.var()[1:].sum())
    assert_within(table.loc["c - b"], wanted, 0.01)


@pytest.mark.parametrize("size", [1, 25, 100_000])
def test_the_predictive_of_a_count(case, size):
    family, fit = case
    found, exact = (
        fit.predictive(ARMS.assign(n=size)),
        count_given(family, EVENTS - 0.5, SIZES, size),
    )
    counts = exact.ppf([[0.1], [0.5], [0.9]])
    assert found.cdf(counts) == pytest.approx(exact.cdf(counts), abs=0.004)
    assert found.sf(counts) == pytest.approx(exact.sf(counts), abs=0.004)
    assert found.pmf(counts) == pytest.approx(exact.pmf(counts), rel=0.04)
    assert np.abs(found.mean() - exact.mean()).max() < 0.01 * exact.std().max()
    assert found.std() == pytest.approx(exact.std(), rel=0.02)
    lower, upper = found.interval(0.8)
    assert (found.cdf(lower) >= 0.1).all() and (found.cdf(lower - 1) < 0.1).all()
    assert (found.sf(upper) <= 0.1).all() and (found.sf(upper - 1) > 0.1).all()
    assert (found.pmf(0.5) == 0).all() and (found.pmf(-1) == 0).all()
    draws = found.rvs((20_000, 3), 0)
    assert (draws <= counts[1]).mean(axis=0) == pytest.approx(exact.cdf(counts[1]), abs=0.015)


def test_probabilities_add_up(case):
    masses = case[1].predictive(ARMS.assign(n=25)).pmf(np.arange(200)[:, None])
    assert masses.sum(axis=0) == pytest.approx([1] * 3, abs=1e-9)


def test_the_table_of_predictions(case):
    family, fit = case
    table = fit.predict(pd.DataFrame({"arm": ["c", None], "n": 20}))
    scale = 20 if family == "poisson" else 1
    assert table["mean"][0] == pytest.approx(scale * EXACT[family].mean()[2], rel=0.002)
    ends = count_given(family, 71, 85, 20).interval(0.95)
    assert table.loc[0, ["lower", "upper"]].tolist() == pytest.approx(np.array(ends) * scale / 20)
    assert table.loc[1].isna().all()


def test_leaving_rows_out(case):
    family, fit = case
    others = TOTALS.loc[ROWS["arm"]].to_numpy() - ROWS[["y", "n"]].to_numpy()
    exact, found = count_given(family, *others.T, ROWS["n"]), clm.loo(fit).pointwise
    assert found["elpd"].to_numpy() == pytest.approx(exact.logpmf(ROWS["y"]), abs=0.03)
    assert found["pit"].to_numpy() == pytest.approx(exact.cdf(ROWS["y"] - 1), abs=0.015)


def test_the_calibration_of_counts_is_randomised_however_it_is_asked_for(case):
    import matplotlib.pyplot as plt

    fit = case[1]
    curves = [clm.plot.calibration(each).lines[0].get_ydata() for each in (fit, clm.loo(fit))]
    plt.close("all")
    assert curves[0] == pytest.approx(curves[1])
    # Three rows are zeros. Unrandomised, they would all sit at the level 0.
    assert curves[1][0] == 0


def test_the_export_holds_log_probabilities(case):
    family, fit = case
    exported = clm.to_arviz(fit, draws=50, chains=1, rng=0)
    eta = exported["posterior"]["coef"].to_numpy()[0] @ fit.X.T
    n = ROWS["n"].to_numpy()
    law = (
        stats.binom(n, special.expit(eta))
        if family == "binomial"
        else stats.poisson(n * np.exp(eta))
    )
    assert exported["log_likelihood"]["y"].to_numpy()[0] == pytest.approx(law.logpmf(ROWS["y"]))
    assert "sigma" not in exported["posterior"]


def test_update_and_pickle(case):
    family, _ = case
    size = {"trials" if family == "binomial" else "exposure": "n"}
    first = pickle.loads(pickle.dumps(clm.glm("y ~ arm", ROWS.iloc[[0, 2, 5]], family, **size)))
    found = first.update(ROWS.iloc[[1, 3, 4, 6]]).mean_response(ARMS)
    assert_within(of_frozen(found)[:, 1], of_frozen(EXACT[family])[:, 1], 0.015, 0.03)


@pytest.mark.parametrize("rate", [0.3, 5e6, 2e11])
def test_many_levels_and_counts_of_any_size(rate, rng):
    counts = rng.poisson(rate * rng.uniform(0.5, 2, 8)) * (np.arange(8) > 0)
    fit = clm.glm("y ~ 0 + C(level)", {"y": counts, "level": range(8)}, "poisson")
    wanted = of_frozen(stats.loggamma(counts + 0.5))
    for found, own in zip(fit.summary().to_numpy(), wanted.T):
        assert_within(found, own, *[max(fit.integration_error, 0.005)] * 2)


def test_five_events_in_two_thousand():
    fit = clm.glm("y ~ 1", {"y": np.arange(2000) < 5}, "binomial")
    found = of_frozen(fit.mean_response({"unused": 0}))[:, 0]
    assert_within(found, of_frozen(stats.beta(5.5, 1995.5)), 0.01, 0.01)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
def test_the_evidence_and_the_prior_predictive(family):
    y, priors = np.array([0, 1, 1, 0, 1]), {"Intercept": stats.norm(-1, 0.7)}
    if family == "negative_binomial":
        priors["overdispersion"] = stats.uniform(0.8, 1e-4)

    def law(b):
        if family == "negative_binomial":
            return stats.nbinom(0.8**-2, 1 / (1 + 0.64 * np.exp(b)))
        return (
            stats.bernoulli(special.expit(b)) if family == "binomial" else stats.poisson(np.exp(b))
        )

    def chance(values):
        return integrate.quad(
            lambda b: law(b).pmf(values).prod() * stats.norm.pdf(b, -1, 0.7), -7, 5
        )[0]

    fit = clm.glm("y ~ 1", {"y": y}, family, priors)
    assert fit.log_evidence() == pytest.approx(np.log(chance(y)), abs=0.003)
    drawn = clm.to_arviz(fit, draws=100_000, chains=1, rng=0)["prior_predictive"]["y"].to_numpy()
    assert (drawn[0, :, :2] == 0).all(axis=1).mean() == pytest.approx(chance([0, 0]), abs=0.007)


def test_slopes_and_means_are_averaged_row_by_row(rng):
    rows = pd.DataFrame({"x": rng.normal(size=200), "f": rng.choice(["a", "b"], 200)})
    rows["y"] = rng.random(200) < special.expit(2 * rows["x"] + (rows["f"] == "b"))
    fit = clm.glm("y ~ x + I(x**2) + f", rows, "binomial")
    coef = dict(zip(fit.names, fit.posterior.sample(20_000, rng).coef.T[..., None]))
    x, is_b = rows["x"].to_numpy(), (rows["f"] == "b").to_numpy()
    line = coef["Intercept"] + coef["x"] * x + coef["I(x ** 2)"] * x * x
    p = special.expit(line + coef["f[T.b]"] * is_b)
    slope = (p * (1 - p) * (coef["x"] + 2 * coef["I(x ** 2)"] * x)).mean(axis=1)
    assert_within(clm.slopes(fit, "x").summary().iloc[0], (slope.mean(), slope.std()))
    in_a = special.expit(line).mean(axis=1)
    found = clm.means(fit, "f", average="observed").summary().loc["a"]
    assert_within(found, (in_a.mean(), in_a.std()))
