"""Every part, and what follows from it, against the n × n oracle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import CubicSpline

import conjugate_lm as clm
from tests.dense_oracle import Group, Oracle, Rows
from tests.engines.hierarchies import MODELS, both, table

# The oracle's own error, in sds, by number of hyperparameters.
ORACLE = {1: 2e-8, 2: 2e-5, 3: 3e-4}
# And that of its intervals' ends, which halving its step shows.
ORACLE_ENDS = {1: 1e-5, 2: 1e-3, 3: 1e-2}


def errors_in_sds(fit, oracle, apart_from=()):
    """Return the errors of the summary's mean, sd, lower and upper."""
    wanted = pd.DataFrame((rows := oracle.summary()).values(), list(rows)).drop(list(apart_from))
    ours = fit.summary().loc[wanted.index, wanted.columns]
    assert (np.isinf(ours) == np.isinf(wanted)).all(axis=None)
    unit = wanted["sd"].where(np.isfinite(wanted["sd"]), wanted["upper"] - wanted["lower"])
    return (ours - wanted).abs().fillna(0).div(unit, axis=0)


def assert_honest(fit, oracle, apart_from=()):
    errors, count = errors_in_sds(fit, oracle, apart_from), len(oracle.ranges)
    assert fit.integration_error < 1e-3
    assert errors[["mean", "sd"]].max(axis=None) <= fit.integration_error + ORACLE[count]
    assert errors[["lower", "upper"]].max(axis=None) <= fit.integration_error + ORACLE_ENDS[count]


@pytest.fixture(scope="module", params=[model for model in MODELS if model != "ridge"])
def case(request):
    return both(request.param, table(np.random.default_rng(len(request.param))))


def allowed(case):
    return 3 * (case.fit.integration_error + ORACLE[len(case.oracle.ranges)]) + 1e-7


def test_summary(case):
    assert_honest(case.fit, case.oracle)
    assert case.fit.integration_error < (1e-6 if len(case.oracle.ranges) == 1 else 1e-3)
    variances = case.fit.posterior.covariance()
    assert_allclose(variances.sum(), case.oracle.linear([1, 1]).std() ** 2, rtol=allowed(case))
    assert_allclose(case.fit.contrast("Intercept + x").var(), variances.sum())


def new_rows(case):
    """Old and new groups, at times between, before and after those observed."""
    free = np.setdiff1d(np.arange(-3, 60), case.data["t"])[[0, 8, 9, 15, -5, -1]]
    return case.data[:6].assign(g=[0, 1, 1, 99, 99, 2], x=np.linspace(-1, 3, 6), t=free)


def test_predictions(case):
    new = new_rows(case)
    ours, wanted = case.fit.predictive(new, new_groups=True), case.oracle.predictive(case.rows(new))
    assert_allclose((ours.mean() - wanted.mean()) / wanted.std(), 0, atol=allowed(case))
    assert_allclose(ours.std(), wanted.std(), rtol=allowed(case))
    assert_allclose(ours.logpdf(new["y"]), wanted.logpdf(new["y"]), atol=10 * allowed(case))
    rows = case.fit.predict(new, 0.9, new_groups=True)
    assert_allclose(wanted.cdf(rows["lower"]), 0.05, atol=allowed(case))
    assert_allclose(rows["mean"], ours.mean())
    assert_allclose(case.fit.predict(new[2:3], 0.9, new_groups=True), rows[2:3])
    if case.oracle.rows.times is None:
        line = case.oracle.mean_response(case.rows(new))
        assert_allclose(line.cdf(rows["mean_upper"]), 0.95, atol=allowed(case))


def test_simulated_rows_follow_the_predictive(case):
    new = new_rows(case)
    drawn = case.fit.simulate(4000, new, rng=0, new_groups=True)
    shares = case.oracle.predictive(case.rows(new)).ppf
    for level in (0.1, 0.5, 0.9):
        assert_allclose((drawn.y < shares(level)).mean(axis=0), level, atol=4 * 0.5 / 4000**0.5)
    assert stats.kstest(drawn.coef[:, 1], case.fit.marginal("x").cdf).pvalue > 1e-4


def test_group_effects(case):
    for term, group in enumerate(case.oracle.rows.groups):
        ours, wanted = case.fit.group_effects(group.name), case.oracle.effects(term)
        assert_allclose((ours["mean"] - wanted.mean()) / wanted.std(), 0, atol=allowed(case))
        assert_allclose(ours["sd"], wanted.std(), rtol=allowed(case))


@pytest.mark.parametrize(
    "model", ["intercepts", "crossed", "slopes", "ar1", "ridge", "stated", "belief"]
)
def test_evidence(model, rng):
    case = both(model, table(rng))
    if model in ("stated", "belief"):
        ours = case.fit.log_evidence()
    else:
        # Against the plain model with the same flat columns, whose evidence has a closed form.
        plain = clm.lm(
            "y ~ 1" if model == "ridge" else "y ~ x", case.data, weights=case.fit.weights
        )
        rows = Rows(plain.X, plain.weights)
        ours = clm.bayes_factor(case.fit, plain).log + Oracle(rows, plain.y).log_marginal
    assert ours == pytest.approx(case.oracle.log_marginal, abs=allowed(case))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("groups", [2, 3, 9])
