"""Each model's conditionals are derived here, with switches that plant mistakes."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import conjugate_lm as clm

RNG = np.random.default_rng(1)
X = np.c_[np.ones(12), RNG.normal(size=(12, 2))]
Y = X @ [1, 2, -1] + 2 * RNG.normal(size=12)
COUNTS = np.array([4, 5, 4, 1, 6, 3, 4, 0, 1, 0, 2, 1, 0, 1])
MIXED = np.r_[RNG.normal(-4, 1, 6), RNG.normal(0, 1, 5), RNG.normal(9, 1, 5)]
GROUPS = RNG.normal([[1], [4], [2], [7]], 2, (4, 5))


def regression(slip):
    b, s2 = pm.Normal("b", 1.0, 2.0, shape=3), pm.InverseGamma("s2", 3.0, 2.0)
    pm.Normal("y", X @ b, s2**0.5, observed=Y)

    def coefficients(s2):
        precision = np.eye(3) / 4 + X.T @ X / (s2**0.5 if slip == "sd for variance" else s2)
        V = np.linalg.inv(precision)
        mean = V @ (X.T @ Y / s2 + (slip != "no prior mean") / 4)
        return stats.multivariate_normal(mean, precision if slip == "precision" else V)

    def variance(b):
        scale = 2 + np.sum((Y - X @ b) ** 2) / 2
        if slip == "positional":
            return stats.invgamma(9, scale)
        shape = 10.5 if slip == "shape" else 9
        return stats.invgamma(shape, scale=scale * {"doubled": 2, "slight": 1.001}.get(slip, 1))

    return {"b": coefficients, "s2": variance}


def change_point(slip):
    n, k = len(COUNTS), pm.DiscreteUniform("k", 1, len(COUNTS) - 1)
    early, late = pm.Gamma("early", 2.0, 1.0), pm.Gamma("late", 2.0, 1.0)
    pm.Poisson("y", pm.math.switch(np.arange(n) < k, early, late), observed=COUNTS)

    def position(early, late):
        ks = np.arange(1, n - (slip == "short"))
        before = COUNTS.cumsum()[ks - (slip != "off by one")]
        weights = special.softmax(before * np.log(early / late) - ks * (early - late))
        return stats.rv_discrete(values=(ks, weights))

    power = 1 if slip == "rate" else -1
    return {
        "k": position,
        "early": lambda k: stats.gamma(2 + COUNTS[:k].sum(), scale=(1.0 + k) ** power),
        "late": lambda k: stats.gamma(2 + COUNTS[k:].sum(), scale=1 / (1 + n - k)),
    }


def mixture(slip):
    w, mu = pm.Dirichlet("w", np.ones(3)), pm.Normal("mu", 0.0, 8.0, shape=3)
    pm.Normal("y", mu[pm.Categorical("z", w, shape=len(MIXED))], 1.0, observed=MIXED)

    def labels(w, mu):
        logs = (slip != "no weights") * np.log(w) - (MIXED[:, None] - mu) ** 2 / 2
        return stats.multinomial(1, special.softmax(logs, axis=1))

    def means(z):
        variance = 1 / (1 / 64 + np.bincount(z, minlength=3))
        sd = variance if slip == "variance" else variance**0.5
        return stats.norm(variance * np.bincount(z, MIXED, 3), sd)

    prior = 2 if slip == "prior count" else 1
    return {
        "z": labels,
        "mu": means,
        "w": lambda z: stats.dirichlet(prior + np.bincount(z, minlength=3)),
    }


def two_components(slip):
    """They lie so far apart that many probabilities round to 1."""
    w, mu = pm.Beta("w", 1.0, 1.0), pm.Normal("mu", [-4.0, 9.0], 1.0)
    pm.Normal("y", mu[pm.Bernoulli("z", w, shape=len(MIXED))], 1.0, observed=MIXED)

    def labels(w, mu):
        gain = ((MIXED - mu[0]) ** 2 - (MIXED - mu[1]) ** 2) / (1 if slip == "no half" else 2)
        return stats.bernoulli(special.expit(special.logit(w) + gain))

    return {"z": labels, "w": lambda z: stats.beta(1 + z.sum(), 1 + (1 - z).sum())}


def hierarchy(slip):
    m, t2 = pm.Flat("m"), pm.InverseGamma("t2", 0.001, 0.001)
    theta, s2 = pm.Normal("theta", m, t2**0.5, shape=4), pm.InverseGamma("s2", 2.0, 1.0)
    pm.Normal("y", theta[:, None], s2**0.5, observed=GROUPS)

    def effects(m, t2, s2):
        variance = 1 / (5 / s2 + 1 / t2)
        return stats.norm(variance * (GROUPS.sum(axis=1) / s2 + m / t2), variance**0.5)

    def between(theta, m):
        return stats.invgamma(2.001, scale=0.001 + np.sum((theta - m) ** 2) / 2)

    power = 1 if slip == "variance" else 0.5
    return {
        "theta": effects,
        "m": lambda theta, t2: stats.norm(theta.mean(), (t2 / 4) ** power),
        "t2": (lambda theta: between(theta, theta.mean())) if slip == "no m" else between,
        "s2": lambda theta: stats.invgamma(12, scale=1 + np.sum((GROUPS.T - theta) ** 2) / 2),
    }


def build(family, slip=None):
    with pm.Model() as model:
        return model, family(slip)


@pytest.mark.parametrize("family", [regression, change_point, mixture, two_components, hierarchy])
def test_right_conditionals_pass(family):
    check = clm.check_conditionals(*build(family))
    check.assert_passed()
    assert check.wrong == set()
    assert check.unchecked == ({"mu"} if family is two_components else set())


MISTAKES = [
    (regression, "precision", "b", "A precision is given as the covariance"),
    (regression, "no prior mean", "b", "Its mean is"),
    (regression, "sd for variance", "b", "Its covariance is"),
    (regression, "positional", "s2", "as loc"),
    (regression, "shape", "s2", "Its shape a is 10.5 where 9 belongs."),
    (regression, "doubled", "s2", "Its scale is 2 times what belongs."),
    (regression, "slight", "s2", "Its scale is 1.001 times what belongs."),
    (change_point, "rate", "early", "A rate is given as a scale"),
    (change_point, "off by one", "k", "too high at k = "),
    (change_point, "short", "k", "the model allows k = 13"),
    (mixture, "variance", "mu", "A variance is given as an sd"),
    (mixture, "no weights", "z", "identity is broken"),
    (mixture, "prior count", "w", "identity is broken"),
    (two_components, "no half", "z", "'z' is wrong"),
    (hierarchy, "variance", "m", "A variance is given as an sd"),
    (hierarchy, "no m", "t2", "should depend on 'm'"),
]


@pytest.mark.parametrize(("family", "slip", "wrong", "words"), MISTAKES)
def test_a_mistake_is_laid_at_its_own_door(family, slip, wrong, words):
    model, conditionals = build(family, slip)
    # The right ones take the time, so they are tried beside only the grossest mistakes.
    if slip not in ("precision", "rate", "variance"):
        conditionals = {wrong: conditionals[wrong]}
    check = clm.check_conditionals(model, conditionals)
    assert (check.status, check.wrong) == ("failed", {wrong}), check
    assert words in check.diagnosis
    assert "could not" not in check.diagnosis


@pytest.mark.parametrize(
    ("variance", "status", "words"),
    [
        (lambda b: 1 / 0, "inconclusive", "raised ZeroDivisionError"),
        (lambda b: 3.0, "inconclusive", "Give a frozen continuous"),
        (lambda b: stats.invgamma([9, 9]), "inconclusive", "shape (2,)"),
        (lambda b: stats.invgamma(9, scale=np.nan), "failed", "invalid parameters"),
        (lambda b: b.fill(np.nan) or stats.invgamma(9), "failed", "Its scale is"),
    ],
)
def test_a_broken_function_gets_a_report_and_spoils_no_other(variance, status, words):
    model, conditionals = build(regression)
    check = clm.check_conditionals(model, conditionals | {"s2": variance})
    assert check.status == status
    assert words in check.diagnosis
    assert "'b' is right." in check.diagnosis


@pytest.mark.parametrize(
    ("conditionals", "message"),
    [({}, "must be a dict"), ({"y": stats.norm()}, "names 'y'"), ({"b": lambda b: 0}, "takes 'b'")],
)
def test_wrong_names_are_refused(conditionals, message):
    with pytest.raises(ValueError, match=message):
        clm.check_conditionals(build(regression)[0], conditionals)


def test_a_joint_claim_may_have_a_discrete_factor():
    model, given = build(change_point)
    n, ks = len(COUNTS), np.arange(1, len(COUNTS))
    before, after = 2 + COUNTS.cumsum()[:-1], 2 + COUNTS.sum() - COUNTS.cumsum()[:-1]
    logs = special.gammaln(before) - before * np.log(1 + ks)
    logs += special.gammaln(after) - after * np.log(1 + n - ks)
    evidence = special.logsumexp(logs) - np.log(n - 1) - special.gammaln(COUNTS + 1).sum()
    right, wrong = (stats.rv_discrete(values=(ks, special.softmax(logs * c))) for c in (1, 1.01))
    check = clm.check_conjugacy(model, given | {"k": right})
    assert check.log_evidence == pytest.approx(evidence, abs=1e-5)
    assert clm.check_conjugacy(model, given | {"k": wrong}).wrong == {"k"}


@pytest.mark.parametrize(
    ("shape", "sd", "wrong", "words"),
    [
        (3, lambda v: v**0.5, {"s2"}, "Its shape a is 3 where 3.5 belongs."),
        (3.5, lambda v: v, {"m"}, "A variance is given as an sd"),
        (3, lambda v: v, {"m", "s2"}, "Its shape a is 3 where 3.5 belongs."),
        (3.5, lambda v: 2 * v**0.5, {"m"}, "'s2' cannot be judged until 'm' is right"),
    ],
)
def test_a_joint_claim_names_its_wrong_factor(shape, sd, wrong, words):
    with pm.Model() as model:
        s2 = pm.InverseGamma("s2", 3.0, 2.0)
        pm.Normal("y", pm.Normal("m", 0.0, s2**0.5), s2**0.5, observed=2.0)
    claim = {"s2": stats.invgamma(shape, scale=3), "m": lambda s2: stats.norm(1, sd(s2 / 2))}
    check = clm.check_conjugacy(model, claim)
    assert check.wrong == wrong
    assert words in check.diagnosis
