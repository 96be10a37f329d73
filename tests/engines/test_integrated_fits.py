"""What can be done with a fit that has hyperparameters, and what is refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.syntax import parse
from conjugate_lm.terms.groups import Grouping
from tests.dense_oracle import Oracle
from tests.engines.hierarchies import MODELS, SD, STATED, both, table
from validation.benchmarks.measure import peak_bytes

GROUPED = "y ~ x + (1 | g)"


@pytest.fixture
def data(rng):
    return table(rng)


def oracle_without(case, model, left_out):
    rest = case.data[~left_out]
    return Oracle(case.rows(rest), rest["y"], names=case.fit.names, **MODELS[model][3])


@pytest.mark.parametrize(
    "model", ["intercepts", "known sigma", "unequal", "ar1", "crossed", "stated"]
)
@pytest.mark.parametrize("wild", [0, 40])
def test_loo_equals_refits(data, model, wild):
    data.loc[7, "y"] += wild
    case = both(model, data)
    pointwise = clm.loo(case.fit).pointwise
    allowed = 1e-5 if len(case.oracle.ranges) == 1 else 5e-3
    for row in (0, 7):
        others = oracle_without(case, model, data.index == row)
        wanted = others.predictive(case.rows(data[row : row + 1]))
        y = data["y"][row]
        assert pointwise["elpd"][row] == pytest.approx(
            case.oracle.log_marginal - others.log_marginal, abs=allowed
        )
        assert pointwise["pit"][row] == pytest.approx(wanted.cdf(y)[0], abs=allowed)


def test_loo_by_group(data):
    case = both("intercepts", data)
    result = clm.loo(case.fit, by="g")
    others = [oracle_without(case, "intercepts", data["g"] == g).log_marginal for g in range(5)]
    assert_allclose(
        result.pointwise["elpd"], case.oracle.log_marginal - np.array(others), atol=1e-6
    )
    assert list(result.pointwise["rows"]) == list(data["g"].value_counts().sort_index())
    assert "on 5 groups" in repr(result)


def test_a_plain_fit_can_leave_out_groups_too(data):
    rest, own = clm.lm("y ~ x", data[data["g"] != 2]), data[data["g"] == 2]
    wanted = rest.posterior.joint_predictive(np.c_[np.ones(len(own)), own["x"]]).logpdf(own["y"])
    assert clm.loo(clm.lm("y ~ x", data), by=data["g"]).pointwise["elpd"][2] == pytest.approx(
        wanted
    )
    with pytest.raises(ValueError, match="by='g' is none of"):
        clm.loo(clm.lm("y ~ x", data), by="g")


def test_a_row_that_cannot_be_left_out_is_named(data):
    fit = clm.lm("y ~ x + lone + (1 | g)", data.assign(lone=data.index == 9))
    with pytest.warns(UserWarning, match="labelled 9 makes"):
        assert clm.loo(fit).pointwise["elpd"].isna().sum() == 1


@pytest.mark.parametrize("model", ["intercepts", "crossed", "ar1 within groups", "stated"])
def test_update_takes_new_groups_and_equals_one_fit(data, model):
    terms, options, *_ = MODELS[model]
    early = clm.lm(f"y ~ x {terms}", data[data["g"] < 3], **options)
    before = early.summary()
    later, whole = early.update(data[data["g"] >= 3]), clm.lm(f"y ~ x {terms}", data, **options)
    assert_allclose(later.summary(), whole.summary(), rtol=1e-4)
    assert_allclose(later.group_effects("g"), whole.group_effects("g"), atol=1e-4)
    assert_allclose(pickle.loads(pickle.dumps(early)).summary(), before)
    assert len(early.group_effects("g")) == 3


def test_rows_of_a_new_group_share_its_effect(data):
    fit = clm.lm(GROUPED, data, STATED | {SD: stats.halfnorm(0, 1)})
    y = fit.simulate(20_000, {"x": [0, 0, 0], "g": [7, 7, 8]}, rng=0, new_groups=True).y
    sigma2, sd2 = (fit.marginal(row).var() + fit.marginal(row).mean() ** 2 for row in ("sigma", SD))
    assert_allclose(
        [np.var(y[:, 0] - y[:, 1]), np.var(y[:, 0] - y[:, 2])],
        [2 * sigma2, 2 * (sigma2 + sd2)],
        rtol=0.05,
    )
    unlabelled = fit.predictive({"x": 0}, new_groups=True)
    assert_allclose(unlabelled.var(), fit.marginal("Intercept").var() + sigma2 + sd2)


def test_simulated_series_have_the_autocorrelation_of_the_model():
    nile = clm.datasets.load("nile")
    prior = {"ar1": stats.uniform(0.599, 0.002), "Intercept": stats.norm(900, 1e-3)}
    fit = clm.lm(
        "volume ~ 1", nile[nile["year"] != 1900], prior, 100, errors=clm.errors.ar1("year")
    )
    steps, variance = np.array([0, 1, 3]), 100**2 / (1 - 0.36)
    wanted = variance * 0.6 ** np.abs(steps[:, None] - steps)
    # The fitted rows are replicated afresh, and forecasts follow on from the last one.
    assert_allclose(np.cov(fit.simulate(20_000, rng=0).y[:, steps].T), wanted, atol=0.04 * variance)
    ahead = fit.simulate(20_000, {"year": 1971 + steps[::-1]}, rng=0).y[:, ::-1]
    carried = 0.6 ** (steps + 1)
    assert_allclose(
        np.cov(ahead.T), wanted - variance * np.outer(carried, carried), atol=0.04 * variance
    )
    assert_allclose(ahead.mean(axis=0), 900 + carried * (nile["volume"].iloc[-1] - 900), atol=4)


def test_draws_from_a_proper_prior(data):
    prior = STATED | {
        "sigma": stats.halfnorm(0, 2),
        SD: stats.halfnorm(0, 3),
        "sd(Intercept | h)": stats.halfnorm(0, 4),
    }
    fit = clm.lm(f"{GROUPED} + (1 | h)", data, prior)
    y = clm.to_arviz(fit, draws=5000, rng=0)["prior_predictive"]["y"].to_numpy().reshape(20_000, -1)
    same_g, same_h = (np.equal.outer(*[data[name].to_numpy()] * 2) for name in "gh")
    wanted = 25 + np.outer(data["x"], data["x"]) + 9 * same_g + 16 * same_h + 4 * np.eye(26)
    assert_allclose(np.cov(y.T), wanted, atol=3)
    assert_allclose(y.mean(axis=0), 0.5 * data["x"], atol=0.25)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["weighted", "ar1", "unequal"])
def test_the_export_gives_the_same_leave_one_out(data, model):
    fit = both(model, data).fit
    draws = clm.to_arviz(fit, draws=5000, rng=0)
    likelihood = np.exp(draws["log_likelihood"]["y"].to_numpy())
    assert (
        np.median(
            np.abs(-np.log((1 / likelihood).mean(axis=(0, 1))) - clm.loo(fit).pointwise["elpd"])
        )
        < 0.01
    )
    row = fit.summary().index[-2]
    assert float(draws["posterior"][row].mean()) == pytest.approx(
        fit.marginal(row).mean(), abs=0.03 * fit.marginal(row).std()
    )


def test_a_hyperparameter_is_a_frozen_distribution(data):
    fit = clm.lm(GROUPED, data)
    sd = fit.marginal("sd(Intercept|g)")
    assert_allclose(sd.cdf(sd.ppf([0.01, 0.6])), [0.01, 0.6])
    x = np.linspace(*sd.ppf([0.1, 0.9]), 2001)
    assert np.trapezoid(sd.pdf(x), x) == pytest.approx(0.8, abs=1e-4)
    assert (sd.cdf(-1), sd.pdf(-1), sd.sf(0), sd.support()) == (0, 0, 1, (0, np.inf))
    draws = fit.posterior.sample(4000, rng=0)
    assert stats.kstest(np.sqrt(draws.sigma2), fit.marginal("sigma").cdf).pvalue > 1e-3
    assert np.median(draws.hyperparameters[SD]) == pytest.approx(sd.median(), rel=0.05)


def test_three_correlations_are_uniform_over_correlation_matrices(data, rng):
    design = Design.learn(parse("y ~ (1 + x + w | g)", data.columns, None, {}, {}), data, None, {})
    part = Grouping(design.formula.groups, design)
    partial = np.column_stack([each.prior.ppf(rng.random(20_000)) for each in part.hyperparameters])
    # Under LKJ(1) in three dimensions each correlation is a Beta(3/2, 3/2) on (-1, 1).
    for correlation in part.subjects(partial)[:, 3:].T:
        assert stats.kstest(correlation, stats.beta(1.5, 1.5, -1, 2).cdf).pvalue > 1e-3


def test_sensitivity_and_compare(data):
    fit, tight = clm.lm(GROUPED, data), {SD: stats.halfnorm(0, 0.1)}
    table = clm.sensitivity(fit, {"default": None, "tight": tight, "g": clm.priors.g()})
    assert_allclose(table.loc["tight"], clm.lm(GROUPED, data, tight).summary())
    assert_allclose(table.loc["default"], fit.summary())
    plain, unequal = clm.lm("y ~ x", data), clm.lm("y ~ x", data, errors=clm.errors.unequal("x"))
    assert clm.compare({"plain": plain, "fit": fit}).loc["fit", "elpd"] == pytest.approx(
        clm.loo(fit).elpd
    )
    with pytest.raises(ValueError, match="improper in different ways"):
        clm.bayes_factor(unequal, plain)


def test_a_dict_beside_a_known_sigma_has_a_closed_form(data):
    fit = clm.lm("y ~ 0 + x", data, {"x": stats.norm(1, 2)}, sigma=3)
    precision = 1 / 4 + data["x"] @ data["x"] / 9
    assert fit.integration_error == 0
    assert fit.marginal("x").mean() == pytest.approx(
        (1 / 4 + data["x"] @ data["y"] / 9) / precision
    )


@pytest.mark.parametrize(
    "labels", [lambda g: g + 0.5, lambda g: g.astype(str), lambda g: pd.Categorical(g, range(9))]
)
def test_any_labels_give_the_same_groups(data, labels):
    fit, other = clm.lm(GROUPED, data), data.assign(g=labels(data["g"]))
    assert_allclose(clm.lm(GROUPED, other).predict(other[:4]), fit.predict()[:4])
    assert list(fit.group_effects().index[:2]) == [(0, "Intercept"), (1, "Intercept")]


def test_a_dot_leaves_out_groupings_and_standard_errors(data):
    assert clm.lm("y ~ . + (1 | g)", data[["y", "x", "g", "w"]], se="w").names == ["Intercept", "x"]


def test_new_rows_bring_their_standard_errors(data):
    fit = clm.lm(GROUPED, data, se="w")
    new = data[:2].assign(w=[0.1, 7])
    assert_allclose(fit.predictive(new).var() - fit.mean_response(new).var(), [0.01, 49])


def test_rows_without_a_group_or_a_time_are_dropped(data):
    gappy = data.astype({"g": float, "t": float})
    gappy.loc[10, "g"] = gappy.loc[11, "t"] = np.nan
    fit, whole = (
        clm.lm(GROUPED, d, errors=clm.errors.ar1("t")) for d in (gappy, data.drop([10, 11]))
    )
    assert (fit.n, fit.n_dropped) == (24, 2)
    assert_allclose(fit.summary(), whole.summary())
    assert list(fit.predict(gappy[9:13])["mean"].isna()) == [False, True, True, False]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-01", periods=60, freq="MS"),
        pd.date_range("2020-01-31", periods=60, freq="QE"),
        pd.date_range("2020-03-01", periods=60, freq="D", tz="Europe/Paris"),
        pd.date_range("2020-03-28", periods=60, freq="h", tz="Europe/Paris"),
        pd.period_range("2020", periods=60, freq="W"),
        pd.Index(pd.date_range("2020-01-01", periods=60, freq="7D").date),
    ],
)
def test_regular_dates_count_as_steps(data, times):
    errors = clm.errors.ar1("t")
    fit, dated = (
        clm.lm("y ~ x", data, errors=errors),
        clm.lm("y ~ x", data.assign(t=times[data["t"]]), errors=errors),
    )
    assert_allclose(dated.summary(), fit.summary())
    assert_allclose(dated.predict({"x": [1], "t": times[[53]]}), fit.predict({"x": 1, "t": 53}))


AR, DAYS = clm.errors.ar1("t"), pd.Timestamp("2020") + pd.to_timedelta(np.arange(26) * 2.0, "D")


@pytest.mark.parametrize(
    ("formula", "columns", "options", "message"),
    [
        ("y ~ x + (1 | G)", {}, {}, "no column 'G'"),
        (GROUPED, {"g": "a"}, {}, "single level"),
        (GROUPED, {"g": range(26)}, {}, "one row for each level.*se="),
        ("y ~ x + 1 | g", {}, {}, "in brackets"),
        ("y ~ x:(1 | g)", {}, {}, "on its own"),
        ("y ~ (1 | g) + (x | g)", {}, {}, r"twice.*\(0 \+ x \| g\)"),
        ("y ~ 0 + (1 | g)", {}, {}, "Keep the intercept"),
        ("y ~ (0 | g)", {}, {}, "needs an effect"),
        ("y ~ (1 + x + w + t + h | g)", {}, {}, "15 hyperparameters.*limit is 10.*to_pymc"),
        ("y ~ x + I(2*x) + (1 | g)", {}, {}, "collinear"),
        ("I(3*g + x) ~ x + (1 | g)", {}, {}, "improper"),
        ("y ~ s(x):g", {}, {}, "no interaction"),
        ("y ~ s(x) + s(x, k=4)", {}, {}, "two values of k"),
        ("y ~ s(x, k=2)", {}, {}, "at least 3"),
        ("y ~ s(g)", {"g": ["a", "b"] * 13}, {}, "numeric column"),
        ("y ~ 0 + x", {}, {"prior": clm.priors.ridge()}, "needs an intercept"),
        ("y ~ x", {"t": [1, 2] * 13}, {"errors": AR}, "repeats the time 1.*by="),
        ("y ~ x", {"t": DAYS.astype(str)}, {"errors": AR}, "to_datetime"),
        ("y ~ x", {}, {"errors": [AR, AR]}, "one of each"),
        ("y ~ x", {}, {"errors": "ar1"}, "clm.errors.ar1"),
        (
            "y ~ k",
            {"k": ["a"] + ["b"] * 25},
            {"errors": clm.errors.unequal("k")},
            "group 'a'.*too few",
        ),
        ("y ~ x", {"k": 1}, {"errors": clm.errors.unequal("k")}, "terms that vary"),
        (GROUPED, {}, {"prior": {"sd(g)": stats.halfnorm()}}, r"'sd\(g\)'.*'sd\(Intercept \| g\)'"),
        (GROUPED, {}, {"prior": {SD: stats.norm()}}, "ranges from -inf"),
        (GROUPED, {}, {"prior": {"sigma2": stats.norm()}}, "ranges from -inf"),
        ("y ~ x", {}, {"errors": AR, "prior": {"ar1": stats.expon()}}, "between -1 and 1"),
        (GROUPED, {}, {"prior": {"x": stats.t(3)}}, "take normals"),
        (GROUPED, {}, {"prior": {"x": (0, 1)}}, "frozen continuous"),
        (GROUPED, {}, {"prior": {"sigma": stats.expon(), "sigma2": stats.expon()}}, "twice"),
        (GROUPED, {}, {"prior": {"sigma": stats.expon()}, "se": "w"}, "σ is known"),
        (GROUPED, {"w": 0}, {"se": "w"}, "must be positive"),
        (GROUPED, {}, {"se": "w", "sigma": 1}, "Give se=, or else"),
    ],
)
def test_a_bad_model_is_explained(data, formula, columns, options, message):
    with pytest.raises(ValueError, match=message):
        clm.lm(formula, data.assign(**columns), **options)


def test_what_cannot_be_asked_says_why(data):
    fit = clm.lm(GROUPED, data)
    for ask, message in [
        (lambda: fit.predict({"x": 0, "g": 77}), "level 77.*new_groups=True"),
        (lambda: fit.predict({"x": 0}), "no column 'g'"),
        (lambda: fit.group_effects("h"), "Choose from 'g'"),
        (lambda: clm.lm("y ~ x", data).group_effects("g"), "no groups"),
        (lambda: clm.lm(GROUPED, data, prior=fit), "update"),
        (lambda: clm.average(GROUPED, data), "no group or smooth"),
        (fit.log_evidence, "proper prior"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()


def test_too_many_crossed_levels_are_refused(rng):
    data = {
        "a": np.arange(10_000) % 5000,
        "b": np.arange(10_000) // 2,
        "y": rng.normal(size=10_000),
    }
    with pytest.raises(ValueError, match="5,000 crossed levels.*4,000"):
        clm.lm("y ~ (1 | a) + (1 | b)", data)


def test_many_groups_need_no_indicators(rng):
    g, x = np.arange(40_000) % 10_000, rng.normal(size=40_000)
    data = pd.DataFrame(
        {"g": g, "x": x, "y": x + rng.normal(size=10_000)[g] + rng.normal(size=40_000)}
    )
    assert peak_bytes(lambda: clm.lm(GROUPED, data).summary()) < 60e6


def test_a_new_group_among_numbered_ones_may_have_any_name(data):
    fit = clm.lm(GROUPED, data)
    named = fit.predict({"x": [1, 1], "g": ["2", "new"]}, new_groups=True)
    assert_allclose(named, fit.predict({"x": [1, 1], "g": [2, 99]}, new_groups=True))