@pytest.mark.parametrize("ratio", [0, 1e-3, 0.5, 1000])
def test_the_error_estimate_is_honest(seed, groups, ratio):
    rng = np.random.default_rng([seed, groups, int(1000 * ratio)])
    case = both(
        "weighted" if seed else "intercepts", table(rng, groups, ratio, [1, 1e7, 1e-9][seed])
    )
    assert_honest(case.fit, case.oracle)
    assert case.fit.integration_error < 1e-6
    assert np.isinf(case.fit.summary()["sd"]["Intercept"]) == (groups == 2)


@pytest.mark.parametrize("model", ["uncorrelated", "crossed", "nested", "ar1 within groups"])
@pytest.mark.parametrize(("groups", "ratio", "unit"), [(3, 1, 1e5), (7, 0, 1), (5, 1000, 1e-6)])
def test_the_error_estimate_is_honest_with_more_hyperparameters(model, groups, ratio, unit, rng):
    case = both(model, table(rng, groups, ratio, unit))
    assert_honest(case.fit, case.oracle)


def test_a_predictor_of_the_groups_far_from_zero(rng):
    data = table(rng, groups=4, ratio=1000)
    fit = clm.lm("y ~ x + between + (1 | g)", data)
    X = np.column_stack([np.ones(26), data[["x", "between"]]])
    assert_honest(fit, Oracle(Rows(X, groups=[Group("g", data["g"])]), data["y"], names=fit.names))
    moved = clm.lm("y ~ x + between + (1 | g)", data.assign(x=data["x"] + 1e6, y=data["y"] + 1e7))
    assert_allclose(moved.summary()[1:], fit.summary()[1:], rtol=1e-6)


def test_slopes_on_a_far_origin(rng):
    """Rare, tiny slopes carry the correlation's sd, and the oracle needs a fine grid for them."""
    data = table(rng, groups=7, rows=35)
    case = both("slopes", data.assign(x=data["x"] + 2000), step=0.2)
    assert_honest(case.fit, case.oracle)


def test_unequal_noise_on_a_far_origin(rng):
    """The row sigma is then spread over many decades, so it is compared on the log scale."""
    data = table(rng, rows=40)
    case = both("unequal groups", data.assign(x=data["x"] + 100))
    assert_honest(case.fit, case.oracle, apart_from=["sigma"])
    ends = case.fit.summary().loc["sigma", ["lower", "upper"]].to_numpy(float)
    wanted = np.log(case.oracle.summary()["sigma"][2:])
    assert_allclose(np.log(ends), wanted, atol=1e-3 * np.ptp(wanted))


def test_a_two_level_factor_in_a_group_term(rng):
    data = table(rng, groups=6, rows=30).assign(f=lambda d: np.where(d["h"] > 0, "b", "a"))
    fit = clm.lm("y ~ f + (1 + f | g)", data, weights="w")
    group = Group("g", data["g"], fit.X, tuple(fit.names))
    assert_honest(fit, Oracle(Rows(fit.X, data["w"], [group]), data["y"], names=fit.names))


def test_a_stated_correlation_leaves_the_columns_as_written(rng):
    data, prior = table(rng), {"cor(Intercept, x | g)": stats.beta(2, 3, -1, 2)}
    fit = clm.lm("y ~ x + (1 + x | g)", data, prior)
    rows = Rows(fit.X, groups=[Group("g", data["g"], fit.X, ("Intercept", "x"))])
    assert_honest(fit, Oracle(rows, data["y"], names=fit.names, priors=prior))


def test_a_stated_sigma_is_the_noise_at_zero(rng):
    data, prior = table(rng), {"sigma": stats.lognorm(0.2)}
    fit = clm.lm("y ~ x + (1 | g)", data, prior, errors=clm.errors.unequal("x"))
    rows = Rows(fit.X, groups=[Group("g", data["g"])], unequal={"x": data["x"]})
    assert_honest(fit, Oracle(rows, data["y"], names=fit.names, priors=prior))


def test_a_posterior_with_two_modes():
    # Precise trials agree, and rough ones lie far apart: the sd is either tiny or large.
    data = pd.DataFrame(
        {"y": [0, 0.001, -0.001, 0, 0.001, 0, 53, -53], "se": [0.001] * 6 + [6.6] * 2}
    )
    fit = clm.lm("y ~ (1 | g)", data.assign(g=range(8)), se="se")
    rows = Rows(np.ones((8, 1)), data["se"] ** -2.0, [Group("g", range(8))])
    oracle = Oracle(rows, data["y"], names=fit.names, sigma=1, step=0.02)
    above = oracle.weights @ (oracle._values(oracle.nodes)["sd(Intercept | g)"] > 1)
    assert 0.02 < above < 0.98
    errors = errors_in_sds(fit, oracle)
    assert errors[["mean", "sd"]].max(axis=None) < 1e-6
    assert fit.marginal("sd(Intercept | g)").sf(1) == pytest.approx(above, abs=1e-3)
    assert errors.max(axis=None) < 3 * fit.integration_error < 2e-3


