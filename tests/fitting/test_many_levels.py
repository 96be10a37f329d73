"""Fits whose factors are large enough to be kept sparse."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.linalg.split import SplitMatrix
from conjugate_lm.model.solution import design_of
from validation.benchmarks.measure import peak_bytes


def shops(rng, rows=9000, levels=25):
    g, h = rng.integers(levels, size=rows), rng.integers(12, size=rows)
    x, z, noise = rng.normal(size=(3, rows))
    y = x + rng.normal(size=levels)[g] + h / 5 + noise
    labels = [f"s{level:04}" for level in g]
    columns = {"g": labels, "h": h, "k": np.where(z > 0, "up", "down"), "x": x + 50, "z": z, "y": y}
    return pd.DataFrame(columns).assign(w=rng.uniform(0.2, 5, rows))


def sparse_fit(*arguments, **options):
    fit = clm.lm(*arguments, **options)
    assert isinstance(design_of(fit).matrix, SplitMatrix)
    return fit


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "terms",
    [
        "x + g + C(h)",
        "0 + g + x",
        "0 + g",
        "0 + x + g",
        "g * z",
        "z:g + k",
        "k * g",
        "C(h):k:z",
        "g + z:C(h):x",
        "C(g, Sum) + z",
        "C(g, Treatment('s0007')) + C(h, Helmert)",
    ],
)
def test_coefficients_predictions_and_loo_are_those_of_statsmodels(rng, terms, weighted):
    data, new = shops(rng), shops(rng, 100)
    data["w"], new["w"] = data["w"] ** weighted, new["w"] ** weighted
    fit = sparse_fit(f"y ~ {terms}", data, weights="w" if weighted else None)
    peer = smf.wls(f"y ~ {terms}", data, weights=data["w"]).fit()
    order = [peer.model.exog_names.index(name) for name in fit.names]
    assert_allclose(
        fit.summary()[["lower", "upper"]][:-1], peer.conf_int().iloc[order], 1e-8, 1e-10
    )
    wanted = peer.get_prediction(new, weights=new["w"].to_numpy()).summary_frame()
    assert_allclose(fit.predict(new), wanted.drop(columns="mean_se"), 1e-9, 1e-10)

    q = np.linalg.qr(peer.model.wexog)[0]
    rest, df = 1 - (q**2).sum(axis=1), peer.df_resid - 1
    scale = np.sqrt((peer.ssr - peer.wresid**2 / rest) / df / rest / data["w"])
    pointwise = clm.loo(fit).pointwise
    assert_allclose(pointwise["leverage"], 1 - rest, 1e-9, 1e-13)
    assert_allclose(pointwise["elpd"], stats.t.logpdf(peer.resid / rest, df, scale=scale), 1e-9)
    assert_allclose(fit.X, peer.model.exog[:, order], 1e-15)


@pytest.mark.parametrize("levels", [9, 40, 55, 70, 120, 400])
def test_any_number_of_levels_gives_their_means(rng, levels):
    """With more levels the second pass begins: at first with no weak column, then with several."""
    data = shops(rng, levels=levels)
    by_level = data.groupby("g")["y"]
    (first, *others), counts = by_level.mean(), by_level.size().to_numpy()
    posterior = sparse_fit("y ~ g", data).posterior
    assert_allclose(posterior.mu, [first, *np.subtract(others, first)], 0, 1e-13)
    assert_allclose(posterior.V.diagonal(), 1 / counts[0] + np.r_[0, 1 / counts[1:]], 1e-12)


def test_a_spline_by_a_factor_has_the_products_as_its_columns(rng):
    data = shops(rng)
    spline = clm.lm("y ~ 0 + poly(z, 3)", data).X
    by_level = pd.get_dummies(data["g"]).to_numpy(float)
    first = sparse_fit("y ~ 0 + poly(z, 3):g", data).X
    assert_array_equal(first, np.einsum("nl,nk->nlk", by_level, spline).reshape(len(data), -1))
    second = sparse_fit("y ~ 0 + g:poly(z, 3)", data).X
    assert_array_equal(second, np.einsum("nl,nk->nkl", by_level, spline).reshape(len(data), -1))


@pytest.mark.parametrize("weight", [None, 0.1])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_rare_baseline_and_a_distant_column_cost_no_digits(rng, weight, intercept):
    """Residuals come in ± pairs on repeated rows, so the exact solution is known."""
    level = np.r_[0, rng.integers(1, 20, 30_000)]
    x, errors = np.round(rng.normal(size=(2, len(level))) * 2**20) / 2**20
    half = pd.DataFrame({"g": level, "x": 4096 + x, "y": 3.0 * level + 7 + 2 * (4096 + x)})
    data = pd.concat([half.assign(y=half["y"] + errors), half.assign(y=half["y"] - errors)])
    fit = sparse_fit(f"y ~ {int(intercept)} + C(g) + x", data, weights=weight)
    means = 3.0 * np.arange(20) + 7
    means[1:] -= 7 * intercept
    # The level's own mean is what is left of 8,192 + 7, which is known to 1e-12.
    assert_allclose(fit.posterior.mu, [*means, 2], 0, 2e-11)
    assert fit.posterior.beta == pytest.approx((weight or 1) * errors @ errors, 1e-13)
    # The baseline's two rows share their level's leverage equally, whatever the rest do.
    assert_allclose(clm.loo(fit).pointwise["leverage"][0], 0.5, 1e-11)


def test_a_time_stamp_costs_predictions_no_digits(rng):
    """Moving a predictor by a constant changes no prediction."""
    data = shops(rng).assign(t=rng.integers(1000, size=9000))
    wanted = smf.ols("y ~ g + t", data).fit().get_prediction().summary_frame()
    fit = sparse_fit("y ~ g + t", data.assign(t=data["t"] + 2**40))
    assert_allclose(fit.predict(), wanted.drop(columns="mean_se"), 0, 1e-11)


def test_a_number_scales_a_sparse_term(rng):
    data = shops(rng)
    assert_array_equal(sparse_fit("y ~ 0 + 2.5:g", data).X, 2.5 * pd.get_dummies(data["g"]))


def test_no_dense_matrix_is_built_until_it_is_read(rng):
    data = shops(rng, 60_000, 200)

    def work():
        fit = clm.lm("y ~ g + x", data).update(data[:50])
        fit.summary(), fit.predict(), fit.predict(data), clm.loo(fit), clm.r2(fit, rng=0)
        fit.simulate(2, rng=0), clm.means(fit, "g"), clm.compare({"a": fit, "b": fit})

    work()
    assert peak_bytes(work) < 0.5 * 60_000 * 201 * 8
    fit = clm.lm("y ~ g + x", data[:3000])
    assert not fit.X.flags.writeable
    assert np.shares_memory(fit.X, fit.X)


def test_an_update_and_a_pickle_keep_the_answers(rng):
    data = shops(rng)
    peer = smf.ols("y ~ g + x", data).fit()
    fit = sparse_fit("y ~ g + x", data[:5000]).update(data[5000:]).update(data[:0])
    fit = pickle.loads(pickle.dumps(fit))
    assert isinstance(design_of(fit).matrix, SplitMatrix)
    assert_allclose(fit.posterior.mu, peer.params, 1e-9)
    assert_array_equal(fit.X, peer.model.exog)


def test_a_proper_prior_and_simulation_follow_the_textbook(rng):
    data, prior_mean = shops(rng), rng.normal(size=26)
    fit = sparse_fit("y ~ g + z", data, clm.NormalKnownVariance(prior_mean, 0.01, 1e-6))
    X = smf.ols("y ~ g + z", data).exog
    V = np.linalg.inv(100 * np.eye(26) + X.T @ X)
    line = fit.mean_response()
    assert_allclose(line.mean(), X @ V @ (100 * prior_mean + X.T @ data["y"]), 1e-9, 1e-11)
    assert_allclose(line.var(), 1e-12 * (X @ V * X).sum(axis=1), 1e-10)
    drawn = fit.simulate(3, rng=0)
    assert_allclose(drawn.y, drawn.coef @ X.T, 0, 1e-5)


def test_new_rows_keep_their_places_among_gaps_and_fractions(rng):
    data = shops(rng)
    fit, peer = sparse_fit("y ~ g + I(h**2)", data), smf.ols("y ~ g + I(h**2)", data).fit()
    new = pd.DataFrame({"g": ["s0003", "s0000", None, "s0011", "s0005"], "h": [0.5, 2, 1, 2.5, 3]})
    assert_allclose(fit.predict(new)["mean"], peer.predict(new), 1e-10)


def test_nested_factors_are_named(rng):
    data = shops(rng).assign(region=lambda d: d["g"] > "s0010")
    with pytest.raises(ValueError, match=r"depend on earlier ones: 'region(\[T.True\])?'\."):
        clm.lm("y ~ g + region", data)


def test_a_value_that_is_not_finite_is_located(rng):
    data = shops(rng)
    data.loc[4321, ["g", "z"]] = "s0009", np.inf
    with pytest.raises(ValueError, match=r"g\[s0009\]:z is inf in the row labelled 4321"):
        clm.lm("y ~ g:z", data)


@pytest.mark.parametrize("rows", [300, 9000])
def test_a_levels_only_row_is_not_predicted_and_changes_no_other(rng, rows):
    data = shops(rng, rows, 12)
    data.loc[[5, 77], "g"] = "t", "u"
    with pytest.warns(UserWarning, match="row labelled 5, 77 makes the posterior improper"):
        elpd = clm.loo(clm.lm("y ~ g + x", data)).pointwise["elpd"]
    # Those two rows say nothing of the others.
    assert_allclose(
        elpd.dropna(), clm.loo(clm.lm("y ~ g + x", data.drop([5, 77]))).pointwise["elpd"]
    )


def test_a_levels_only_row_is_predicted_under_a_proper_prior(rng):
    data = shops(rng)
    data.loc[5, "g"] = "t"
    fit = sparse_fit("y ~ g + z", data, clm.NormalKnownVariance(np.zeros(27), 1e6, 1))
    X, y, others = fit.X, fit.y, np.arange(len(data)) != 5
    V = np.linalg.inv(np.eye(27) / 1e6 + X[others].T @ X[others])
    wanted = stats.norm(X[5] @ V @ X[others].T @ y[others], np.sqrt(1 + X[5] @ V @ X[5]))
    assert clm.loo(fit).pointwise["elpd"][5] == pytest.approx(wanted.logpdf(y[5]), 1e-10)


def test_a_row_that_outweighs_its_levels_other_row_is_predicted_by_it(rng):
    data = shops(rng)
    data.loc[[5, 77], "g"], data.loc[5, "w"] = "t", 1e7
    elpd = clm.loo(sparse_fit("y ~ g + z", data, weights="w")).pointwise["elpd"]
    peer = smf.wls("y ~ g + z", data.drop(5), weights=data["w"].drop(5)).fit()
    line = peer.get_prediction(data.loc[[5]], weights=np.array([1e7]))
    wanted = stats.t.logpdf(data["y"][5], peer.df_resid, line.predicted_mean, line.se_obs)
    assert elpd[5] == pytest.approx(wanted.item(), 1e-9)
