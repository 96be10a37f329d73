import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from conjugate_lm.beliefs.state import Draws
from conjugate_lm.distributions.freezing import freeze
from conjugate_lm.distributions.mixture import StudentMixture
from conjugate_lm.distributions.noise_sd import NoiseSd
from conjugate_lm.distributions.views import single, with_gaps
from validation.benchmarks.measure import peak_bytes


def uniform_rows(rows, count, rng):
    return rng.random((count, rows))


def parts(rng, rows=4, k=6, spread=1.0):
    loc, scale = (
        3 * spread * rng.normal(size=(rows, k)),
        np.exp(spread * rng.normal(size=(rows, k))),
    )
    return rng.dirichlet(np.ones(k)), loc, scale


@pytest.mark.parametrize("df", [0.7, 2.5, 30, np.inf])
@pytest.mark.parametrize("cells", [7, 250_000])
def test_it_is_the_weighted_sum_of_its_components(rng, df, cells, monkeypatch):
    monkeypatch.setattr("conjugate_lm.distributions.mixture._BLOCK_CELLS", cells)
    weights, loc, scale = parts(rng)
    mixture, each = StudentMixture.of_arrays(weights, df, loc, scale), stats.t(df, loc, scale)
    x = 5 * rng.normal(size=(3, 2, 1))
    for name in "pdf", "cdf", "sf":
        assert_allclose(getattr(mixture, name)(x), getattr(each, name)(x[..., None]) @ weights)
    mean = loc @ weights
    assert_allclose(mixture.mean(), mean)
    variance = (each.var() + loc**2) @ weights - mean**2 if df > 2 else np.inf
    assert_allclose(mixture.std() ** 2, variance)


@pytest.mark.parametrize("df", [3, 40, np.inf])
@pytest.mark.parametrize("spread", [0.1, 1, 4])
def test_quantiles_agree_with_a_root_finder(rng, df, spread):
    weights, loc, scale = parts(rng, spread=spread)
    mixture, q = StudentMixture.of_arrays(weights, df, loc, scale), [1e-9, 0.025, 0.5, 0.8]
    for side, found in (1, mixture.ppf(np.c_[q])), (-1, mixture.isf(np.c_[q])):
        for (i, row), x in np.ndenumerate(found):
            each = stats.t(df, side * loc[row], scale[row])
            wanted = optimize.brentq(
                lambda x, each, q: each.cdf(x) @ weights - q,
                *np.sort(each.ppf(q[i]))[[0, -1]],
                args=(each, q[i]),
                xtol=1e-14,
            )
            assert abs(x - side * wanted) < 1e-9 * mixture.std()[row]
    assert_allclose(mixture.interval(0.95), [mixture.ppf(0.025), mixture.isf(0.025)])
    assert_array_equal(mixture.ppf(np.c_[[0, 1, 2]])[:, 0], [-np.inf, np.inf, np.nan])


def test_point_masses():
    mixture = StudentMixture.of_arrays([0.3, 0.5, 0.2], np.inf, [0, 1, 2], [0, 1, 0])
    slab = stats.norm(1, 1)
    assert_allclose(mixture.cdf([0, 2]), [0.3, 0.5] + 0.5 * slab.cdf([0, 2]))
    assert_allclose(mixture.sf(0), 0.2 + 0.5 * slab.sf(0))
    assert_allclose(mixture.pdf([0, 1]), 0.5 * slab.pdf([0, 1]))
    assert_array_equal(mixture.ppf([0.08, 0.3, 0.37, 0.73, 0.92]), [0, 0, 0, 2, 2])
    assert_allclose(mixture.ppf([0.05, 0.5, 0.95]), slab.ppf([0.1, 0.4, 0.9]), atol=1e-9)
    assert_allclose(mixture.std() ** 2, 0.5 * 2 + 0.2 * 4 - 0.9**2)
    points = StudentMixture.of_arrays([0.5, 0.5], 1, [[3, 3], [1, 2]], 0)
    assert_array_equal([*points.interval(0.9), points.std()], [[3, 1], [3, 2], [0, 0.5]])


