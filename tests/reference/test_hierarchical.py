"""The PyMC statement of models with hyperparameters, against the dense oracle and scipy."""

import dataclasses
import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

from conjugate_lm.reference.hierarchical import coordinates, correlations
from conjugate_lm.reference.hierarchical.centring import Centring
from conjugate_lm.reference.hierarchical.density import log_joint
from conjugate_lm.reference.hierarchical.model import build
from conjugate_lm.reference.hierarchical.priors import log_density, variable
from conjugate_lm.reference.hierarchical.sampler import Sampler, refusal
from conjugate_lm.reference.hierarchical.statement import (
    GroupEffects,
    Hierarchy,
    Parameters,
    Source,
)
from conjugate_lm.reference.problem import CoefPrior, NoisePrior, Problem
from conjugate_lm.reference.quiet import quietly
from tests.dense_oracle import Group, Oracle, Rows

N, NAMES = 16, ["Intercept", "x", "v"]
_rng = np.random.default_rng(0)
X = np.column_stack([np.ones(N), _rng.normal(1, 2, N), _rng.normal(size=N)])
Y, WEIGHTS, BASIS = _rng.normal(3, 2, N), _rng.uniform(0.5, 2, N), _rng.normal(size=(N, 2))
TIMES, ROOT = _rng.permutation(24)[:N], _rng.normal(size=(3, 3))
G, H = np.arange(N) % 5, np.arange(N) % 3
SLOPES = Group("g", G, X[:, :2], ("Intercept", "x"))
x, LATE, DUMMIES = X[:, 1], 1.0 * (np.arange(N) > 9), np.eye(3)[H]
UNEQUAL = {"unequal": {"v": X[:, 2] + 2}}


def residual(column, *others):
    below = np.column_stack([np.ones(N), *others])
    return column - below @ np.linalg.lstsq(below, column)[0]


def written(columns, centred):
    """Return a term from its columns by name, with the centred ones worked out in the test."""
    Z = np.column_stack([np.ones(N), *columns.values()])
    return {"groups": [Group("g", G, Z, ("Intercept", *columns), centred=np.column_stack(centred))]}


# By a term's name, which is its columns' up to any "[": the data that it reads, and its kind.
SOURCES = {
    "Intercept": ("", "intercept"),
    "x": ("x", "column"),
    "v": ("v", "column"),
    "I(x**2)": ("x", "other"),
    "exp(x)": ("x", "other"),
    "b": ("b", "factor"),
    "h": ("h", "factor"),
    "x:b": ("xb", "other"),
}

