import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.path import Path
from numpy.testing import assert_allclose
from scipy import stats

import conjugate_lm as clm
from tests.display.examples import LINE, band, labelled, texts
from tests.textbook import Textbook


def test_densities_are_the_prior_and_the_posterior(line):
    prior, posterior = clm.plot.posterior(line, "x").lines
    assert_allclose(prior.get_ydata(), stats.t(4, 0, 0.5**0.5).pdf(prior.get_xdata()))
    wanted = stats.t(7, 19 / 15, (71 / 105 * 4 / 15) ** 0.5)
    assert_allclose(posterior.get_ydata(), wanted.pdf(posterior.get_xdata()))


def test_a_named_coefficient_shows_its_prior_beside_flat_ones():
    fit = clm.lm("y ~ x", LINE, clm.priors.normal({"x": (1, 3)}, noise=(2, 5)))
    prior = clm.plot.posterior(fit, "x").lines[0]
    assert_allclose(prior.get_ydata(), stats.t(5, 1, 3).pdf(prior.get_xdata()))


@pytest.mark.parametrize(("mean", "text"), [(2, "prior median 2 →"), (-2, "← prior median -2")])
def test_a_prior_off_the_axis_is_pointed_to(mean, text):
    prior = clm.priors.normal({"income": (mean, 0.1)}, noise=(100, 3))
    fit = clm.lm("foodexp ~ income", clm.datasets.load("engel"), prior)
    assert clm.plot.posterior(fit, "income").texts[0].get_text() == text


def test_rows_sorted_by_group_are_shuffled(penguin_fit):
    axes = clm.plot.updating(penguin_fit)
    assert len(axes[1, 0].lines[-1].get_xdata()) < 30
    assert "The rows are shuffled." in " ".join(axes[0, 0].figure.get_supxlabel().split())
    with pytest.raises(ValueError, match="one Axes"):
        clm.plot.posterior(penguin_fit, ax=plt.subplots(2)[1])


def test_regions_hold_their_probability(line):
    axes = clm.plot.updating(line)
    assert [ax.get_title() for ax in axes[0, [0, -1]]] == ["prior", "after 3 rows"]
    inside = Path(axes[0, -1].patches[0].get_xy()).contains_points(
        line.posterior.sample(20_000, 0).coef
    )
    assert inside.mean() == pytest.approx(0.95, abs=0.006)


@pytest.mark.parametrize("sigma", [None, 1.7])
def test_each_panel_has_its_own_densities_and_interval(data, sigma):
    book = Textbook(data, sigma=sigma)
    axes = clm.plot.posterior(book.fit, prob=0.8)
    assert [ax.get_xlabel() for ax in axes] == ["Intercept", "x", "sigma"][: 2 if sigma else 3]
    for j, ax in enumerate(axes):
        for label, stage in {"prior": book.given([]), "posterior": book}.items():
            exact = stage.noise_sd if j == 2 else stage.coefficient(j)
            x, density = labelled(ax, label).get_data()
            assert_allclose(density, exact.pdf(x), atol=1e-12)
        assert exact.cdf(x[-1]) - exact.cdf(x[0]) > 0.99
        x, floor, density = band(labelled(ax, "80% interval"))
        assert_allclose(x[[0, -1]], exact.interval(0.8))
        assert_allclose([floor, density], [0 * x, exact.pdf(x)])


def test_a_forest_shows_means_and_two_intervals(data):
    book = Textbook(data, ["x", "z"])
    ax = clm.plot.posterior(book.fit, ["z", "Intercept"], kind="forest", prob=0.8)
    exact = book.linear(np.eye(3)[[2, 0]])
    assert texts(ax.get_yticklabels()) == ["z", "Intercept"]
    assert ax.get_xlabel() == "mean, with 50% and 80% intervals"
    assert_allclose(ax.lines[0].get_data(), [exact.mean(), ax.get_yticks()])
    for bars, prob in zip(ax.collections, [0.8, 0.5], strict=True):
        x, y = np.transpose(bars.get_segments())
        assert_allclose(x, exact.interval(prob))
        assert_allclose(y, [ax.get_yticks()] * 2)


@pytest.mark.parametrize("sigma", [None, 1.7])
def test_each_step_of_updating_shows_the_belief_after_its_rows(data, sigma):
    book, steps, shown = Textbook(data, ["x", "z"], sigma=sigma), [0, 4, 30], [2, 1]
    axes = clm.plot.updating(book.fit, names=["z", "x"], steps=steps, prob=0.8)
    assert (axes[0, 0].get_xlabel(), axes[0, 0].get_ylabel()) == ("z", "x")
    for n, above, below in zip(steps, *axes, strict=True):
        exact = book.given(slice(n))
        precision = np.linalg.inv(exact.s**2 * exact.V[np.ix_(shown, shown)])
        assert_allclose(above.lines[0].get_xydata(), [exact.mu[shown]])
        for region, prob in zip(above.patches, [0.8, 0.5], strict=True):
            offsets = region.get_xy() - exact.mu[shown]
            squared = (offsets @ precision * offsets).sum(axis=1)
            # The mass outside an ellipse has a closed form in two dimensions.
            outside = (
                np.exp(-squared / 2) if sigma else (1 + squared / (2 * exact.alpha)) ** -exact.alpha
            )
            assert_allclose(outside, 1 - prob)
        x, *edges = band(below.collections[1])
        rows = np.c_[np.ones_like(x), x, np.full_like(x, data["z"].mean())]
        assert_allclose(edges, exact.linear(rows).interval(0.8))
        assert_allclose(below.lines[1].get_xdata(), data["x"][:n])
        adjusted = book.y + (rows[0, 2] - data["z"]) * book.mu[2]
        assert_allclose(below.lines[1].get_ydata(), adjusted[:n])


def test_updating_one_coefficient_draws_its_density(data):
    book = Textbook(data)
    x, density = clm.plot.updating(book.fit, names=["x"], steps=[9])[0, 0].lines[0].get_data()
    assert_allclose(density, book.given(slice(9)).coefficient(1).pdf(x))


def test_each_named_coefficient_shows_its_own_prior_when_sigma_is_known(data):
    fit = clm.lm("y ~ x + z", data, clm.priors.normal({"x": (1, 3), "z": (-2, 0.5)}), sigma=1.7)
    flat, *axes = clm.plot.posterior(fit)
    assert "prior" not in [line.get_label() for line in flat.lines]
    for ax, wanted in zip(axes, [stats.norm(1, 3), stats.norm(-2, 0.5)], strict=True):
        x, density = labelled(ax, "prior").get_data()
        assert_allclose(density, wanted.pdf(x))


def test_updating_starts_three_rows_after_the_belief_becomes_proper(data):
    titles = [ax.get_title() for ax in clm.plot.updating(clm.lm("y ~ x", data))[0]]
    assert titles == [f"after {n} rows" for n in (6, 10, 18, 30)]


def test_the_intercept_is_written_out_and_does_not_flatten_the_forest(data):
    fit = clm.lm("y ~ x + z", data.assign(y=data["y"] + 1e6))
    ax = clm.plot.posterior(fit, kind="forest")
    assert texts(ax.get_yticklabels()) == ["x", "z"]
    assert max(np.abs(ax.get_xlim())) < 100
    written = ax.get_title("left").splitlines()[1].split()
    assert written[0] == "Intercept:"
    assert float(written[1]) == pytest.approx(np.linalg.lstsq(fit.X, fit.y)[0][0], abs=0.1)
