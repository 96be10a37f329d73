"""ArviZ draws the same conclusions from the export as the package does from the fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.io.arviz_compat import arviz
from tests.textbook import thirty_rows

IS_OLD = arviz().__version__.startswith("0.")


@pytest.mark.filterwarnings("ignore")
def test_arviz_compares_across_scales():
    households = clm.datasets.load("engel")
    formulas = {"straight": "foodexp ~ income", "logged": "log(foodexp) ~ log(income)"}
    fits = {name: clm.lm(formula, households) for name, formula in formulas.items()}
    theirs = arviz().compare({name: clm.to_arviz(fit, rng=0) for name, fit in fits.items()})
    elpd, ours = theirs["elpd_loo" if IS_OLD else "elpd"], clm.compare(fits)["elpd"]
    assert list(elpd.index) == list(ours.index)
    # ArviZ 1 may round its table to tens.
    assert_allclose(elpd, ours, atol=10)


@pytest.mark.parametrize(
    ("function", "density"),
    [
        ("log", lambda y, m, s: stats.lognorm.pdf(y, s, scale=np.exp(m))),
        ("log10", lambda y, m, s: stats.lognorm.pdf(y, s * np.log(10), scale=10**m)),
        ("log1p", lambda y, m, s: stats.lognorm.pdf(y, s, -1, np.exp(m))),
        ("sqrt", lambda y, m, s: stats.norm.pdf(y**0.5, m, s) / (2 * y**0.5)),
    ],
)
def test_the_log_likelihood_is_that_of_the_responses_column(function, density):
    data = thirty_rows().assign(y=lambda d: np.exp(d.y / 3))
    fit = clm.lm(f"{function}(y) ~ 1", data)
    export = clm.to_arviz(fit, draws=5, rng=0)
    mean, sd = (export["posterior"][name].to_numpy() for name in ("coef", "sigma"))
    wanted = density(data.y.to_numpy(), mean, sd[..., None])
    assert_allclose(np.exp(export["log_likelihood"]["y"]), wanted)
    assert_allclose(export["observed_data"]["y"], getattr(np, function)(data.y))


def test_the_root_of_zero_has_a_density_only_as_a_root():
    fit = clm.lm("sqrt(y) ~ 1", {"y": [0, 1, 4, 9]})
    with pytest.warns(UserWarning, match=r"only with other fits of sqrt\(y\)"):
        export = clm.to_arviz(fit, draws=5, rng=0)
    mean, sd = (export["posterior"][name].to_numpy() for name in ("coef", "sigma"))
    assert_allclose(export["log_likelihood"]["y"], stats.norm.logpdf(range(4), mean, sd[..., None]))


def test_a_name_with_a_slash():
    data = thirty_rows().assign(**{"plot/row": list("abcde") * 6})
    fit = clm.lm("y ~ I(x / 2) + (1 | `plot/row`)", data)
    posterior, (_, slope, sd, _) = clm.to_arviz(fit, rng=0)["posterior"], fit.summary().index
    assert "/" in sd
    for name, draws in {
        slope: posterior["coef"].sel(coefficient=slope),
        sd: posterior[sd if IS_OLD else sd.replace("/", "÷")],
    }.items():
        assert fit.marginal(name).cdf(float(draws.median())) == pytest.approx(0.5, abs=0.04)
