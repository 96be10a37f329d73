import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate_lm as clm

Y = np.array([1.2, 0.4, 2.5, 1.9])


def beta_binomial(error):
    pm.Binomial("k", n=10, p=pm.Beta("theta", 2.0, 3.0), observed=7)
    return {"theta": stats.beta(9 + error, 6)}, stats.betabinom(10, 2, 3).logpmf(7)


def jeffreys_with_no_successes(error):
    pm.Binomial("k", n=10, p=pm.Beta("theta", 0.5, 0.5), observed=10)
    return {"theta": stats.beta(10.5, 0.5 + error)}, stats.betabinom(10, 0.5, 0.5).logpmf(10)


def gamma_poisson(error):
    pm.Poisson("k", pm.Gamma("rate", 2.0, 3.0, shape=2), observed=[4, 0])
    return {"rate": stats.gamma([6, 2], scale=1 / (4 + error))}, stats.nbinom(2, 0.75).logpmf(
        [4, 0]
    ).sum()


def dirichlet_multinomial(error):
    pm.Multinomial("k", 9, pm.Dirichlet("p", [1.0, 2.0, 3.0]), observed=[2, 3, 4])
    evidence = stats.dirichlet_multinomial([1, 2, 3], 9).logpmf([2, 3, 4])
    return {"p": stats.dirichlet([3, 5, 7 + error])}, evidence


def normal_normal(error):
    pm.Normal("y", pm.Normal("m", 1.0, 3.0), 2.0, observed=Y)
    evidence = stats.multivariate_normal(np.ones(4), 4 * np.eye(4) + 9).logpdf(Y)
    return {"m": stats.norm((1 / 9 + Y.sum() / 4) * 0.9 + error, 0.9**0.5)}, evidence


def normal_inverse_gamma(error):
    s2 = pm.InverseGamma("s2", 3.0, 2.0)
    pm.Normal("y", pm.Normal("m", 0.0, s2**0.5), s2**0.5, observed=Y)
    claim = {
        "m": lambda s2: stats.norm(Y.sum() / 5, (s2 / (5 + error)) ** 0.5),
        "s2": stats.invgamma(5, scale=2 + (Y @ Y - Y.sum() ** 2 / 5) / 2),
    }
    return claim, stats.multivariate_t(np.zeros(4), (np.eye(4) + 1) * 2 / 3, df=6).logpdf(Y)


def von_mises(error):
    pm.VonMises("y", pm.VonMises("m", 0.0, 1.0), 2.0, observed=Y)
    z = 1 + 2 * np.exp(1j * Y).sum()
    evidence = np.log(special.i0(abs(z)) / special.i0(1) / (2 * np.pi * special.i0(2)) ** 4)
    return {"m": stats.vonmises(abs(z) + error, loc=np.angle(z))}, evidence


def vague_prior_and_much_data(error):
    pm.Poisson("k", pm.Gamma("rate", 0.001, 0.001), observed=5000)
    return {"rate": stats.gamma(5000.001, scale=1 / (1.001 + error))}, stats.nbinom(
        0.001, 1 / 1001
    ).logpmf(5000)


def vague_variance(error):
    pm.Normal("y", 0.0, pm.InverseGamma("s2", 0.001, 0.001) ** 0.5, observed=2.0)
    return {"s2": stats.invgamma(0.501 + error, scale=2.001)}, stats.t(0.002).logpdf(2)


def pareto_uniform(error):
    pm.Uniform("y", 0, pm.Pareto("top", 2.0, 1.0), observed=Y)
    return {"top": stats.pareto(6 + error, scale=2.5)}, np.log(2 / 6 / 2.5**6)


@pytest.mark.parametrize(
    "family",
    [
        beta_binomial,
        jeffreys_with_no_successes,
        gamma_poisson,
        dirichlet_multinomial,
        normal_normal,
        normal_inverse_gamma,
        pareto_uniform,
        von_mises,
        vague_variance,
        vague_prior_and_much_data,
    ],
)
@pytest.mark.parametrize("error", [0, 1e-3])
def test_families_right_and_wrong(family, error):
    with pm.Model() as model:
        claim, evidence = family(error)
    check = clm.check_conjugacy(model, claim)
    assert check.status == ("failed" if error else "passed"), check
    assert check.log_evidence == pytest.approx(np.nan if error else evidence, abs=1e-5, nan_ok=True)


def test_a_wrong_support_fails_even_with_the_right_shape():
    with pm.Model() as free:
        pm.Normal("m", 0.0, 1.0)
    with pm.Model() as positive:
        pm.HalfNormal("m", 1.0)
    narrow = clm.check_conjugacy(free, {"m": stats.halfnorm()})
    wide = clm.check_conjugacy(positive, {"m": stats.norm()})
    assert "the model allows" in narrow.diagnosis
    assert "the claim allows" in wide.diagnosis
    assert narrow.status == wide.status == "failed"


def test_a_transform_constrains_its_variable():
    transforms = pm.distributions.transforms
    with pm.Model() as ordered:
        pm.Normal("m", 0.0, 1.0, shape=2, transform=transforms.ordered, initval=[-1, 1])
    with pm.Model() as positive:
        pm.Normal("m", 0.0, 1.0, transform=transforms.log, initval=1)
    for model in (ordered, positive):
        assert "the claim allows" in clm.check_conjugacy(model, {"m": stats.norm()}).diagnosis
    assert clm.check_conjugacy(positive, {"m": stats.halfnorm()}).passed
    with pytest.raises(ValueError, match=r"shape \(2, 1\)"):
        clm.check_conjugacy(ordered, {"m": stats.norm([[0], [1]])})


def test_an_error_only_in_the_tails_is_found():
    with pm.Model() as model:
        m = pm.Normal("m", 0.0, 1.0)
        pm.Potential("wall", pm.math.switch(m > special.ndtri(1 - 1e-6), -0.5, 0.0))
    assert clm.check_conjugacy(model, {"m": stats.norm()}).status == "failed"


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"s2": stats.invgamma(5)}, "leaves out 'm'"),
        ({"s2": stats.invgamma(5), "m": stats.norm(), "y": stats.norm()}, "names 'y'"),
        ({"s2": stats.invgamma(5), "m": lambda v: stats.norm()}, "takes 'v'"),
        ({"s2": lambda m: stats.invgamma(5), "m": lambda s2: stats.norm()}, "each other"),
        ({"s2": stats.invgamma(5), "m": stats.norm([0, 0])}, "shape"),
        ({"s2": stats.invgamma(-5), "m": stats.norm()}, "'s2' has invalid"),
        (
            {
                "s2": stats.invgamma(5),
                "m": lambda s2: stats.multivariate_normal([0, 0], [s2, 1e-14]),
            },
            "from_cholesky",
        ),
        ({"s2": stats.invgamma, "m": stats.norm()}, "frozen"),
    ],
)
def test_a_malformed_claim_is_explained(claim, message):
    with pm.Model() as model:
        normal_inverse_gamma(0)
    with pytest.raises(ValueError, match=message):
        clm.check_conjugacy(model, claim)


@pytest.mark.slow
def test_a_missed_mode_is_found():
    with pm.Model() as model:
        m = pm.NormalMixture("m", w=np.array([0.5, 0.5]), mu=np.array([0.0, 50]), sigma=1.0)
        pm.Normal("y", m, 10.0, observed=40.0)
    assert clm.check_conjugacy(model, {"m": stats.norm(0.4 / 1.01, 1.01**-0.5)}).status == "failed"
