"""Groups and heavy tails, against dense grids and against the normal engine."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import conjugate_lm as clm
from tests.families.oracles import Groups, assert_within, figures, of_frozen

SD = "sd(Intercept | g)"


def grouped(family, y, b, log_sd, eta):
    """Fit rows of `y` as groups, and work out the same posterior on a grid."""
    rows = pd.DataFrame({"y": y.ravel(), "g": np.repeat(np.arange(len(y)), y.shape[1])})
    if family == "binomial":
        each = stats.bernoulli.logpmf(y[..., None], special.expit(eta))
        jeffreys = (special.log_expit(b) + special.log_expit(-b)) / 2
    else:
        each, jeffreys = stats.poisson.logpmf(y[..., None], np.exp(eta)), special.log_expit(b) / 2
    return clm.glm("y ~ (1 | g)", rows, family), Groups(b, log_sd, eta, each.sum(axis=1), jeffreys)


def assert_agree(fit, grid):
    allowed = [fit.integration_error + 0.01] * 2
    assert_within(fit.summary().loc["Intercept"], figures(grid.b, grid.log_mass), *allowed)
    assert_within(fit.summary().loc[SD], figures(grid.sd, grid.log_mass), *allowed)


@pytest.mark.parametrize("size", [2, 3])
def test_binary_rows_in_tiny_groups_with_a_large_sd(size, rng):
    y = rng.random((120, size)) < special.expit(rng.normal(-1, 4, (120, 1)))
    b, log_sd, eta = np.linspace(-7, 3, 201), np.linspace(0, 2.9, 120), np.linspace(-90, 90, 601)
    assert_agree(*grouped("binomial", y * 1, b, log_sd, eta))


@pytest.fixture(scope="module")
def mostly_zeros():
    rng = np.random.default_rng(5)
    y = rng.poisson(np.exp(rng.normal(-2, 1.6, (40, 1))), (40, 4))
    b, log_sd, eta = np.linspace(-8, 0, 201), np.linspace(-1, 2, 120), np.linspace(-45, 30, 751)
    return y, *grouped("poisson", y, b, log_sd, eta)


def test_mostly_zeros(mostly_zeros):
    y, fit, grid = mostly_zeros
    assert (y == 0).mean() > 0.7
    assert_agree(fit, grid)


def test_each_group(mostly_zeros):
    y, fit, grid = mostly_zeros
    intercept = figures(grid.b, grid.log_mass)[0]
    for level in y.sum(axis=1).argmin(), y.sum(axis=1).argmax():
        wanted = figures(grid.eta, np.log(grid.level(level) + 1e-300))
        assert_within(of_frozen(fit.mean_response({"g": level}, scale="link"))[:, 0], wanted)
        effect = fit.group_effects().loc[(level, "Intercept")]
        assert effect["mean"] == pytest.approx(wanted[0] - intercept, abs=0.02 * effect["sd"])
        zero = grid.level(level) @ np.exp(-np.exp(grid.eta))
        assert fit.predictive({"g": level}).pmf(0)[0] == pytest.approx(zero, abs=0.005)
        drawn = fit.simulate(8000, {"g": level}, rng=0).y
        assert (drawn == 0).mean() == pytest.approx(zero, abs=0.02)


def test_a_new_group(mostly_zeros):
    _, fit, grid = mostly_zeros
    mass = np.einsum("bs,bse->e", special.softmax(grid.log_mass), grid.spread)
    found = fit.mean_response({"g": ["new", "new", "other"]}, new_groups=True, scale="link")
    assert_within(of_frozen(found)[:, 0], figures(grid.eta, np.log(mass + 1e-300)))
    first, same, other = found.rvs((4000, 3), 0).T
    assert (first == same).all() and np.corrcoef(first, other)[0, 1] < 0.2


@pytest.mark.filterwarnings("ignore:Leaving out the group labelled False")
def test_leaving_out_rows_and_groups(mostly_zeros):
    y, fit, grid = mostly_zeros
    each = stats.poisson.pmf(y[..., None], np.exp(grid.eta))
    mass, found = special.softmax(grid.log_mass), clm.loo(fit).pointwise["elpd"].to_numpy()
    wanted = np.empty(y.shape)
    for level, row in np.ndindex(y.shape):
        whole, rest = (
            grid.spread @ own.prod(axis=0) for own in (each[level], np.delete(each[level], row, 0))
        )
        wanted[level, row] = -np.log((mass * rest / (whole + 1e-300)).sum())
    assert found == pytest.approx(wanted.ravel(), abs=0.04)
    halves = clm.loo(fit, by=np.arange(y.size) < 8).pointwise["elpd"]
    first_two = (grid.spread @ each[:2].prod(axis=1).T + 1e-150).prod(axis=-1)
    assert halves[True] == pytest.approx(-np.log((mass / first_two).sum()), abs=0.04)


def test_few_groups_with_few_events_are_not_refused():
    """The sd has a long tail, along which Jeffreys' prior must not drag the points."""
    y = np.zeros((5, 8), dtype=int)
    y[1, :3], y[3, :2], y[4, 0] = 1, 2, 2
    fit = clm.glm("y ~ (1 | g)", {"y": y.ravel(), "g": np.arange(40) // 8}, "poisson")
    assert fit.integration_error < 0.02


def test_groups_with_counts_in_the_millions(rng):
    """The counts fix each group's log mean, so this is a normal sample with a flat prior."""
    y = rng.poisson(np.exp(rng.normal(15, 0.6, (12, 1))), (12, 3))
    fit = clm.glm("y ~ (1 | g)", {"y": y.ravel(), "g": np.repeat(range(12), 3)}, "poisson")
    b, log_sd = np.linspace(13, 17, 801)[:, None], np.linspace(-2, 1.5, 700)
    log_mass = stats.norm.logpdf(np.log(y.mean(axis=1))[:, None, None], b, np.exp(log_sd)).sum(0)
    log_mass += log_sd - np.log1p(np.exp(2 * log_sd))
    assert_within(fit.summary().loc["Intercept"], figures(b, log_mass), 0.01, 0.02)
    assert_within(fit.summary().loc[SD], figures(np.exp(log_sd), log_mass), 0.01, 0.02)


@pytest.mark.parametrize("df", [1.0, 4.0])
def test_two_clusters_of_outliers(df, rng):
    y = rng.normal(size=30) + np.repeat([0, 14, -9], [17, 8, 5])
    fit = clm.lm("y ~ 1", {"y": y}, errors=clm.errors.student_t(df))
    b, sigma = np.linspace(-7, 9, 1601)[:, None], np.exp(np.linspace(-1.5, 3, 500))
    log_mass = stats.t.logpdf(y[:, None, None], df, b, sigma).sum(axis=0)
    assert_within(fit.summary().iloc[0], figures(b, log_mass), 0.01, 0.02)
    assert_within(fit.summary().iloc[1], figures(sigma, log_mass), 0.01, 0.02)
    predictive, mass = fit.predictive({"unused": 0}), special.softmax(log_mass)
    for q in 0.025, 0.4:
        at = predictive.ppf(q)[0]
        assert (mass * stats.t.cdf(at, df, b, sigma)).sum() == pytest.approx(q, rel=0.02)
        assert predictive.pdf(at)[0] == pytest.approx(
            (mass * stats.t.pdf(at, df, b, sigma)).sum(), 0.02
        )
    assert np.isinf(predictive.std()[0]) == (df <= 2)


def test_a_second_mode_far_from_the_first(rng):
    """Least squares lies between them, and a climb from there finds only one."""
    y = np.append(spread := rng.normal(size=20), 30 + spread * 0.9)
    fit = clm.lm("y ~ 1", {"y": y}, sigma=1, errors=clm.errors.student_t(3))
    b = np.linspace(-5, 35, 8001)
    wanted = figures(b, stats.t.logpdf(y[:, None], 3, b).sum(axis=0))
    assert wanted[2] < 1 and wanted[3] > 29
    assert_within(fit.summary().iloc[0], wanted, 0.01, 0.01)


def test_learning_the_degrees_of_freedom(rng):
    y = 5 + rng.standard_t(3, 60)
    fit = clm.lm(
        "y ~ 1", {"y": y}, {"Intercept": stats.norm(5, 1e-3)}, errors=clm.errors.student_t()
    )
    above, sigma = np.exp(np.linspace(-9, 5.5, 700))[:, None], np.exp(np.linspace(-1.2, 1.2, 300))
    log_mass = stats.t.logpdf(y[:, None, None], 2 + above, 5, sigma).sum(axis=0)
    log_mass += stats.gamma.logpdf(2 + above, 2, scale=10) + np.log(above)
    assert list(fit.summary().index) == ["Intercept", "df", "sigma"]
    assert_within(fit.summary().loc["df"], figures(2 + above, log_mass), 0.015, 0.03)
    assert_within(fit.summary().loc["sigma"], figures(sigma, log_mass), 0.015, 0.03)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x", {"prior": clm.priors.g(), "weights": "w"}),
        ("x", {"prior": clm.priors.normal({"x": (0, 1)}, noise=(2, 5))}),
        ("x + z", {"prior": clm.priors.ridge()}),
        ("x + (1 | g)", {"se": "w"}),
        ("s(x, k=5) + (1 | g) + (1 | h)", {"prior": {"x": stats.norm(1, 0.3)}}),
        ("x + (1 + x | g)", {"sigma": 1.0}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@pytest.mark.filterwarnings("ignore:The integration error")
def test_very_many_degrees_of_freedom_give_the_normal_fit(terms, options, rng):
    rows = pd.DataFrame(rng.normal(size=(48, 2)), columns=["x", "z"])
    rows = rows.assign(g=np.arange(48) // 6, h=np.arange(48) % 6, w=rng.uniform(0.5, 2, 48))
    effects = rng.normal(0, 2, (3, 8))
    rows["y"] = rows["x"] * (1 + effects[0][rows["g"]] * ("x |" in terms)) + rng.normal(size=48)
    rows["y"] += effects[1][rows["g"]] + effects[2][rows["h"]] / 2 + 1e6
    normal = clm.lm(f"y ~ {terms}", rows, **options)
    heavy = clm.lm(f"y ~ {terms}", rows, errors=clm.errors.student_t(1e7), **options)
    allowed = [heavy.integration_error + normal.integration_error + 0.003] * 2
    assert list(heavy.summary().index) == list(normal.summary().index)
    for row, wanted in normal.summary().query("sd > 0").iterrows():
        assert_within(heavy.summary().loc[row], wanted.iloc[:4], *allowed)
    assert clm.bayes_factor(heavy, normal).log == pytest.approx(0, abs=0.02)
    assert_within(
        of_frozen(heavy.predictive(rows[:1]))[:, 0], of_frozen(normal.predictive(rows[:1]))[:, 0]
    )
    gaps = np.abs(heavy.posterior.covariance() - normal.posterior.covariance())
    assert (gaps < 0.05 * np.outer(*[normal.summary()["sd"][normal.names]] * 2)).all()


def test_many_rows_need_few_points(rng):
    """At this size the posterior is normal about the maximum likelihood, to within 0.02 sd."""
    import statsmodels.api as sm

    rows = pd.DataFrame(rng.normal(size=(150_000, 3)), columns=[*"abc"])
    rows["y"] = rng.random(len(rows)) < special.expit(rows["a"] - 0.5)
    fit = clm.glm("y ~ a + b + c", rows, "binomial")
    peer = sm.Logit(fit.y, fit.X).fit(disp=False)
    for found, mean, sd in zip(fit.summary().to_numpy(), peer.params, peer.bse):
        assert_within(found, of_frozen(stats.norm(mean, sd)), 0.02, 0.02)
    assert fit.posterior.covariance() == pytest.approx(
        peer.cov_params(), abs=0.02 * peer.bse.max() ** 2
    )


def test_the_compiled_exp_and_log():
    from conjugate_lm.engines.corrected.kernels import kernels_of
    from conjugate_lm.likelihoods.binomial import Binomial

    eta = np.append(np.linspace(-690, 690, 5001), np.linspace(-3, 3, 5001))[None]
    found = kernels_of(Binomial).total(np.array([[0.0, 1.0, 1.0]]), eta, np.ones_like(eta))
    assert found == pytest.approx(special.log_expit(-eta[0]), rel=2e-13, abs=0)