# The rows' parts, and the prior.
CASES = {
    "correlated slopes": ({"groups": [SLOPES]}, {}),
    "independent slopes, partly flat": (
        {"groups": [dataclasses.replace(SLOPES, correlated=False)]},
        {"conjugate": (np.ones(3), ROOT[:2] * [0, 1, 1])},
    ),
    "crossed, known sigma": ({"groups": [Group("g", G), Group("h", H)]}, {"sigma": 1.5}),
    "block, proper": (
        {"blocks": {"s(x)": BASIS}},
        {"conjugate": (np.ones(3), ROOT), "noise": (2.0, 3.0)},
    ),
    "ridge": ({}, {"ridge": True}),
    "unequal and serial": ({"unequal": {"v": X[:, 2]}, "times": TIMES, "series": H}, {}),
    "stated correlation": (
        {"groups": [SLOPES]},
        {
            "sigma": 2.0,
            "priors": {"cor(Intercept, x | g)": stats.beta(2, 4, -1, 2), "x": stats.norm(1, 2)},
        },
    ),
    "stated variances": (
        {"groups": [Group("g", G)], "times": TIMES},
        {
            "priors": {
                "sd(Intercept | g)": stats.weibull_min(1.5),
                "sigma2": stats.gamma(3, scale=2),
                "ar1": stats.uniform(-0.9, 1.7),
            }
        },
    ),
    "a square, written first": (
        written({"I(x**2)": x**2, "x": x}, [x**0, residual(x**2, x), residual(x)]),
        {},
    ),
    "two functions": (
        written(
            {"I(x**2)": x**2, "exp(x)": np.exp(x / 3)},
            [x**0, residual(x**2), residual(np.exp(x / 3), x**2)],
        ),
        {},
    ),
    "an interaction": (
        written(
            {"x": x, "b[T.1]": LATE, "x:b[T.1]": x * LATE},
            [x**0, residual(x), residual(LATE), residual(x * LATE, x, LATE)],
        ),
        {},
    ),
    "a factor": (
        written({"h[T.1]": DUMMIES[:, 1], "h[T.2]": DUMMIES[:, 2], "x": x}, [DUMMIES, residual(x)]),
        {},
    ),
    "unequal, proper": (
        {"groups": [SLOPES]} | UNEQUAL,
        {"conjugate": (np.ones(3), ROOT), "noise": (2.0, 3.0)},
    ),
    "unequal, known sigma, proper": (
        {"groups": [Group("g", G)]} | UNEQUAL,
        {"conjugate": (np.ones(3), ROOT), "sigma": 1.5},
    ),
    "unequal, stated sigma": (
        {"groups": [Group("g", G)]} | UNEQUAL,
        {"priors": {"sigma": stats.halfnorm(0, 2)}},
    ),
    "unequal, standard errors": ({"groups": [Group("g", G)]} | UNEQUAL, {"se": True}),
    "g-prior beside everything": (
        {"groups": [SLOPES], "blocks": {"s(x)": BASIS}, "times": TIMES} | UNEQUAL,
        {"g": 7.0, "noise": (2.0, 3.0)},
    ),
    "g-prior, fractional gaps": ({"times": TIMES * 0.7, "series": H}, {"g": 7.0}),
    "whole gaps from fractional starts": ({"times": TIMES + H / 7, "series": H}, {}),
}


def sources(columns):
    terms = [column.partition("[")[0] for column in columns]
    return [
        Source(np.flatnonzero(np.equal(terms, term)), frozenset(SOURCES[term][0]), SOURCES[term][1])
        for term in dict.fromkeys(terms)
    ]


def hierarchy(rows, sigma=None, conjugate=None, noise=(0, 0), **options):
    coef = CoefPrior(*conjugate, len(conjugate[1]) == 3) if conjugate else CoefPrior.flat(3)
    base = Problem(X, Y, WEIGHTS, coef, 1.0 if "se" in options else sigma or NoisePrior(*noise))
    terms = [
        GroupEffects(
            g.name, g.columns, g.Z, g.levels, np.unique(g.levels), g.correlated, sources(g.columns)
        )
        for g in rows.groups
    ]
    errors = {"unequal": rows.unequal, "times": rows.times, "series": rows.series}
    return Hierarchy(base, NAMES, terms, rows.blocks, **errors, **options)


def stated(case):
    if case == "three columns":
        term = GroupEffects("g", NAMES, X, G, range(5), sources=sources(NAMES))
        priors = {"cor(x, v | g)": stats.beta(2, 3, -1, 2)}
        return dataclasses.replace(hierarchy(Rows(X)), groups=[term], priors=priors)
    return hierarchy(Rows(X, WEIGHTS, **CASES[case][0]), **CASES[case][1])