def test_ridge_with_more_columns_than_rows(rng):
    X = rng.normal(size=(15, 70)) * rng.lognormal(size=70) + 3
    y = X[:, :5] @ rng.normal(size=5) + rng.normal(size=15)
    fit = clm.lm("y ~ .", pd.DataFrame(X).add_prefix("x").assign(y=y), clm.priors.ridge())
    assert_honest(fit, Oracle(Rows(fit.X), y, names=fit.names, ridge=True, step=0.05))


def test_ridge_with_one_slope(rng):
    # Its sd has so long a tail that the oracle's far nodes lose digits. Scalar algebra does not.
    data = table(rng)
    y, z = data["y"] - data["y"].mean(), stats.zscore(data["x"])
    ratio = np.exp(np.arange(-40, 40, 0.02))
    precision = z @ z + ratio**-2
    slope, residual = z @ y / precision, y @ y - (z @ y) ** 2 / precision
    weights = ratio / (1 + ratio**2) / np.sqrt(precision * ratio**2) * residual ** (-25 / 2)
    mean = np.average(slope, weights=weights)
    variance = np.average(residual / 23 / precision + (slope - mean) ** 2, weights=weights)
    ours = clm.lm("y ~ x", data, clm.priors.ridge()).marginal("x")
    assert_allclose(
        [ours.mean(), ours.std()], np.array([mean, variance**0.5]) / data["x"].std(ddof=0), 1e-9
    )


def test_crossed_slopes_with_many_levels(rng):
    # More crossed effects than are factored in batches, and errors that vary by cell.
    data = pd.DataFrame({"g": np.arange(150) % 75, "h": rng.permutation(150) % 70})
    data["x"] = rng.normal(size=150)
    data["y"] = (
        rng.normal(size=75)[data["g"]]
        + data["x"] * rng.normal(size=70)[data["h"]]
        + rng.normal(size=150)
    )
    fit = clm.lm("y ~ x + (1 | g) + (0 + x | h)", data)
    groups = [Group("g", data["g"]), Group("h", data["h"], data[["x"]], ("x",))]
    oracle = Oracle(Rows(fit.X, groups=groups), data["y"], names=fit.names, step=0.5)
    assert_honest(fit, oracle)
    assert_allclose(fit.group_effects("h")["sd"], oracle.effects(1).std(), rtol=1e-3)


def test_long_series_and_noise_groups_are_compressed_without_loss(rng):
    data = pd.DataFrame({"t": np.arange(90), "late": np.arange(90) >= 40, "x": rng.normal(size=90)})
    data["y"] = data["x"] + np.convolve(rng.normal(size=90), [1, 0.6], "same") * (1 + data["late"])
    fit = clm.lm("y ~ x", data[::-1], errors=[clm.errors.ar1("t"), clm.errors.unequal("late")])
    rows = Rows(fit.X[::-1], unequal={"late": 1.0 * data["late"]}, times=data["t"])
    assert_honest(fit, Oracle(rows, data["y"], names=fit.names, step=0.5))


@pytest.mark.parametrize("g", [None, 10])
def test_a_smooth_penalises_the_integrated_squared_second_derivative(rng, g):
    x, w = rng.uniform(10, 50, 40), rng.lognormal(size=40)
    data = pd.DataFrame({"x": x, "y": np.sin(x / 6) + rng.normal(size=40) / 4})
    fit = clm.lm("y ~ s(x, k=7)", data.assign(w=w), g and clm.priors.g(g), weights="w")
    knots = np.quantile(x, np.linspace(0, 1, 7))
    # The penalty by brute force, on the splines that are 1 at one knot.
    cardinal, fine = (
        CubicSpline(knots, np.eye(7), bc_type="natural"),
        np.linspace(x.min(), x.max(), 200_001),
    )
    bends = cardinal((fine[1:] + fine[:-1]) / 2, 2)
    values, vectors = np.linalg.eigh(bends.T @ bends)
    basis = vectors[:, 2:] / np.sqrt(values[2:])
    line = np.linalg.lstsq(fit.X, cardinal(x) @ basis)[0]
    size = np.linalg.norm(cardinal(x) @ basis - fit.X @ line) / np.sqrt(40)

    def rows(at, weights=None):
        X = np.column_stack([np.ones(len(at)), at])
        return Rows(X, weights, blocks={"s(x)": (cardinal(at) @ basis - X @ line) / size})

    oracle = Oracle(rows(x, w), data["y"], names=fit.names, g=g)
    assert_honest(fit, oracle)
    inside = np.array([x.min(), 22, 37, x.max()])
    assert_allclose(
        fit.predictive({"x": inside, "w": np.ones(4)}).std(),
        oracle.predictive(rows(inside)).std(),
        1e-6,
    )
    beyond = fit.predict({"x": x.max() + np.array([-1e-4, 0, 10, 20]), "w": np.ones(4)})["mean"]
    assert_allclose(np.diff(beyond) / [1e-4, 10, 10], (beyond[3] - beyond[2]) / 10, rtol=1e-6)
