import itertools
import json

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats

import conjugate_lm as clm
from tests.textbook import numbers, printed_row, thirty_rows


def test_uscrime(reference):
    raw = pd.read_csv(reference / "uscrime.csv")
    wanted = json.loads((reference / "uscrime.json").read_bytes())
    result = clm.average("y ~ .", np.log(raw.drop(columns="So")).assign(So=raw["So"])[raw.columns])
    assert_allclose(result.inclusion, wanted["inclusion_prob"], rtol=0, atol=1e-10)
    summary = result.summary()
    assert_allclose(
        summary["mean"],
        [wanted["intercept_uncentred"], *wanted["posterior_mean"]],
        rtol=0,
        atol=1e-10,
    )
    assert_allclose(summary["sd"][1:], wanted["posterior_sd"], rtol=0, atol=1e-10)
    for ours, theirs in zip(
        result.top(len(wanted["top_models"])).itertuples(), wanted["top_models"]
    ):
        assert list(ours.terms) == theirs["variables"]
        wanted_scores = [theirs["log_bf_vs_null"], theirs["posterior_prob"]]
        assert_allclose([ours.log_bf, ours.probability], wanted_scores, rtol=0, atol=1e-10)


@pytest.mark.parametrize("model_prior", ["uniform", "beta-binomial"])
@pytest.mark.parametrize("run_length", [1, 4, 16])
def test_equals_separate_fits(penguins, model_prior, run_length, monkeypatch):
    monkeypatch.setattr("conjugate_lm.engines.average.subsets._CHUNK", run_length)
    data = penguins.dropna()[::9]
    terms, options = ["species", "sex", "year", "species:sex"], {"weights": "bill_depth_mm"}
    result = clm.average(
        "bill_length_mm ~ " + "+".join(terms), data, g=9, model_prior=model_prior, **options
    )
    subsets = [s for k in range(5) for s in itertools.combinations(terms, k)]
    subsets = [s for s in subsets if "species:sex" not in s or {"species", "sex"} <= set(s)]
    fits = [
        clm.lm("+".join(["bill_length_mm ~ 1", *s]), data, clm.priors.g(9), **options)
        for s in subsets
    ]
    log_odds = np.array([clm.bayes_factor(fit, fits[0]).log for fit in fits])
    if model_prior != "uniform":
        log_odds -= np.log(special.comb(4, [len(s) for s in subsets]))
    shares = special.softmax(log_odds)
    assert len(result.top(99)) == 10
    assert_allclose(result.inclusion, shares @ [[t in s for t in terms] for s in subsets])

    summary = result.summary()
    each = np.array(
        [f.summary().reindex(summary.index, fill_value=0)[["mean", "sd"]] for f in fits]
    )
    assert_allclose(summary["mean"], shares @ each[..., 0])
    assert_allclose(summary["sd"] ** 2 + summary["mean"] ** 2, shares @ (each**2).sum(axis=-1))

    table = result.predict(data[:4], prob=0.9)
    assert_allclose(table["mean"], shares @ [fit.mean_response(data[:4]).mean() for fit in fits])
    assert_allclose(shares @ [fit.predictive(data[:4]).cdf(table["lower"]) for fit in fits], 0.05)
    assert_allclose(
        shares @ [f.mean_response(data[:4]).sf(table["mean_upper"]) for f in fits], 0.05
    )


def with_r_squared(rng, n, k, r_squared):
    columns = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, k + 1))])[0][:, 1:]
    y = columns @ np.sqrt([*[r_squared / k] * k, 1 - r_squared])
    return pd.DataFrame(columns[:, :k]).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("prior", ["hyper-g", "zellner-siow"])
@pytest.mark.parametrize(
    ("n", "k", "r2"),
    [(5, 3, 0.99), (20, 1, 1e-3), (47, 12, 0.6), (100_000, 3, 0.9999), (100_000, 2, 1e-5)],
)
@mp.workdps(30)
def test_mixtures_agree_with_quadrature(rng, prior, n, k, r2):
    r = 0.5 if prior == "zellner-siow" else 1
    top = clm.average("y ~ .", with_r_squared(rng, n, k, r2), prior, r=r).top(2**k)

    def integrand(t):
        g, scale = mp.exp(t), mp.mpf(n) * r**2 / 2
        if prior == "hyper-g":
            density = (1 + g) ** -1.5 / 2
        else:
            density = mp.sqrt(scale / mp.pi) * g**-1.5 * mp.exp(-scale / g)
        fit = (1 + g * (1 - mp.mpf(r2))) ** (-mp.mpf(n - 1) / 2)
        return g * density * (1 + g) ** (mp.mpf(n - 1 - k) / 2) * fit

    wanted = float(mp.log(mp.quad(integrand, range(-40, 70, 2))))
    assert top["log_bf"][top["terms"].map(len) == k].item() == pytest.approx(
        wanted, rel=1e-11, abs=1e-9
    )


