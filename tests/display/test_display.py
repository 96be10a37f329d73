import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm

HOSTILE = r"$\nope{$ <b>&_%"
LINE = {"x": [0, 1, 2], "y": [1, 2, 4]}


@pytest.fixture(autouse=True)
def tidy():
    plt.close("all")
    before = dict(mpl.rcParams)
    yield
    plt.close("all")
    assert {key for key in before if before[key] != mpl.rcParams[key]} <= {"backend"}


@pytest.fixture
def line():
    return clm.lm("y ~ x", LINE, clm.NormalInverseGamma([0, 0], 1, 2, 1))


@pytest.fixture
def hostile(rng):
    columns = {HOSTILE: rng.normal(size=30), "g": ["_a", HOSTILE] * 15, "y": rng.normal(size=30)}
    return f"y ~ `{HOSTILE}` + g", pd.DataFrame(columns)


def test_every_plot_renders_with_any_label(hostile):
    fit, frame = clm.lm(*hostile, clm.priors.g()), hostile[1]
    lars = clm.linear_models.LARS().fit(frame[[HOSTILE]], frame["y"])
    one_panel = [
        lambda ax: clm.plot.posterior(fit, ax=ax),
        lambda ax: clm.plot.posterior(fit, HOSTILE, ax=ax),
        lambda ax: clm.plot.predictive(fit, by="g", ax=ax),
        lambda ax: clm.plot.predictive(fit, "g", ax=ax),
        lambda ax: clm.plot.ppc(fit, rng=0, ax=ax),
        lambda ax: clm.plot.ppc(clm.ppc(fit, np.std, draws=50, rng=0), ax=ax),
        lambda ax: clm.plot.ppc(clm.ppc(fit, draws=50, rng=0), ax=ax),
        lambda ax: clm.plot.calibration(fit, ax=ax),
        lambda ax: clm.plot.inclusion(clm.average(*hostile), ax=ax),
        lambda ax: clm.plot.path(lars, ax=ax),
        lambda ax: clm.plot.path(clm.linear_models.lasso_path(fit.X, fit.y), ax=ax),
    ]
    axes = plt.subplots(len(one_panel))[1]
    assert [draw(ax) for draw, ax in zip(one_panel, axes)] == list(axes)
    assert len(plt.get_fignums()) == 1
    assert [text.get_text() for text in axes[2].get_legend().texts][1] == "_a"
    for drawn in (axes, clm.plot.posterior(fit), clm.plot.updating(fit, names=[HOSTILE])):
        drawn.flat[0].figure.canvas.draw()


def test_densities_are_the_prior_and_the_posterior(line):
    prior, posterior = clm.plot.posterior(line, "x").lines
    assert_allclose(prior.get_ydata(), stats.t(4, 0, 0.5**0.5).pdf(prior.get_xdata()))
    wanted = stats.t(7, 19 / 15, (71 / 105 * 4 / 15) ** 0.5)
    assert_allclose(posterior.get_ydata(), wanted.pdf(posterior.get_xdata()))


def test_a_named_coefficient_shows_its_prior_beside_flat_ones():
    fit = clm.lm("y ~ x", LINE, clm.priors.normal({"x": (1, 3)}, noise=(2, 5)))
    prior = clm.plot.posterior(fit, "x").lines[0]
    assert_allclose(prior.get_ydata(), stats.t(5, 1, 3).pdf(prior.get_xdata()))


def test_bands_are_the_intervals(line):
    outer = (
        clm.plot.predictive(line, stage="prior", prob=0.9).collections[0].get_paths()[0].vertices
    )
    assert outer[:, 1].max() == pytest.approx(stats.t(4, 0, 3**0.5).ppf(0.95))


def test_adjusted_points_differ_from_the_line_by_their_residuals(penguin_fit):
    curve, points = clm.plot.predictive(penguin_fit).lines
    gaps = points.get_ydata() - np.interp(points.get_xdata(), *curve.get_data())
    assert_allclose(gaps, penguin_fit.y - penguin_fit.X @ penguin_fit.posterior.mu)


@pytest.mark.parametrize("as_prior", [True, False])
def test_a_sequential_fit_draws_its_own_rows(line, as_prior):
    more = {"x": [100, 101, 103], "y": [200, 203, 205]}
    fit = clm.lm("y ~ x", more, line) if as_prior else line.update(more)
    wanted = [more[name] if as_prior else LINE[name] + more[name] for name in "xy"]
    assert_allclose(clm.plot.predictive(fit).lines[1].get_data(), wanted)
    assert_allclose(clm.plot.updating(fit)[1, -1].lines[1].get_data(), wanted)


def test_groups_are_compared_at_the_same_other_values(penguin_fit):
    female, _, male, _ = clm.plot.predictive(penguin_fit, "species", by="sex").lines
    effect = penguin_fit.contrast("sex[T.male]").mean()
    assert_allclose(male.get_ydata() - female.get_ydata(), effect)


def test_the_band_follows_weights_that_follow_x(rng):
    data = clm.datasets.load("engel")
    fit = clm.lm("foodexp ~ income", data, weights=data["income"] ** -2)
    band = clm.plot.predictive(fit).collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx(fit.predict()["upper"].max())
    unrelated = clm.lm("foodexp ~ income", data, weights=rng.random(len(data)))
    assert "median weight" in clm.plot.predictive(unrelated).get_title()


def test_a_prior_off_the_axis_is_pointed_to():
    prior = clm.priors.normal({"income": (2, 0.1)}, noise=(100, 3))
    fit = clm.lm("foodexp ~ income", clm.datasets.load("engel"), prior)
    assert clm.plot.posterior(fit, "income").texts[0].get_text() == "prior median 2 →"


def test_rows_sorted_by_group_are_pointed_out(penguin_fit):
    with pytest.warns(UserWarning, match="Shuffle"):
        clm.plot.updating(penguin_fit)
    with pytest.raises(ValueError, match="one Axes"):
        clm.plot.posterior(penguin_fit, ax=plt.subplots(2)[1])


def test_explain_shows_the_shift_for_flat_directions():
    steps = str(clm.explain(clm.lm("y ~ x", LINE)))
    assert "InvGamma(alpha_0 + k/2, beta_0)\n   k (flat directions) = 2\n   alpha_0 = -1" in steps


def test_regions_hold_their_probability(line):
    axes = clm.plot.updating(line)
    assert [ax.get_title() for ax in axes[0, [0, -1]]] == ["prior", "after 3 rows"]
    inside = Path(axes[0, -1].patches[0].get_xy()).contains_points(
        line.posterior.sample(20_000, 0).coef
    )
    assert inside.mean() == pytest.approx(0.95, abs=0.006)


def test_explain_works_the_three_point_line(line):
    steps = clm.explain(line)
    for number in ("[0.8  1.26667]", "= 3.5", "= 2.36667", "[-0.2  0.266667]"):
        assert number in str(steps)
    assert r"\beta_0 + (R + D)/2 = 2.36667" in steps._repr_latex_()


def test_explain_abridges_and_escapes(hostile, rng):
    latex = clm.explain(clm.lm(*hostile, sigma=1))._repr_latex_()
    assert r"\$\backslash nope\{\$\ {\lt}b{\gt}\&\_\%" in latex
    assert "<b>" not in clm.lm(*hostile)._repr_html_()
    many = pd.DataFrame(rng.normal(size=(99, 31))).add_prefix("x")
    assert len(str(clm.explain(clm.lm("x0 ~ .", many))).splitlines()) < 70
