import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from conjugate_lm.reference import compiled
from conjugate_lm.reference.problem import CoefPrior, NoisePrior, Problem
from conjugate_lm.reference.quiet import quietly
from tests.oracles import dense_prior, regression

pytestmark = pytest.mark.xdist_group("nuts")


@pytest.mark.parametrize(
    ("noise", "log_prior"),
    [
        (NoisePrior(3, 2), stats.invgamma(3, scale=2).logpdf(1.5**2)),
        (NoisePrior(0, 0), -np.log(1.5**2)),
        (1.5, 0),
    ],
)
def test_the_log_joint_is_scipys(rng, noise, log_prior):
    (X, y), (mean, V), weights = regression(rng, 9, 3), dense_prior(rng, 3), rng.uniform(1, 9, 9)
    coef, sigma2 = rng.normal(size=3), 1.5**2
    wanted = stats.norm(X @ coef, np.sqrt(sigma2 / weights)).logpdf(y).sum()
    wanted += stats.multivariate_normal(mean, sigma2 * V).logpdf(coef) + log_prior
    problem = Problem(X, y, weights, CoefPrior.from_covariance(mean, V), noise)
    with quietly():
        assert_allclose(compiled.log_joint(problem, [coef], [sigma2]), [wanted], rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 2, 17])
@pytest.mark.parametrize("known", [False, True])
def test_one_compilation_samples_every_size(rng, p, known):
    df = 20
    X, y = regression(rng, p + df, p)
    noise = 2.0 if known else NoisePrior(0, 0)
    problem = Problem(np.asfortranarray(X), y, np.ones(len(y)), CoefPrior.flat(p), noise)
    with quietly():
        coef, sigma, _ = compiled.sample(problem, draws=1000, chains=4, seed=p)
        assert len(compiled.density_and_gradient().signatures) == 1

    # Given σ, the coefficients are N(least squares, σ² (XᵀX)⁻¹), and RSS / σ² is χ² with df.
    best, (squares,), *_ = np.linalg.lstsq(X, y)
    z = (coef - best) @ np.linalg.cholesky(X.T @ X) / sigma[..., None]
    # Each tolerance is five standard errors of 1,500 independent draws.
    error = 5 / np.sqrt(1500)
    assert_allclose(z.mean(axis=(0, 1)), 0, atol=error)
    assert_allclose(np.cov(z.reshape(-1, p).T), np.eye(p), atol=error * np.sqrt(2))
    if known:
        assert (sigma == 2).all()
    else:
        assert (squares / sigma**2).mean() == pytest.approx(df, abs=error * np.sqrt(2 * df))


@pytest.mark.slow
@pytest.mark.skipif(pm.__version__.startswith("5."), reason="its graph comes in several orders")
def test_a_new_process_loads_what_it_needs_and_compiles_nothing():
    with quietly():
        compiled.density_and_gradient()
    program = """
import sys
import conjugate_lm as clm
from conjugate_lm.reference import compiled

fit = clm.lm("foodexp ~ income", clm.datasets.load("engel"))
clm.cross_check(fit, mcmc=False, rng=0).assert_passed()
assert "nutpie" not in sys.modules
stats = compiled.density_and_gradient().stats
assert (stats.cache_hits.total(), stats.cache_misses.total()) == (1, 0), stats
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.slow
def test_a_very_long_tail_of_sigma_is_sampled_without_divergences(rng):
    X, y = regression(rng, 4, 3)
    problem = Problem(X, y, np.ones(4), CoefPrior.flat(3), NoisePrior(-0.35, 0))
    with quietly():
        _, sigma, diverging = compiled.sample(problem, draws=2500, chains=4, seed=0)
    assert not diverging.any()
    # RSS / σ² is χ² with 0.3 df. An effective size of 400 gives a standard error of 0.015.
    scores = stats.chi2.cdf(np.linalg.lstsq(X, y)[1] / sigma**2, 0.3)
    assert scores.mean() == pytest.approx(0.5, abs=0.06)
