import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import conjugate_lm as clm
from tests.textbook import PROPER, Textbook, thirty_rows


@pytest.fixture
def data():
    return thirty_rows()


@pytest.mark.filterwarnings("ignore")
def test_arviz_reads_the_export(data):
    import arviz as az  # Here, where the warning that some versions give on import is ignored.

    fit = clm.lm("y ~ x", data, PROPER, weights="w")
    draws = clm.to_arviz(fit, rng=0)
    assert draws["prior_predictive"]["y"].shape == (4, 1000, 30)
    assert az.summary(draws).loc["coef[x]", "mean"] == pytest.approx(fit.posterior.mu[1], abs=0.02)
    theirs, ours = az.loo(draws), clm.loo(fit)
    old = az.__version__.startswith("0.")
    assert ours.elpd == pytest.approx(theirs.elpd_loo if old else theirs.elpd, abs=0.15)
    assert ours.se == pytest.approx(theirs.se, rel=0.03)
    assert az.plot_ppc(draws, num_pp_samples=5) if old else az.plot_ppc_dist(draws, num_samples=5)
    assert not hasattr(clm.to_arviz(clm.lm("y ~ x", data), draws=5), "prior")


def test_a_prior_too_vague_to_draw_from_is_left_out_of_the_export(data):
    fit = clm.lm("y ~ x", data, clm.NormalInverseGamma([0, 0], 1e4, 1e-3, 1e-3))
    with pytest.warns(UserWarning, match="prior groups"):
        assert clm.to_arviz(fit, rng=0)["posterior"]["sigma"].shape == (4, 1000)


@pytest.mark.parametrize("stage", ["posterior", "prior"])
def test_each_group_has_its_exact_distribution(data, stage):
    book = Textbook(data)
    export = clm.to_arviz(book.fit, draws=1500, chains=2, rng=0)
    exact = book if stage == "posterior" else book.given([])
    coef, sigma = export[stage]["coef"], export[stage]["sigma"].to_numpy()
    y = export[f"{stage}_predictive"]["y"].to_numpy()
    assert coef.shape == (2, 1500, 2)
    # Standard normal only if y, coef and sigma come from the same draw.
    errors = (y - coef.to_numpy() @ book.X.T) * np.sqrt(book.w) / sigma[..., None]
    for draws, wanted in [
        (coef.sel(coefficient="Intercept"), exact.coefficient(0)),
        (coef.sel(coefficient="x"), exact.coefficient(1)),
        (sigma, exact.noise_sd),
        (errors, stats.norm),
    ]:
        assert stats.kstest(np.ravel(draws), wanted.cdf).pvalue > 1e-3


def test_the_log_likelihood_is_that_of_each_draw_and_row(data):
    book = Textbook(data.set_axis(range(130, 100, -1)))
    export = clm.to_arviz(book.fit, draws=3, chains=2, rng=0)
    coef, sigma = (export["posterior"][name].to_numpy() for name in ("coef", "sigma"))
    precision = book.w / sigma[..., None] ** 2
    wanted = (np.log(precision / (2 * np.pi)) - precision * (book.y - coef @ book.X.T) ** 2) / 2
    assert_allclose(export["log_likelihood"]["y"], wanted)
    assert_array_equal(export["observed_data"]["y"], book.y)
    assert_array_equal(export["observed_data"]["row"], book.data.index)


@pytest.mark.parametrize("labels", [[7, 8] * 15, pd.MultiIndex.from_product([[7, 8], range(15)])])
def test_repeated_or_nested_row_labels_give_way_to_positions(data, labels):
    export = clm.to_arviz(clm.lm("y ~ x", data.set_axis(labels)), draws=5, rng=0)
    assert_array_equal(export["observed_data"]["row"], range(30))
