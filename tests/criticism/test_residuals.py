import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import conjugate_lm as clm


def unbalanced(seed, n=40):
    rng = np.random.default_rng(seed)
    g = np.r_[list("abc") * 3, rng.choice(list("abc"), n - 9, p=[0.6, 0.3, 0.1])]
    x, w = rng.normal(size=n), rng.uniform(0.3, 3, n)
    y = x + 2 * (g == "b") + rng.normal(size=n) / np.sqrt(w)
    return pd.DataFrame({"y": y, "x": x, "g": g, "w": w}, index=rng.permutation(n) + 100)


def test_last_row_of_stackloss():
    row = clm.residuals(clm.lm("stack_loss ~ .", clm.datasets.load("stackloss"))).iloc[-1]
    expected = {"fitted": 22.237713, "residual": -7.237713, "studentized": -3.330493}
    expected |= {"leverage": 0.284533, "influence": 0.692000}
    assert row.to_dict() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_statsmodels(seed):
    data = unbalanced(seed)
    data.iloc[-1, 1] = np.nan
    fit = clm.lm("y ~ x * g", data, weights="w" if seed % 2 else None)
    root = np.sqrt(fit.weights) if seed % 2 else np.ones(fit.n)
    peer = sm.OLS(fit.y * root, fit.X * root[:, None]).fit()
    influence, table = peer.get_influence(), clm.residuals(fit)
    expected = [peer.fittedvalues / root, peer.resid / root, influence.resid_studentized_external]
    expected += [influence.hat_matrix_diag, influence.cooks_distance[0]]
    np.testing.assert_allclose(table.T, expected, rtol=1e-9)
    assert table.index.equals(data.index[:-1])


def test_known_sigma_takes_the_place_of_the_estimate():
    table = clm.residuals(clm.lm("y ~ 1", {"y": [0.0, 0, 0, 8]}, sigma=2))
    # The last row is 8 from the others' mean, with variance 4(1 + 1/3), and moves the mean by 2.
    assert table.iloc[-1].tolist() == pytest.approx([2, 6, 8 / (16 / 3) ** 0.5, 0.25, 4])


def test_row_that_fits_itself_has_no_studentized_residual():
    table = clm.residuals(clm.lm("y ~ g", {"y": [1.0, 2, 4, 9], "g": list("aaab")}))
    assert table["studentized"].isna().tolist() == [False, False, False, True]
    assert table["leverage"].tolist() == pytest.approx([1 / 3, 1 / 3, 1 / 3, 1])


@pytest.mark.parametrize("shift", [2, 40])
def test_grouped_row_is_as_rare_as_a_refit_says(shift):
    data = unbalanced(5)
    data.iloc[0, 0] += shift
    # The default prior's scale follows the median noise, which this row must then not change.
    data.iloc[0, 3] = data["w"].iloc[1:].median()
    fit, rest = (clm.lm("y ~ x + (1 | g)", d, weights="w") for d in (data, data.iloc[1:]))
    tail = rest.predictive(data.iloc[:1]).sf(data["y"].iloc[0])[0]
    found = clm.residuals(fit)["studentized"].iloc[0]
    assert found == pytest.approx(stats.t.isf(tail, 37), rel=1e-5 if shift == 2 else 0.02)


def test_r2_of_one_slope_with_known_sigma():
    data = unbalanced(0)
    fit, x = clm.lm("y ~ x", data, sigma=1.5), data["x"]
    slope = stats.norm(np.polyfit(x, data["y"], 1)[0], 1.5 / np.sqrt(39 * x.var()))
    line = slope.ppf((np.arange(20_000) + 0.5) / 20_000) ** 2 * x.var()
    share = line / (line + 1.5**2)
    expected = [share.mean(), *np.quantile(share, [0.1, 0.9])]
    # Four standard errors of a decile of 4,000 draws.
    assert clm.r2(fit, prob=0.8, rng=0).tolist() == pytest.approx(expected, abs=0.11 * share.std())


def test_r2_of_many_weighted_rows_nears_the_classical_one():
    fit = clm.lm("y ~ x + g", unbalanced(1, 5000), weights="w")
    classical = sm.WLS(fit.y, fit.X, fit.weights).fit().rsquared
    assert clm.r2(fit, rng=0)["mean"] == pytest.approx(classical, abs=1e-3)


def test_r2_counts_group_effects():
    data = unbalanced(2, 600)
    classical = sm.WLS.from_formula("y ~ x + g", data, weights=data["w"]).fit().rsquared
    fit = clm.lm("y ~ x + (1 | g)", data, weights="w")
    assert clm.r2(fit, rng=0)["mean"] == pytest.approx(classical, abs=0.01)
