"""Means and their differences, against worked cases, statsmodels and the dense oracle."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import conjugate_lm as clm
from conjugate_lm.base.errors import InputError
from tests.dense_oracle import Group, Oracle, Rows

ENDS = ["mean", "lower", "upper"]


def test_warpbreaks(warpbreaks):
    cells = clm.means(clm.lm("breaks ~ wool*tension", warpbreaks), "wool")
    wanted = [[32.518519, 28.068189, 36.968848], [25.259259, 21.520235, 28.998284]]
    np.testing.assert_allclose(cells.summary().loc[["A", "B"], ENDS], wanted, atol=1e-6)
    difference = cells.pairs().summary().loc["B - A", ENDS]
    np.testing.assert_allclose(difference, [-7.259259, -13.071809, -1.446709], atol=1e-6)
    assert "Averaged equally over tension (H, L, M)." in repr(cells.pairs())


@pytest.mark.parametrize("average", ["equal", "observed"])
def test_against_statsmodels(unbalanced, average):
    formula = "y ~ a*b + a:np.log(x) + I(x**2)"
    peer = smf.wls(formula, unbalanced, weights=unbalanced.w).fit()
    others = unbalanced
    if average == "equal":
        others = pd.DataFrame({"b": ["u", "v"], "x": unbalanced.x.mean()})
    frames = [others.assign(a=level) for level in "pqr"]
    both = pd.concat([unbalanced[["a", "b", "x"]], *frames], ignore_index=True).assign(y=0.0)
    rows = smf.ols(formula, both).exog[len(unbalanced) :].reshape(3, len(others), -1).mean(axis=1)
    cells = clm.means(clm.lm(formula, unbalanced, weights="w"), "a", average=average)
    p, q, r = rows
    for ours, theirs in (cells, rows), (cells.pairs(), [q - p, r - p, r - q]):
        test = peer.t_test(np.array(theirs))
        np.testing.assert_allclose(ours.summary(0.8)[ENDS], np.c_[test.effect, test.conf_int(0.2)])
    assert list(cells.pairs().summary().index) == ["q - p", "r - p", "r - q"]


def test_pairs_stay_within_by_and_sigma_may_be_known(unbalanced):
    cells = clm.means(clm.lm("y ~ a*b", unbalanced, sigma=2), "a", by="b")
    raw = unbalanced.groupby(["a", "b"]).y
    mean, count = raw.mean(), raw.size()
    pd.testing.assert_series_equal(cells.summary()["mean"], mean, check_names=False)
    row = cells.pairs().summary(rope=(-0.5, 1)).loc["r - q", "v"]
    wanted = stats.norm(
        mean["r", "v"] - mean["q", "v"], 2 * np.sqrt(1 / count["r", "v"] + 1 / count["q", "v"])
    )
    assert (row["mean"], row["sd"]) == pytest.approx((wanted.mean(), wanted.std()))
    assert row["p_rope"] == pytest.approx(wanted.cdf(1) - wanted.cdf(-0.5))
    np.testing.assert_allclose(cells.distribution.std(), 2 / np.sqrt(count))


def test_terms_name_their_columns(unbalanced):
    fit = clm.lm("y ~ C(a, Sum)*b", unbalanced)
    wanted = unbalanced.groupby(["a", "b"]).y.mean()
    for name in "a:b", ["a", "b"], "C(a,Sum):b":
        np.testing.assert_allclose(clm.means(fit, name).summary()["mean"], wanted)
    assert clm.means(fit, "a:b").pairs().summary().index[0] == "(p, v) - (p, u)"


def test_group_terms_give_the_population(grouped):
    fit = clm.lm("y ~ a + x + (1 | g)", grouped)
    oracle = Oracle(Rows(fit.X, groups=[Group("g", grouped.g)]), fit.y)
    wanted = oracle.linear(np.c_[np.ones(3), np.eye(3)[:, 1:], np.full(3, grouped.x.mean())])
    table = clm.means(fit, "a").summary()
    np.testing.assert_allclose(table[["mean", "upper"]].T, [wanted.mean(), wanted.ppf(0.975)], 1e-4)
    with pytest.raises(InputError, match="'g' is not a population-level"):
        clm.means(fit, "g")


def test_smooths_are_averaged_with_the_rest(grouped):
    fit = clm.lm("y ~ b + s(x, k=6)", grouped)
    line = fit.mean_response({"x": [1.5, 5.0], "b": ["v", "v"]})
    cells = clm.means(fit, "x", at={"x": [1.5, 5.0], "b": "v"})
    np.testing.assert_allclose(cells.distribution.interval(0.9), line.interval(0.9))
    observed = clm.means(fit, "b", average="observed").summary()["mean"]
    assert observed["w"] == pytest.approx(fit.mean_response(grouped.assign(b="w")).mean().mean())


def test_a_cell_with_no_rows_is_named(warpbreaks):
    kept = warpbreaks.query("not (wool == 'B' and tension == 'M')")
    prior = clm.priors.normal({"wool:tension": (0, 10)}, noise=(10, 1))
    fit = clm.lm("breaks ~ wool*tension", kept, prior=prior)
    with pytest.raises(InputError, match="at wool = B: no row has wool = B, tension = M"):
        clm.means(fit, "wool")
    cells = clm.means(fit, "wool", at={"tension": "H"})
    line = fit.mean_response({"wool": ["A", "B"], "tension": ["H", "H"]})
    np.testing.assert_allclose(cells.distribution.mean(), line.mean())
    # Earlier rows can fill it.
    rest = warpbreaks.groupby(["wool", "tension"]).head(2)
    later = clm.lm(fit.formula, kept, prior=clm.lm(fit.formula, rest))
    wanted = pd.concat([rest, kept]).groupby(["wool", "tension"]).breaks.mean()["B"].mean()
    assert clm.means(later, "wool").summary()["mean"]["B"] == pytest.approx(wanted)


@pytest.mark.parametrize("rope", [1, (1, 0), (0, np.nan), "ab", (0, 1, 2)])
def test_a_rope_is_two_ordered_numbers(penguin_fit, rope):
    with pytest.raises(InputError, match="rope"):
        clm.means(penguin_fit, "sex").summary(rope=rope)


def test_the_plot_draws_the_summary(penguin_fit):
    pairs = clm.means(penguin_fit, "species").pairs()
    ax, table = clm.plot.estimates(pairs, prob=0.8, rope=(-np.inf, 0)), pairs.summary(0.8)
    drawn = np.array(ax.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(drawn, table[["lower", "upper"]])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(table.index)
    assert "Averaged equally over sex" in ax.get_title()
    plt.close(ax.figure)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + (1 | g)"])
def test_a_contrast_prints_its_interval(grouped, formula):
    fit = clm.lm(formula, grouped)
    contrast = pickle.loads(pickle.dumps(fit.contrast("2*x")))
    wanted = 2 * fit.summary().loc["x", ENDS]
    assert isinstance(contrast, type(stats.t(3)))
    assert contrast.interval(0.95) == pytest.approx(tuple(wanted[1:]))
    name, mean, _, lower, upper, _ = repr(contrast).splitlines()[-1].split()
    assert name == "2*x"
    assert list(map(float, [mean, lower, upper])) == pytest.approx(list(wanted), rel=1e-3)