def test_a_diverging_moment_is_infinite():
    flags = {"variance_diverges": np.array([0, 1, 1], bool)}
    frozen = freeze(StudentMixture.of_arrays([1], np.inf, np.c_[[1, 2, 3]], 2, **flags))
    assert_array_equal([frozen.mean(), frozen.var()], [[1, 2, 3], [4, np.inf, np.inf]])


def test_many_rows_take_bounded_memory():
    def components(at):
        return np.broadcast_to(at[:, None] * 1.0, (len(at), 2000)), np.ones((len(at), 2000))

    mixture = StudentMixture(np.ones(2000), np.inf, components, 5000)
    assert peak_bytes(lambda: mixture.cdf(0)) < 2000 * 5000 * 8 / 5
    assert_allclose(mixture.mean(), np.arange(5000))


def test_frozen_with_gaps(rng):
    weights, loc, scale = parts(rng, 2)
    mixture = StudentMixture.of_arrays(weights, 5, loc, scale, joint=partial(uniform_rows, 2))
    frozen = pickle.loads(pickle.dumps(freeze(with_gaps(mixture, np.array([True, False, True])))))
    assert isinstance(frozen, stats.distributions.rv_frozen)
    x = np.array([[1, 2, 3], [0, 0, 0]])
    assert_allclose(frozen.cdf(x)[:, ::2], stats.t(5, loc, scale).cdf(x[:, ::2, None]) @ weights)
    assert_allclose(frozen.cdf(frozen.median()), [0.5, np.nan, 0.5])
    assert_array_equal(np.isnan(frozen.rvs((2, 3))), [[False, True, False]] * 2)
    assert_array_equal(frozen.rvs(random_state=1)[::2], mixture.rvs(random_state=1))
    none = StudentMixture.of_arrays(weights, 5, loc[:0], scale[:0])
    nothing = freeze(with_gaps(none, np.zeros(2, bool)))
    assert_array_equal([nothing.mean(), *nothing.interval(0.9)], np.full((3, 2), np.nan))


def test_frozen_as_a_scalar():
    frozen = freeze(
        single(
            StudentMixture.of_arrays(
                [0.5, 0.5], np.inf, 1e4, [2, 2], joint=partial(uniform_rows, 1)
            ),
            shift=7,
        )
    )
    wanted = stats.norm(10_007, 2)
    assert np.ndim(frozen.ppf(0.3)) == np.ndim(frozen.rvs()) == 0
    assert_allclose(frozen.interval(0.9), wanted.interval(0.9), rtol=1e-13)
    assert_allclose(frozen.logsf([10_006, 10_009]), wanted.logsf([10_006, 10_009]))
    assert_allclose([*frozen.stats(), frozen.entropy()], [*wanted.stats(), wanted.entropy()])
    assert_allclose(frozen.expect(lambda x: (x - 10_000) ** 2), 53)


def test_one_component_freezes_as_a_plain_t():
    frozen = freeze(StudentMixture.of_arrays([1], 4, np.c_[[1, 2]], 3))
    assert frozen.dist.name == "t"
    assert_allclose(frozen.ppf(0.2), stats.t(4, [1, 2], 3).ppf(0.2))


def test_the_noise_sd_is_the_root_of_an_inverse_gamma(rng):
    sigma, variance = freeze(NoiseSd(4, 11)), stats.invgamma(4, scale=11)
    x = np.array([0.8, 1, 3])
    below = variance.cdf(x**2)
    assert_allclose(sigma.pdf(x), 2 * x * variance.pdf(x**2))
    assert_allclose([sigma.cdf(x), 1 - sigma.sf(x)], [below, below])
    assert_allclose([sigma.ppf(below), sigma.isf(1 - below)], [x, x])
    assert_allclose(sigma.mean(), sigma.expect())
    assert_allclose(sigma.var() + sigma.mean() ** 2, variance.mean())
    assert_array_equal([sigma.pdf(-1), sigma.cdf(-1), *sigma.support()], [0, 0, 0, np.inf])
    assert stats.kstest(sigma.rvs(2000, rng), sigma.cdf).pvalue > 1e-4


def test_draws_stay_a_pair():
    draws = pickle.loads(pickle.dumps(Draws(1, 2, {"g": 3})))
    assert (draws, draws.hyperparameters) == ((1, 2), {"g": 3})
