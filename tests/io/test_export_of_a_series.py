import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.io.arviz_compat import arviz


@pytest.fixture(scope="module")
def fit():
    rng, t = np.random.default_rng(0), np.delete(np.arange(64), [5, 6, 20, 41])
    y = rng.multivariate_normal(t / 10, 0.85 ** np.abs(t - t[:, None]), method="cholesky")
    data = pd.DataFrame({"t": t, "y": y}).sample(frac=1, random_state=0, ignore_index=True)
    return clm.lm("y ~ t", data, errors=clm.errors.ar1("t"))


def test_each_row_is_exported_given_the_others(fit):
    export, t = clm.to_arviz(fit, draws=200, chains=1, rng=0), fit.X[:, 1]
    coef, rho, sigma = (export["posterior"][n].to_numpy()[0] for n in ("coef", "ar1", "sigma"))
    correlation = rho[:, None, None] ** np.abs(t - t[:, None])
    precision = np.linalg.inv(correlation) * ((1 - rho**2) / sigma**2)[:, None, None]
    own = np.einsum("dii->di", precision)
    mean = fit.y - np.einsum("dij,dj->di", precision, fit.y - coef @ fit.X.T) / own
    row = stats.norm(mean, own**-0.5)
    assert_allclose(export["log_likelihood"]["y"][0], row.logpdf(fit.y), atol=1e-9)
    ranks = row.cdf(export["posterior_predictive"]["y"].to_numpy()[0])
    # Neighbours' replicates are correlated, so take rows that stand apart.
    assert stats.kstest(ranks[:, t % 2 == 0].ravel(), "uniform").pvalue > 1e-3


@pytest.mark.filterwarnings("ignore")
def test_arviz_finds_the_same_pit(fit):
    az, export = arviz(), clm.to_arviz(fit, rng=0)
    pit = az.loo_pit(export, y="y") if az.__version__.startswith("0.") else az.loo_pit(export)["y"]
    assert_allclose(pit, clm.loo(fit).pointwise["pit"], atol=0.04)
