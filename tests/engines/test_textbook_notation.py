import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import conjugate_lm as clm
from conjugate_lm.beliefs.noise import UnknownNoise
from conjugate_lm.priors.g_prior import GPrior

PLANT = clm.datasets.load("stackloss")
TERMS = ["air_flow", "water_temp"]
SUBSETS = [s for k in range(3) for s in itertools.combinations(TERMS, k)]


def fit_of(terms, prior, **options):
    return clm.lm(" + ".join(["stack_loss ~ 1", *terms]), PLANT, prior, **options)


def test_nu_and_s2_go_in_and_come_out(rng):
    prior = clm.NormalInverseGamma.from_scaled_inv_chi2([1, 2], V=3, nu=5, s2=4)
    # By definition, nu s2 / σ² is χ² with nu degrees of freedom.
    assert_allclose(prior.sigma2.cdf([1, 4, 9]), stats.chi2(5).sf(20 / np.array([1, 4, 9])))
    assert (prior.nu, prior.s2) == (5, 4)
    X, y = rng.normal(size=(7, 2)), rng.normal(size=7)
    posterior, surprise = prior.update(X, y), y - X @ [1, 2]
    squares = surprise @ np.linalg.solve(np.eye(7) + 3 * X @ X.T, surprise)
    assert_allclose([posterior.nu, posterior.s2], [12, (20 + squares) / 12])


def test_flat_directions_leave_nu_and_s2_as_stated():
    prior = fit_of(TERMS, clm.priors.g(12, noise=(3, 5))).prior
    assert (prior.nu, prior.s2) == (5, 9)
    fit = fit_of(TERMS, None)
    assert (fit.prior.nu, fit.posterior.nu) == (0, 21 - 3)
    assert_allclose(fit.posterior.s2, np.linalg.lstsq(fit.X, fit.y, rcond=None)[1] / 18)
    with pytest.raises(ValueError, match="s2 needs a proper belief"):
        fit.prior.s2  # noqa: B018


def test_bayes_factors_with_a_proper_noise_prior():
    # Contrasts of y are free of the flat intercept, and have a Student-t distribution.
    contrasts = np.linalg.svd(np.ones((21, 1)))[0][:, 1:].T
    z, X = contrasts @ PLANT["stack_loss"], contrasts @ PLANT[TERMS].to_numpy()
    shapes = np.eye(20) + 12 * X @ np.linalg.pinv(X), np.eye(20)
    large, small = (stats.multivariate_t(shape=9 * shape, df=5).logpdf(z) for shape in shapes)
    prior = clm.priors.g(12, noise=(3, 5))
    assert_allclose(clm.bayes_factor(fit_of(TERMS, prior), fit_of([], prior)).log, large - small)
    with pytest.raises(ValueError, match="improper"):
        clm.bayes_factor(fit_of(TERMS, prior), fit_of([], clm.priors.g(12)))


def test_cross_check_states_the_noise_prior_for_itself(monkeypatch):
    prior = clm.priors.g(12, noise=(3, 5))
    assert clm.cross_check(fit_of(TERMS, prior), mcmc=False, rng=0).identity_error < 1e-8
    monkeypatch.setattr(GPrior, "variance", UnknownNoise(2.5, 7.5))
    assert clm.cross_check(fit_of(TERMS, prior), mcmc=False, rng=0).status == "failed"


@pytest.mark.parametrize("prior", [clm.priors.g(12), clm.priors.g(noise=(6, 4.5))])
def test_an_average_under_a_recipe_equals_separate_fits(prior):
    weights = np.linspace(0.5, 2, 21)
    result = clm.average("stack_loss ~ air_flow + water_temp", PLANT, prior, weights=weights)
    fits = [fit_of(terms, prior, weights=weights) for terms in SUBSETS]
    log_bf = [clm.bayes_factor(fit, fits[0]).log for fit in fits]
    shares = special.softmax(log_bf)
    assert_allclose(result.top(4)["log_bf"], sorted(log_bf, reverse=True), atol=1e-12)
    summary = result.summary()
    each = np.array(
        [f.summary().reindex(summary.index, fill_value=0)[["mean", "sd"]] for f in fits]
    )
    assert_allclose(summary["mean"], shares @ each[..., 0])
    assert_allclose(summary["sd"] ** 2 + summary["mean"] ** 2, shares @ (each**2).sum(axis=-1))
    cdfs = [fit.predictive(PLANT[:3], weights=1).cdf(30) for fit in fits]
    assert_allclose(result.predictive(PLANT[:3], weights=1).cdf(30), shares @ cdfs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: clm.NormalInverseGamma.from_scaled_inv_chi2([0], 1, 0, 1), "nu"),
        (lambda: clm.priors.g(noise=3), "pair"),
        (lambda: fit_of(TERMS, clm.priors.g(noise=(3, 5)), sigma=2), "stated twice"),
        (lambda: clm.average("stack_loss ~ .", PLANT, clm.priors.g(3), g=4), "stated twice"),
        (lambda: clm.average("stack_loss ~ .", PLANT, clm.priors.reference()), "every subset"),
    ],
)
def test_bad_statements_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
