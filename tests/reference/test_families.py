"""The PyMC statement of counts and heavy tails, against densities written out with scipy."""

import dataclasses

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import optimize, special, stats

from conjugate_lm.reference.hierarchical import coordinates
from conjugate_lm.reference.hierarchical.density import log_joint
from conjugate_lm.reference.hierarchical.model import build
from conjugate_lm.reference.hierarchical.sampler import observed_again
from conjugate_lm.reference.hierarchical.statement import (
    Family,
    GroupEffects,
    Hierarchy,
    Parameters,
)
from conjugate_lm.reference.problem import CoefPrior, NoisePrior, Problem
from tests.reference.test_hierarchical import (
    assert_the_export_has_the_density,
    evaluator,
    log_jacobian_of,
)

N, NAMES = 14, ["Intercept", "x", "v"]
_rng = np.random.default_rng(0)
X = np.column_stack([np.ones(N), _rng.normal(1, 2, N), _rng.normal(size=N)])
TRIALS, OFFSET, WEIGHTS = _rng.integers(1, 9, N), _rng.normal(size=N), _rng.uniform(0.5, 2, N)
Y, G, BASIS = _rng.binomial(TRIALS, 0.3).astype(float), np.arange(N) % 4, _rng.normal(size=(N, 2))
COEF, U, CURVE = np.array([-0.5, 0.3, 0.8]), _rng.normal(size=4), _rng.normal(size=2)
GROUPS = [GroupEffects("g", ["Intercept"], X[:, :1], G, range(4))]
HYPER = {"sd(Intercept | g)": 0.7, "sd(s(x))": 1.3, "sd(slopes)": 0.4, "overdispersion": 0.6}
HYPER |= {"df": 5.5, "sigma": 1.7}
DISCRETE = "binomial", "poisson", "negative_binomial"


def stated(name, coef=None, df=None, **options):
    coef = coef or CoefPrior.flat(3)
    if name == "student_t":
        base, family = Problem(X, Y, WEIGHTS, coef, NoisePrior(0, 0)), Family(name, df=df)
    else:
        base, family = Problem(X, Y, np.ones(N), coef, 1.0), Family(name, TRIALS, OFFSET)
    return Hierarchy(base, NAMES, family=family, **options)


def point(model, size=1, coef=COEF, **hyper):
    def repeated(value):
        return np.repeat([value], size, axis=0)

    effects, blocks = [repeated(U[:, None])] * len(model.groups), [repeated(CURVE)]
    rows = {row: repeated((HYPER | hyper)[row]) for row in model.ranges}
    return Parameters(repeated(coef), effects, blocks[: len(model.blocks)], rows)


def density(model, **changes):
    return log_joint(model, point(model, **changes))[0]


def responses(name, eta, d=HYPER["overdispersion"]):
    if name == "binomial":
        return stats.binom(TRIALS, special.expit(eta))
    mu = np.exp(eta)
    return stats.poisson(mu) if name == "poisson" else stats.nbinom(d**-2, 1 / (1 + d**2 * mu))


def likelihood(name, eta):
    """With the prior of any overdispersion."""
    prior = stats.halfcauchy.logpdf(HYPER["overdispersion"]) * (name == "negative_binomial")
    return responses(name, OFFSET + eta).logpmf(Y).sum() + prior


def weights(name, eta):
    """Each row's information: the squared slope of its mean, over its variance."""
    rows = responses(name, OFFSET + eta, d=1)
    return rows.mean() ** 2 / rows.var() if name == "negative_binomial" else rows.var()


def jeffreys(name, F):
    W = weights(name, F @ np.linalg.lstsq(F, X @ COEF)[0])
    return np.log(np.linalg.det(F.T @ np.diag(W) @ F)) / 2


@pytest.mark.parametrize("name", DISCRETE)
def test_jeffreys_prior_is_the_default(name):
    assert density(stated(name)) == pytest.approx(
        likelihood(name, X @ COEF) + jeffreys(name, X), abs=1e-9
    )


@pytest.mark.parametrize("name", DISCRETE)
def test_effects_stay_out_of_jeffreys_prior(name):
    curve = stats.norm(0, 1.3).logpdf(CURVE).sum()
    curve += stats.halfcauchy(0, np.sqrt(N / (BASIS**2).sum())).logpdf(1.3)
    wanted = likelihood(name, X @ COEF + BASIS @ CURVE) + jeffreys(name, X) + curve
    assert density(stated(name, blocks={"s(x)": BASIS})) == pytest.approx(wanted, abs=1e-9)

    wanted = likelihood(name, X @ COEF + U[G]) + stats.norm(0, 0.7).logpdf(U).sum()
    wanted += stats.halfcauchy.logpdf(0.7)
    wanted += jeffreys("negative_binomial" if name == "poisson" else name, X)
    assert density(stated(name, groups=GROUPS)) == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("name", DISCRETE)
def test_jeffreys_prior_keeps_to_the_coefficients_with_no_other(name):
    rows, normal = likelihood(name, X @ COEF), stats.norm(1, 2)
    wanted = rows + jeffreys(name, X[:, [0, 2]]) + normal.logpdf(COEF[1])
    belief = CoefPrior.independent(np.ones(3), np.array([np.inf, 2, np.inf]), 1.0)
    assert density(stated(name, priors={"x": normal})) == pytest.approx(wanted, abs=1e-9)
    assert density(stated(name, belief)) == pytest.approx(wanted, abs=1e-9)

    wanted = rows + normal.logpdf(COEF).sum()
    every = dict.fromkeys(NAMES, normal)
    assert density(stated(name, priors=every)) == pytest.approx(wanted, abs=1e-9)

    wanted = rows + jeffreys(name, X[:, :1]) + stats.halfcauchy(0, 0.5**0.5).logpdf(0.4)
    wanted += stats.norm(0, 0.4 / X[:, 1:].std(axis=0)).logpdf(COEF[1:]).sum()
    assert density(stated(name, ridge=True)) == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("name", DISCRETE)
