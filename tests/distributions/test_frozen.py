import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from conjugate_lm import NormalInverseGamma, NormalKnownVariance
from tests.oracles import dense_prior


def test_a_badly_scaled_t_is_not_called_singular():
    coef = NormalInverseGamma([0, 0], [1, 1e-11], 2.5, 2.5).coef
    assert isinstance(coef, type(stats.multivariate_t()))
    assert coef.logpdf([0, 0]) == pytest.approx(10.826341, abs=1e-6)


def test_t_agrees_with_scipy_where_scipy_works(rng):
    mu, V = dense_prior(rng, 3)
    ours, peer = NormalInverseGamma(mu, V, 3, 3).coef, stats.multivariate_t(mu, V, df=6)
    points = rng.normal(size=(4, 2, 3))
    assert_allclose(ours.pdf(points), peer.pdf(points))
    assert_allclose(ours.entropy(), peer.entropy())
    assert_allclose(ours.cdf(mu + 1, random_state=0), peer.cdf(mu + 1, random_state=0))
    assert_allclose(ours.marginal([2, 0]).shape, V[np.ix_([2, 0], [2, 0])])
    assert ours.rvs().shape == peer.rvs().shape
    offsets = ours.rvs(5000, random_state=rng) - mu
    ratio = np.einsum("si,ij,sj->s", offsets, np.linalg.inv(V), offsets) / 3
    assert stats.kstest(ratio, stats.f(3, 6).cdf).pvalue > 1e-3


def test_normal_marginals_survive_bad_scaling(rng):
    mu, V = dense_prior(rng, 3)
    scales = np.array([1, 1e-8, 1e4])
    coef = NormalKnownVariance(mu, V * np.outer(scales, scales), sigma=2).coef
    assert isinstance(coef, type(stats.multivariate_normal()))
    wanted = stats.multivariate_normal(cov=4 * V[1:, 1:]).logpdf([0, 0]) - np.log(1e-4)
    assert coef.marginal([1, 2]).logpdf(mu[1:]) == pytest.approx(wanted)


@pytest.mark.parametrize("df", [150, 250, 1e5, 1e9, 1e13])
@mp.workdps(50)
def test_t_keeps_digits_at_large_df(df):
    coef = NormalInverseGamma([0, 0, 0], 1, df / 2, df / 2).coef
    df = mp.mpf(df)
    peak = mp.loggamma((df + 3) / 2) - mp.loggamma(df / 2) - 1.5 * mp.log(df * mp.pi)
    wanted = peak - (df + 3) / 2 * mp.log1p(3 / df)
    assert coef.logpdf([1, 1, 1]) == pytest.approx(float(wanted), abs=1e-12)
    entropy = (df + 3) / 2 * (mp.digamma((df + 3) / 2) - mp.digamma(df / 2)) - peak
    assert coef.entropy() == pytest.approx(float(entropy), abs=1e-8)


def test_a_zero_contrast_is_a_point_mass():
    zero = NormalInverseGamma([1, 2], 1, 2, 1).linear([[0, 0]])
    assert_allclose(np.ravel(zero.interval(0.95)), 0, atol=1e-300)


@pytest.mark.parametrize("size", [(), (1,), (4,), ((2, 3),), ((1, 4),), (None,)])
@pytest.mark.parametrize("p", [1, 3])
def test_draws_have_the_shapes_of_scipy(rng, p, size):
    mu, V = dense_prior(rng, p)
    known, unknown = NormalKnownVariance(mu, V, 1), NormalInverseGamma(mu, V, 3, 3)
    wanted = np.shape(stats.multivariate_normal(mu, V).rvs(*size))
    for frozen in [
        known.coef,
        known.coef.marginal(range(p)),
        known.joint_predictive(np.eye(p)),
        unknown.coef,
        unknown.coef_given(2),
        unknown.joint_predictive(np.eye(p)),
    ]:
        assert np.shape(frozen.rvs(*size)) == wanted


def test_normal_draws_have_the_stated_spread(rng):
    mu, V = dense_prior(rng, 3)
    offsets = NormalKnownVariance(mu, V, 2).coef.rvs(5000, random_state=rng) - mu
    distance = np.einsum("si,ij,sj->s", offsets, np.linalg.inv(4 * V), offsets)
    assert stats.kstest(distance, stats.chi2(3).cdf).pvalue > 1e-3