def evaluator(inputs, outputs):
    with quietly():
        return pm.pytensorf.compile(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")


def log_jacobian_of(function, point):
    """By central differences."""
    steps = 1e-5 * np.eye(len(point))
    return np.linalg.slogdet([(function(point + e) - function(point - e)) / 2e-5 for e in steps])[1]


def unpack(model, vectors, hyper):
    coef, *rest = np.split(vectors, np.cumsum(model.linear_sizes)[:-1], axis=1)
    effects = [u.reshape(len(u), len(term.levels), -1) for term, u in zip(model.groups, rest)]
    repeated = {row: np.full(len(coef), value) for row, value in hyper.items()}
    return Parameters(coef, effects, rest[len(effects) :], repeated)


@pytest.mark.parametrize("case", CASES)
def test_the_log_joint_integrates_to_the_oracles(case, rng):
    """It is quadratic in the coefficients and effects, so a few values give its integral."""
    model, (parts, prior) = stated(case), CASES[case]
    oracle = Oracle(Rows(X, WEIGHTS, **parts), Y, names=NAMES, step=3, **prior)
    axes = np.array([rng.uniform(max(low, -0.4), 0.3) + 0.1 for low, _ in model.ranges.values()])

    def summary_rows(axes):
        return np.array(list(oracle.reported(dict(zip(model.ranges, axes))).values()))

    hyper = dict(zip(model.ranges, summary_rows(axes)))
    m = sum(model.linear_sizes)
    steps = np.vstack([np.zeros(m), np.eye(m)])
    points = (steps[:, None] + steps).reshape(-1, m)
    f = log_joint(model, unpack(model, points, hyper)).reshape(m + 1, m + 1)
    precision = f[:1, 1:] + f[1:, :1] - f[1:, 1:] - f[0, 0]
    slope = f[0, 1:] - f[0, 0] + precision.diagonal() / 2
    peak = f[0, 0] + slope @ np.linalg.solve(precision, slope) / 2
    integral = peak - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
    wanted = oracle.log_joint(dict(zip(model.ranges, axes))) - log_jacobian_of(summary_rows, axes)
    assert integral == pytest.approx(wanted, abs=1e-8)


def assert_the_export_has_the_density(model, rng, constant=0.0):
    built = build(model)
    labels = [*(term.label for term in model.groups), *model.blocks]
    names = ["coef", *(f"effects({label})" for label in labels), *model.ranges]
    outputs = built.replace_rvs_by_values([built[name] for name in names])
    flat = pt.concatenate([output.ravel() for output in outputs])
    function = evaluator(built.value_vars, [built.logp(), flat])
    start = built.initial_point()
    shapes = [start[value.name].shape for value in built.value_vars]
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])

    def at(point):
        return function(*map(np.reshape, np.split(point, ends[:-1]), shapes))

    point = rng.normal(0, 0.5, ends[-1])
    log_density, values = at(point)
    vector, hyper = np.split(values, [sum(model.linear_sizes)])
    natural = unpack(model, vector[None], dict(zip(model.ranges, hyper, strict=True)))
    wanted = log_joint(model, natural)[0] + log_jacobian_of(lambda z: at(z)[1], point)
    assert log_density == pytest.approx(wanted + constant, abs=1e-6)


@pytest.mark.parametrize("case", [*CASES, "three columns"])
def test_the_model_to_extend_has_the_same_density(case, rng):
    # That stated prior is a Potential, whose mean under LKJ is ¾ E[(1 + r)(1 − r)²] = 9 / 16.
    assert_the_export_has_the_density(stated(case), rng, np.log(9 / 16) * (case == "three columns"))


def test_names_suit_arviz_and_nutpie():
    built = build(hierarchy(Rows(X, groups=[dataclasses.replace(SLOPES, name="a/b")])))
    assert built.named_vars_to_dims["effects(Intercept, x | a÷b)"] == (
        "level(a÷b)",
        "term(Intercept; x | a÷b)",
    )
    assert not any("/" in name for name in built.named_vars)


def test_the_likelihood_can_be_left_out():
    built = build(stated("crossed, known sigma"), likelihood=False)
    given = ["coef", "effects(Intercept | g)", "effects(Intercept | h)"]
    mu = evaluator([built[name] for name in given], built["mu"])
    found = mu(np.ones(3), np.arange(5.0)[:, None], 10 * np.arange(3.0)[:, None])
    assert found == pytest.approx(X.sum(axis=1) + G + 10 * H)
    assert not built.observed_RVs


