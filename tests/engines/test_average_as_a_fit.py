"""An average predicts and simulates as the mixture of its models, each fitted on its own."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import conjugate_lm as clm
from conjugate_lm.model.solution import solution_of
from tests.display.examples import band
from tests.textbook import thirty_rows

WEIGHTS = np.linspace(0.5, 3, 12)


class Separately:
    """Two weak predictors, so that all four models count."""

    def __init__(self, g_values=(5,), g_probabilities=(1,), **options):
        rng = np.random.default_rng(3)
        # Far from 0, so that the intercept depends on the slopes.
        data = thirty_rows()[:12].assign(w=WEIGHTS, z=lambda frame: frame["z"] + 20)
        self.data = data.assign(y=9 + 0.3 * stats.zscore(data["x"]) + rng.normal(size=12))
        self.average = clm.average("y ~ x + z", self.data, weights="w", **options)
        self.fits = [
            clm.lm(f"y ~ {terms}", self.data, clm.priors.g(g), weights="w")
            for terms in ("1", "x", "z", "x + z")
            for g in g_values
        ]
        log_bf = [clm.bayes_factor(fit, self.fits[0]).log for fit in self.fits]
        self.shares = special.softmax(log_bf + np.log(np.tile(g_probabilities, 4)))

    def mix(self, of_fit):
        return np.tensordot(self.shares, [of_fit(fit) for fit in self.fits], 1)


@pytest.fixture(scope="module", params=["g", "hyper-g"])
def models(request):
    if request.param == "g":
        return Separately(g=5)
    # g / (1 + g) = cos² θ, with sin θ uniform under the prior. Its square root is smooth in θ.
    nodes, mass = np.polynomial.legendre.leggauss(16)
    angles = (nodes + 1) * np.pi / 4
    return Separately(np.tan(angles) ** -2, mass * np.cos(angles), prior="hyper-g")


@pytest.mark.parametrize("method", ["predictive", "mean_response"])
def test_distributions(models, method):
    new, x = models.data[:3].assign(x=[-4, 0, 5]), np.c_[[7, 9.5]]
    ours = pickle.loads(pickle.dumps(getattr(models.average, method)(new)))
    each = [getattr(fit, method)(new) for fit in models.fits]
    assert_allclose(ours.pdf(x), np.tensordot(models.shares, [d.pdf(x) for d in each], 1), 1e-7)
    assert_allclose(models.shares @ [d.cdf(ours.ppf(0.1)) for d in each], 0.1, 1e-7)
    assert_allclose(ours.mean(), models.shares @ [d.mean() for d in each], 1e-7)
    second = models.shares @ [d.var() + (d.mean() - ours.mean()) ** 2 for d in each]
    assert_allclose(ours.var(), second, 1e-7)


def test_a_slope_has_a_point_mass_at_zero(models):
    posterior = solution_of(models.average)
    slope = posterior.linear(np.array([[0.0, 1, 0]]))
    above = models.mix(lambda fit: fit.marginal("x").sf(0) if "x" in fit.names else 0)
    assert_allclose(slope.sf(0), above, 1e-7)
    assert_allclose(slope.cdf(0) - slope.cdf(-1e-12), 1 - models.average.inclusion["x"], 1e-7)


def test_simulated_parameters_and_data(models):
    new = models.data[:2].assign(x=[9, np.nan])
    coef, sigma2, y = models.average.simulate(20_000, new, rng=0)
    assert np.isnan(y[:, 1]).all()

    def p_value(draws, distribution):
        return stats.kstest(models.mix(lambda fit: distribution(fit).cdf(draws)), "uniform").pvalue

    assert p_value(y[:3000, 0], lambda fit: fit.predictive(new[:1])) > 1e-4
    assert p_value(sigma2[:3000], lambda fit: fit.posterior.sigma2) > 1e-4
    assert p_value(coef[:3000, 0], lambda fit: fit.marginal("Intercept")) > 1e-4
    assert_allclose((coef[:, 1:] != 0).mean(axis=0), models.average.inclusion, atol=0.015)
    assert_allclose(coef.std(axis=0), models.average.summary()["sd"], rtol=0.06)


def test_ppc(models):
    check = clm.ppc(models.average, lambda y: y[0], draws=4000, rng=0)
    wanted = models.mix(lambda fit: fit.predictive().sf(fit.y)[0])
    assert check.p_value == pytest.approx(wanted, abs=4 * 0.5 / np.sqrt(4000))


def test_to_arviz(models):
    trace, data = clm.to_arviz(models.average, draws=20, chains=2, rng=0), models.data
    posterior = trace["posterior"]
    assert ("g" in posterior.data_vars) == (len(models.fits) > 4)
    mean = posterior["coef"].to_numpy() @ np.c_[np.ones(12), data[["x", "z"]]].T
    sd = posterior["sigma"].to_numpy()[..., None] / np.sqrt(WEIGHTS)
    assert_allclose(trace["log_likelihood"]["y"], stats.norm.logpdf(data["y"], mean, sd))


def test_the_predictive_plot(models):
    import matplotlib.pyplot as plt

    ax = clm.plot.predictive(models.average, "x", prob=0.8)
    x, lower, _ = band(ax.collections[1])
    plt.close(ax.figure)
    new = {"x": x, "z": np.full_like(x, np.mean(models.data["z"]))}
    assert_allclose(models.mix(lambda fit: fit.mean_response(new).cdf(lower)), 0.1, 1e-7)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (clm.loo, "cannot be exact for an average.*to_arviz"),
        (clm.explain, "one conjugate belief"),
        (clm.cross_check, "one conjugate belief"),
        (lambda average: clm.plot.updating(average), "one conjugate belief"),
        (lambda average: clm.ppc(average, stage="prior"), "proper prior"),
    ],
)
def test_what_an_average_cannot_do(use, message):
    with pytest.raises(ValueError, match=message):
        use(clm.average("y ~ x + z", thirty_rows()))