def test_hyper_g_averages_over_g_too(rng):
    data = with_r_squared(rng, 12, 1, 0.4)
    result = clm.average("y ~ x0", data, "hyper-g")
    # s = g / (1 + g) = 1 − v², with v uniform under the prior.
    nodes, mass = np.polynomial.legendre.leggauss(60)
    fits = [clm.lm("y ~ x0", data, clm.priors.g((2 / (v + 1)) ** 2 - 1)) for v in nodes]
    null = clm.lm("y ~ 1", data, clm.priors.g())
    odds = np.append(mass / 2 * np.exp([clm.bayes_factor(fit, null).log for fit in fits]), 1)
    shares = odds / odds.sum()
    mean, sd = np.transpose([fit.summary().loc["x0", ["mean", "sd"]] for fit in fits])
    first, second = shares[:-1] @ mean, shares[:-1] @ (mean**2 + sd**2)
    assert_allclose(result.summary().loc["x0"], [first, np.sqrt(second - first**2)])
    upper = result.predict(data[:2])["upper"]
    assert_allclose(shares @ [fit.predictive(data[:2]).sf(upper) for fit in [*fits, null]], 0.025)


def test_thinning_barely_moves_the_intervals(rng):
    n, k, r_squared, shrinkage = 40, 15, 0.5, 40 / 41
    data = with_r_squared(rng, n, k, r_squared)
    # With orthonormal columns of equal effect, all 32,768 models have closed forms.
    models = np.array(list(itertools.product([0, 1], repeat=k)))
    size, x = models.sum(axis=1), data.iloc[0, :k].to_numpy()
    unexplained = 1 - shrinkage * r_squared * size / k
    shares = special.softmax(-size / 2 * np.log(1 + n) - (n - 1) / 2 * np.log(unexplained))
    loc = shrinkage * np.sqrt(r_squared / k) * models @ x
    row = clm.average("y ~ .", data).predict(data[:1]).iloc[0]
    assert row["mean"] == pytest.approx(shares @ loc)
    for prefix, noise in {"mean_": 0, "": 1}.items():
        scale = np.sqrt(unexplained / (n - 1) * (noise + 1 / n + shrinkage * models @ x**2))
        each = stats.t(n - 1, loc, scale)
        tails = [each.cdf(row[f"{prefix}lower"]), each.sf(row[f"{prefix}upper"])]
        # A move of 0.02 sd changes a normal tail of 0.025 by 0.0012.
        assert_allclose(tails @ shares, 0.025, atol=0.001)


def test_an_average_prints_its_terms_and_best_models():
    data = thirty_rows()
    data.loc[:1, "x"] = np.nan
    used, log_bf = data.dropna(), {"1": 0.0}
    for terms in ["z", "x", "z + x"]:
        fit = smf.ols(f"y ~ {terms}", used).fit()
        log_bf[terms] = fit.df_resid / 2 * np.log(10) - 27 / 2 * np.log(1 + 9 * (1 - fit.rsquared))
    log_bf = pd.Series(log_bf).sort_values(ascending=False)
    shares = np.exp(log_bf) / np.exp(log_bf).sum()
    heading, inclusion, top = repr(clm.average("y ~ z + x", data, g=9)).split("\n\n")
    assert heading.splitlines() == [
        "y ~ z + x",
        "4 models; 28 rows used, 2 dropped; g-prior, g = 9; uniform model prior",
    ]
    for term in "xz":
        assert printed_row(inclusion, term) == [round(shares[term] + shares["z + x"], 3)]
    for line, terms in zip(top.splitlines()[1:], log_bf.index, strict=True):
        assert line.split()[1:-2] == terms.split()
        assert_allclose(numbers(line)[-2:], [log_bf[terms], shares[terms]], rtol=5e-4, atol=5e-4)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ .", {}, "25 terms.*has 26"),
        ("y ~ x0:x1 + x0:x2", {}, "Add x0 to the formula"),
        ("y ~ 0 + x0", {}, "intercept"),
        ("y ~ x0 + I(2*x0)", {}, "collinear"),
        ("y ~ x0", {"prior": "hyper"}, "'hyper-g'"),
        ("y ~ x0", {"prior": "hyper-g", "g": 3}, "g belongs to"),
        ("y ~ x0", {"r": 0.5}, "r to prior='zellner-siow'"),
        ("I(0*y + 1) ~ x0", {}, "constant"),
        ("y ~ I(2*y)", {"prior": "hyper-g"}, "perfectly"),
    ],
)
def test_what_cannot_be_averaged(rng, formula, options, message):
    with pytest.raises(ValueError, match=message):
        clm.average(formula, with_r_squared(rng, 40, 26, 0.5), **options)


def test_three_rows_are_too_few_to_average():
    with pytest.raises(ValueError, match="more than 3 rows"):
        clm.average("y ~ x", thirty_rows()[:3])


def test_an_observation_of_great_weight_lies_on_the_line():
    data = thirty_rows()
    table = clm.average("y ~ x + z", data).predict(data[:3], weights=1e14)
    assert_allclose(table[["lower", "upper"]], table[["mean_lower", "mean_upper"]])