@pytest.mark.parametrize(
    "case", ["three columns", "unequal and serial", "stated variances", "g-prior beside everything"]
)
def test_the_samplers_jacobian(case, rng):
    model, z = Centring(stated(case)).centred, pt.dvector()
    at, log_jacobian = coordinates.parameters(model, z)
    parts = [at.coef, *at.effects, *at.blocks, *at.hyper.values()]
    function = evaluator([z], [pt.concatenate([part.ravel() for part in parts]), log_jacobian])
    point = rng.normal(size=len(model.ranges) + sum(model.linear_sizes))
    wanted = log_jacobian_of(lambda z: function(z)[0], point)
    assert function(point)[1] == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(("k", "volume"), [(2, 2), (3, np.pi**2 / 2), (4, 32 * np.pi**2 / 27)])
def test_lkj_is_one_over_the_volume_of_the_correlation_matrices(k, volume):
    term = GroupEffects("g", list("abcd")[:k], np.ones((N, k)), G, range(5))
    assert correlations.log_constant(term, {}) == pytest.approx(-np.log(volume))


@pytest.mark.parametrize(
    "prior",
    [
        *(family(0.2, 0.7) for family in (stats.cauchy, stats.laplace, stats.norm, stats.uniform)),
        *(family(0, 0.7) for family in (stats.expon, stats.halfcauchy, stats.halfnorm)),
        *(family(1.3, scale=0.7) for family in (stats.gamma, stats.invgamma, stats.lognorm)),
        stats.t(df=3, loc=0.2, scale=0.7),
        stats.beta(2, b=3),
        stats.halfnorm(0.1, 2),
        stats.truncnorm(-1, np.inf, 0.3, 0.2),
        stats.gumbel_r(1, 2),
    ],
    ids=lambda prior: prior.dist.name,
)
def test_a_scipy_prior_keeps_its_density(prior):
    x = pt.dscalar()
    with pm.Model():
        as_variable = pm.logp(variable("v", prior), x)
    as_term = log_density(prior, x)
    *values, slope = evaluator([x], [as_variable, as_term, pt.grad(as_term, x)])(0.6)
    assert values == pytest.approx([prior.logpdf(0.6)] * 2, abs=1e-7)
    assert slope == pytest.approx((prior.logpdf(0.6001) - prior.logpdf(0.5999)) / 2e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"z": stats.norm()}, "Choose from"),
        ({"sigma": stats.norm()}, "must lie within"),
        ({"x": stats.t(3)}, "must be normal"),
    ],
)
def test_a_prior_that_cannot_apply_is_refused(priors, message):
    with pytest.raises(ValueError, match=message):
        hierarchy(Rows(X), priors=priors)


def test_mcmc_says_what_it_cannot_take():
    model = stated("three columns")
    assert refusal(model) is None
    narrow = dataclasses.replace(model, priors={"cor(x, v | g)": stats.uniform(0, 1)})
    assert "cover all of" in refusal(narrow)
    with pytest.raises(ValueError, match="at most 200 .* there are 203"):
        Sampler(hierarchy(Rows(X, blocks={"wide": np.ones((N, 200))})))


@pytest.mark.slow
@pytest.mark.xdist_group("nuts")
def test_nuts_agrees_with_the_oracle():
    rows, priors = Rows(X, WEIGHTS, [Group("g", G)]), {"x": stats.norm(1, 0.3)}
    chains = Sampler(hierarchy(rows, priors=priors)).sample(draws=2000, chains=2, seed=0)
    oracle, draws = Oracle(rows, Y, names=NAMES, priors=priors), chains.draws
    assert not chains.diverging.any()
    for q in 0.1, 0.5, 0.9:
        hyper = ((values, oracle.quantiles(row, [q])[0]) for row, values in draws.hyper.items())
        linear = (
            (draws.coef, oracle.coef.ppf(q)),
            (draws.effects[0][..., 0], oracle.effects().ppf(q)),
        )
        for values, quantile in itertools.chain(hyper, linear):
            # Five standard errors, if a quarter of the draws count as independent.
            share = (values < quantile).mean(axis=(0, 1))
            assert share == pytest.approx(q, abs=5 * np.sqrt(q * (1 - q) / 1000))