def test_the_g_prior_takes_its_weights_from_an_intercept_alone(name):
    best = optimize.minimize_scalar(lambda b: -responses(name, OFFSET + b, d=1).logpmf(Y).sum()).x
    information = X.T @ np.diag(weights(name, best)) @ X
    slopes = stats.multivariate_normal(cov=7 * np.linalg.inv(information)[1:, 1:])
    wanted = likelihood(name, X @ COEF + U[G]) + slopes.logpdf(COEF[1:])
    wanted += stats.norm(0, 0.7).logpdf(U).sum() + stats.halfcauchy.logpdf(0.7)
    # A minimum is found to the root of the rounding.
    assert density(stated(name, g=7.0, groups=GROUPS)) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "of_df"),
    [
        ({"df": 5.5}, 0),
        ({}, np.log(stats.gamma.pdf(5.5, 2, scale=10) / stats.gamma.sf(2, 2, scale=10))),
        ({"priors": {"df": stats.uniform(1, 9)}}, -np.log(9)),
    ],
)
def test_student_t_errors_keep_the_priors_of_normal_ones(options, of_df):
    wanted = stats.t(5.5, X @ COEF + U[G], 1.7 / np.sqrt(WEIGHTS)).logpdf(Y).sum() + of_df
    wanted += stats.norm(0, 0.7).logpdf(U).sum() + np.log(2 / 1.7)
    wanted += stats.halfcauchy(0, 1.7 * np.median(WEIGHTS**-0.5)).logpdf(0.7)
    model = stated("student_t", groups=GROUPS, **options)
    assert density(model) == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("d", [0.011, 0.009, 1e-5, 1e-9])
def test_a_slight_overdispersion_keeps_its_digits(d):
    mu = np.exp(OFFSET + X @ COEF)
    rising = sum(np.log1p(d**2 * np.arange(y)).sum() for y in Y)
    wanted = rising + (stats.poisson(mu).logpmf(Y) + mu - (Y + d**-2) * np.log1p(d**2 * mu)).sum()
    wanted += jeffreys("negative_binomial", X) + stats.halfcauchy.logpdf(d)
    assert density(stated("negative_binomial"), overdispersion=d) == pytest.approx(wanted, abs=1e-9)


CASES = {
    "binomial": stated("binomial"),
    "poisson, ridge": stated("poisson", groups=GROUPS, ridge=True),
    "negative binomial, g": stated("negative_binomial", groups=GROUPS, g=7.0),
    "negative binomial, stated": stated(
        "negative_binomial", priors={"overdispersion": stats.expon(), "x": stats.norm(1, 2)}
    ),
    "poisson, all stated": stated("poisson", priors=dict.fromkeys(NAMES, stats.norm(1, 2))),
    "g with no slopes": Hierarchy(
        Problem(X[:, :1], Y, np.ones(N), CoefPrior.flat(1), 1.0),
        NAMES[:1],
        g=7.0,
        family=Family("poisson"),
    ),
    "student_t": stated("student_t", groups=GROUPS),
    "student_t, fixed df": stated("student_t", df=3, g=7.0),
}


@pytest.mark.parametrize("case", CASES)
def test_the_model_to_extend_has_the_same_density(case, rng):
    assert_the_export_has_the_density(CASES[case], rng)


def test_without_the_likelihood_mu_is_the_linear_predictor():
    built = build(stated("poisson"), likelihood=False)
    assert evaluator([built["coef"]], built["mu"])(COEF) == pytest.approx(OFFSET + X @ COEF)
    assert not {"y", "sigma", "noise_sd"} & set(built.named_vars)


@pytest.mark.parametrize("case", ["binomial", "negative binomial, g", "student_t"])
def test_the_samplers_jacobian(case, rng):
    model, z = CASES[case], pt.dvector()
    at, log_jacobian = coordinates.parameters(model, z)
    parts = [at.coef, *at.effects, *at.hyper.values()]
    function = evaluator([z], [pt.concatenate([part.ravel() for part in parts]), log_jacobian])
    start = rng.normal(size=len(model.ranges) + sum(model.linear_sizes))
    wanted = log_jacobian_of(lambda z: function(z)[0], start)
    assert function(start)[1] == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("name", [*DISCRETE, "student_t"])
def test_fresh_responses_follow_the_family(name, rng):
    model, size = stated(name, groups=GROUPS), 20_000
    drawn = observed_again(model, point(model, size), np.arange(N), rng)
    eta = X @ COEF + U[G]
    heavy = stats.t(5.5, eta, 1.7 / np.sqrt(WEIGHTS))
    exact = heavy if name == "student_t" else responses(name, OFFSET + eta)
    for cut in exact.ppf([[0.05], [0.5], [0.95]]):
        share = exact.cdf(cut)
        error = np.sqrt(share * (1 - share) / size)
        assert (np.abs((drawn <= cut).mean(axis=0) - share) <= 5 * error).all()


def test_a_row_of_another_family_takes_no_prior():
    with pytest.raises(ValueError, match="Choose from"):
        dataclasses.replace(stated("poisson"), priors={"overdispersion": stats.expon()})
