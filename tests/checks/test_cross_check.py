from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import conjugate_lm as clm
from conjugate_lm.priors.g_prior import GPrior
from conjugate_lm.reference.problem import Problem
from tests.oracles import dense_prior, regression
from validation.calibration import assess

pytestmark = [pytest.mark.xdist_group("nuts"), pytest.mark.filterwarnings("ignore:::py(mc|tensor)")]


@pytest.fixture
def problem(rng):
    return clm.NormalInverseGamma(*dense_prior(rng, 5), 3, 2), *regression(rng, 30, 5)


@pytest.mark.slow
@pytest.mark.parametrize("sigma", [None, 300])
def test_passes_on_unscaled_data(penguins, sigma):
    fit = clm.lm("body_mass_g ~ flipper_length_mm + species + sex", penguins, sigma=sigma)
    check = clm.cross_check(fit, rng=0)
    check.assert_passed()
    assert check.identity_error < 1e-9
    assert check.table.loc["flipper_length_mm: mean", "mcmc"] == pytest.approx(20.02, abs=0.2)
    assert len(clm.plot.cross_check(check)) == (5 if sigma else 6)


@pytest.mark.slow
def test_fails_on_a_wrong_posterior(problem):
    right = problem[0].update(*problem[1:])
    wrong = clm.NormalInverseGamma(right.mu, 1.3 * right.V, right.alpha, right.beta)
    check = clm.cross_check(*problem, posterior=wrong, rng=0)
    assert (check.status, bool(check)) == ("failed", False)
    with pytest.raises(AssertionError, match="(?s)identity is broken.*MCMC disagrees"):
        check.assert_passed()


def test_the_identity_sees_half_a_degree_of_freedom(problem, rng):
    X, y = regression(rng, 1000, 5)
    right = problem[0].update(X, y)
    wrong = clm.NormalInverseGamma(right.mu, right.V, right.alpha + 0.5, right.beta)
    assert (
        clm.cross_check(problem[0], X, y, posterior=wrong, mcmc=False, rng=0).identity_error > 0.1
    )


@pytest.mark.slow
def test_too_few_draws_are_inconclusive(problem):
    check = clm.cross_check(*problem, draws=30, rng=0)
    assert (check.status, check.passed) == ("inconclusive", False)
    assert "ESS" in check.diagnosis


@pytest.mark.slow
def test_the_samplers_coordinates_do_not_decide_the_answer(problem, monkeypatch):
    def crooked(self):
        centre, basis, size = good(self)
        return centre + basis.sum(axis=1), 2 * basis, 9 * size

    good = Problem.coordinates
    monkeypatch.setattr(Problem, "coordinates", crooked)
    clm.cross_check(*problem, rng=0).assert_passed()


def test_a_mistake_in_deriving_a_recipe_is_caught(penguins, monkeypatch):

    bind = GPrior.bind
    monkeypatch.setattr(
        GPrior, "bind", lambda prior, *rest: replace(bind(GPrior(5), *rest), source=prior)
    )
    fit = clm.lm("body_mass_g ~ species", penguins, clm.priors.g(6))
    assert clm.cross_check(fit, mcmc=False, rng=0).status == "failed"


@pytest.mark.parametrize("sigma", [None, 3])
@pytest.mark.parametrize("named", [None, ["air_flow"], ["Intercept", "air_flow"]])
def test_to_pymc_is_the_same_model(sigma, named):
    prior = named and clm.priors.normal(dict.fromkeys(named, (1, 9)), None if sigma else (2, 4))
    fit = clm.lm(
        "stack_loss ~ air_flow", clm.datasets.load("stackloss"), prior, sigma, "water_temp"
    )
    posterior = fit.posterior
    if sigma:
        claim = {"coef": posterior.coef}
    else:
        claim = {"sigma2": posterior.sigma2, "coef": lambda sigma2: posterior.coef_given(sigma2)}
    check = clm.check_conjugacy(clm.to_pymc(fit), claim)
    check.assert_passed()
    assert_allclose(check.log_evidence, fit.log_evidence() if fit.prior.is_proper else np.nan)


@pytest.mark.slow
def test_pymc_can_sample_the_export(penguin_fit):
    import pymc as pm

    model = clm.to_pymc(penguin_fit)
    trace = pm.sample(
        500, tune=500, chains=2, cores=1, model=model, random_seed=0, progressbar=False
    )
    flipper = trace["posterior"]["coef"].sel(coefficient="flipper_length_mm")
    assert float(flipper.mean()) == pytest.approx(20.02, abs=0.4)


def test_the_calibration_test_can_fail(rng):
    assert assess("right", rng.random(1000)).status == "passed"
    assert assess("intervals too narrow", rng.beta(0.7, 0.7, 1000)).status == "failed"


@pytest.mark.parametrize("V_factor", [1, 1 / 625])
def test_a_wrong_known_sigma_fails(rng, V_factor):
    prior, (X, y) = clm.NormalKnownVariance.reference(3, sigma=2), regression(rng, 20, 3)
    right = prior.update(X, y)
    wrong = clm.NormalKnownVariance(right.mu, right.V * V_factor, sigma=50)
    assert clm.cross_check(prior, X, y, posterior=wrong, mcmc=False, rng=0).status == "failed"
