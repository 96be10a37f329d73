import pickle
import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from conjugate_lm import NormalInverseGamma, NormalKnownVariance, SufficientStats
from tests.oracles import assert_same_belief, dense_prior, exact_posterior, regression

X3, Y3 = [[1, 0], [1, 1], [1, 2]], [1, 2, 4]
PRIOR = NormalInverseGamma([0, 0], 1, 2, 1)


@pytest.fixture(params=["unknown", "known"])
def prior(request, rng):
    mu, V = dense_prior(rng, 4)
    if request.param == "known":
        return NormalKnownVariance(mu, V, sigma=1.7)
    return NormalInverseGamma(mu, V, 2.5, 1.3)


def test_three_point_line():
    post = PRIOR.update(X3, Y3)
    assert_allclose(post.mu, [4 / 5, 19 / 15])
    assert_allclose(post.V, [[2 / 5, -1 / 5], [-1 / 5, 4 / 15]])
    assert_allclose([post.alpha, post.beta], [7 / 2, 71 / 30])
    assert PRIOR.log_evidence(X3, Y3) == pytest.approx(-5.925055831645, abs=1e-12)
    predictive = post.predictive([[1, 3]])
    assert predictive.dist.name == "t"
    assert_allclose(predictive.var(), 923 / 525 * 7 / 5)
    assert_allclose(np.ravel(predictive.interval(0.95)), [1.464669, 7.735331], atol=1e-6)
    assert post.sigma2.mean() == pytest.approx(71 / 30 / 2.5)


def test_three_point_line_with_known_variance():
    evidence = NormalKnownVariance([0, 0], 1, sigma=1).log_evidence(X3, Y3)
    assert evidence == pytest.approx(-5.477507366832, abs=1e-12)
    post = NormalKnownVariance([0, 0], 1, sigma=2).update(X3, Y3)
    assert_allclose(post.predictive([[1, 3]]).var(), 10.4)


def test_three_point_line_with_weights():
    post = NormalInverseGamma.reference(2).update(X3, Y3, weights=[100] * 3)
    interval = post.predictive([[1, 3]], weights=[100]).interval(0.95)
    assert_allclose(np.ravel(interval), [-4.137313, 14.803979], atol=1e-6)


@pytest.mark.parametrize("c", [0, 1e3, 1e6, 1e9])
def test_a_large_offset_does_not_cancel_beta(c):
    x = np.arange(20.0)
    y = c + 2 * x + 0.1 * np.tile([1, -1, -1, 1], 5)
    post = NormalInverseGamma([c, 0], 1e6, 1, 0.01).update(np.c_[np.ones(20), x], y)
    assert post.beta == pytest.approx(0.110002, rel=1e-5)


def test_an_unseen_coefficient_keeps_its_prior():
    post = NormalInverseGamma([1, 2, 3], [4, 5, 6], 2, 1).update([[1, 1, 0], [1, 2, 0]], [1, 5])
    assert_allclose(post.mu[2], 3)
    assert_allclose(post.V[2], [0, 0, 6], atol=1e-15)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n", [1, 3, 25])
@pytest.mark.parametrize(
    "scales", [(1, 1, 1, 1, 1), (1, 1e6, 1e-6, 1e6, 1), (1e-6, 1, 1e6, 1, 1e6)]
)
@pytest.mark.parametrize("vagueness", [1e-8, 1, 1e6])
def test_matches_high_precision(seed, n, scales, vagueness):
    rng = np.random.default_rng(seed)
    X, y = regression(rng, n, 5)
    X *= scales
    mu, V = dense_prior(rng, 5)
    weights = rng.uniform(0.2, 5, n) if seed % 2 else None
    exact = exact_posterior(X, y, mu, V * vagueness, 2.5, 1.3, weights)
    prior = NormalInverseGamma(mu, V * vagueness, 2.5, 1.3)
    # With n < p, merely rounding the exact triangular factor to float64 costs eps * max|X|.
    rounding = 10 * np.finfo(float).eps * np.abs(X).max() if n < 5 else 0
    assert_same_belief(prior.update(X, y, weights), exact, 1e-10 + rounding)
    assert prior.log_evidence(X, y, weights) == pytest.approx(exact.evidence, rel=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_any_split_or_order_gives_one_posterior_and_one_evidence(prior, seed):
    rng = np.random.default_rng(seed)
    X, y = regression(rng, 30, 4)
    parts = np.split(rng.permutation(30), np.sort(rng.integers(0, 31, size=12)))
    belief, evidence = prior, 0.0
    for rows in parts:
        evidence += belief.log_evidence(X[rows], y[rows])
        belief = belief.update(X[rows], y[rows])
    assert_same_belief(belief, prior.update(X, y))
    assert evidence == pytest.approx(prior.log_evidence(X, y), rel=1e-12)
    pooled = sum(SufficientStats.from_data(X[rows], y[rows]) for rows in parts)
    assert_same_belief(prior.absorb(pooled), belief)


def test_row_by_row_keeps_digits_far_from_the_origin(rng):
    x = 1.7e9 + np.arange(200.0)
    y = 3 + 0.5 * (x - 1.7e9) + rng.normal(size=200)
    belief = NormalInverseGamma.reference(2)
    for xi, yi in zip(x, y):
        belief = belief.update([1, xi], yi)
    line = stats.linregress(x - 1.7e9, y)
    assert belief.mu[1] == pytest.approx(line.slope, rel=1e-13)
    assert belief.linear([0, 1]).kwds["scale"] == pytest.approx(line.stderr, rel=1e-11)


def test_reference_prior_gives_least_squares_intervals(rng):
    X, y = regression(rng, 40, 6)
    weights = rng.uniform(0.5, 3, 40)
    post = NormalInverseGamma.reference(6).update(X, y, weights)
    peer = sm.WLS(y, X, weights=weights).fit()
    assert_allclose(np.transpose(post.linear(np.eye(6)).interval(0.95)), peer.conf_int())
    wanted = peer.get_prediction(X[:5], weights=weights[:5]).conf_int(obs=True)
    assert_allclose(np.transpose(post.predictive(X[:5], weights[:5]).interval(0.95)), wanted)


def test_counts_repeat_rows_and_zero_removes_them(prior, rng):
    X, y = regression(rng, 12, 4)
    counts, weights = rng.integers(0, 4, 12), rng.uniform(0.5, 2, 12)
    weights[3], X[3, 1] = 0, 1e30
    rows = np.repeat(np.arange(12), counts * (weights > 0))
    plain = X[rows], y[rows], weights[rows]
    assert_same_belief(prior.update(X, y, weights, counts), prior.update(*plain))
    assert prior.log_evidence(X, y, weights, counts) == pytest.approx(prior.log_evidence(*plain))


def test_joint_predictive_is_the_evidence(prior, rng):
    X, y = regression(rng, 7, 4)
    weights = rng.uniform(0.5, 2, 7)
    shape = X @ prior.V @ X.T + np.diag(1 / weights)
    if isinstance(prior, NormalKnownVariance):
        wanted = stats.multivariate_normal(X @ prior.mu, 1.7**2 * shape).logpdf(y)
    else:
        wanted = stats.multivariate_t(X @ prior.mu, 1.3 / 2.5 * shape, df=5).logpdf(y)
    assert prior.joint_predictive(X, weights).logpdf(y) == pytest.approx(wanted)
    assert prior.log_evidence(X, y, weights) == pytest.approx(wanted)


def test_draws_share_one_variance_with_their_coefficients():
    post = PRIOR.update(X3, Y3)
    draws = post.sample(4000, rng=0)
    assert len(np.unique(draws.sigma2)) == len(np.unique(draws.coef[:, 0])) == 4000
    offsets = draws.coef - [4 / 5, 19 / 15]
    distance = np.einsum("si,ij,sj->s", offsets, [[4, 3], [3, 6]], offsets) / draws.sigma2
    assert stats.kstest(distance, stats.chi2(2).cdf).pvalue > 1e-3
    assert stats.kstest(draws.sigma2, stats.invgamma(3.5, scale=71 / 30).cdf).pvalue > 1e-3


def test_discount_scales_precision_alpha_and_beta():
    faded = PRIOR.update(X3, Y3).discount(0.5)
    assert_allclose(faded.mu, [4 / 5, 19 / 15])
    assert_allclose(faded.precision, [[2, 1.5], [1.5, 3]])
    assert_allclose([faded.alpha, faded.beta], [7 / 4, 71 / 60])


@pytest.mark.parametrize("factor", [0.5, 0.9])
def test_a_column_that_goes_quiet_is_right_until_it_is_refused(factor):
    belief = NormalInverseGamma([0, 0, 0], 1, 2, 1)
    with mp.workdps(300), pytest.raises(ValueError, match="coefficients at 2.*no recent row"):
        precision, pull = mp.eye(3), mp.zeros(3, 1)
        for i in range(16_000):
            row = [1, i % 3, float(i == 0)]
            belief = belief.discount(factor).update(row, i % 5)
            x = mp.matrix(row)
            precision, pull = factor * precision + x * x.T, factor * pull + x * (i % 5)
            if i % 50 == 0:
                assert_allclose(belief.mu, list(map(float, precision**-1 * pull)), atol=1e-9)


def test_a_singular_precision_is_flat_in_its_null_space(rng):
    X, y = regression(rng, 10, 3)
    root, mu = rng.normal(size=(2, 3)), rng.normal(size=3)
    prior = NormalInverseGamma.from_precision(mu, root.T @ root, 1, 2)
    assert not prior.is_proper
    coef, residual, *_ = np.linalg.lstsq(np.r_[X, root], np.r_[y, root @ mu])
    post = prior.update(X, y)
    assert_allclose(post.mu, coef)
    assert_allclose([post.alpha, post.beta], [6, 2 + residual[0] / 2])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_dependence_is_found_in_any_units(rng, scale):
    a, b = rng.normal(size=(2, 50)) * 1e5 + 1e7
    X = np.c_[np.ones(50), a, a + b * 1e-6, (a + b * 1e-6 - a) * scale]
    post = NormalInverseGamma.reference(4).update(X, rng.normal(size=50))
    with pytest.raises(ValueError, match="improper.*at 3"):
        _ = post.mu


@pytest.mark.parametrize(
    "question",
    [
        lambda belief: belief.coef,
        lambda belief: belief.sigma2,
        lambda belief: belief.predictive(X3),
        lambda belief: belief.sample(3),
        lambda belief: belief.discount(0.9),
        lambda belief: belief.log_evidence(X3, Y3),
    ],
)
@pytest.mark.parametrize("rows", [0, 1, 2])
def test_an_improper_belief_says_what_to_do(question, rows):
    belief = NormalInverseGamma.reference(2).update(np.array(X3)[:rows], Y3[:rows])
    with pytest.raises(ValueError, match="improper.*more rows"):
        question(belief)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PRIOR.update([[1, np.nan]], [1]), "X contains NaN at row 0, column 1"),
        (lambda: PRIOR.update([1, 2], -np.inf), "y contains an infinity at row 0"),
        (lambda: PRIOR.update(X3, [1, np.inf, 2]), "y contains an infinity at row 1"),
        (lambda: PRIOR.update(X3, [1, 2]), r"y has shape \(2,\)"),
        (lambda: PRIOR.update([[1, 2, 3]], [1]), "X has 3 columns"),
        (lambda: PRIOR.update([1, 2, 3], Y3), "reshape"),
        (lambda: PRIOR.update([["a", "b"]], [1]), "X must hold real numbers"),
        (lambda: PRIOR.update(np.array(X3) + 1j, Y3), "X must hold real numbers"),
        (lambda: PRIOR.update(X3, np.ma.array(Y3, mask=[0, 1, 0])), "y has masked"),
        (lambda: PRIOR.update(X3, Y3, weights=[1, -1, 1]), "weights is negative at row 1"),
        (lambda: PRIOR.update(X3, Y3, counts=[1, 1]), "counts has shape"),
        (lambda: PRIOR.predictive([[1, np.nan]]), "X contains NaN"),
        (lambda: PRIOR.predictive(X3, weights=[1, 0, 1]), "weights is 0 at row 1"),
        (lambda: PRIOR.joint_predictive(np.ones((100_000, 2))), "5,000 rows.*predictive"),
        (lambda: PRIOR.discount(1.5), "factor must be between 0 and 1"),
        (lambda: NormalInverseGamma(0, [[1, 0.5], [0, 1]], 1, 1), "V is not symmetric"),
        (lambda: NormalInverseGamma(0, [[1, 2], [2, 1]], 1, 1), "V is not positive definite"),
        (lambda: NormalInverseGamma([0, 0], [1, 1, 1], 1, 1), "mu has shape"),
        (lambda: NormalInverseGamma(0, 1, 1, 1), "both scalars"),
        (lambda: NormalInverseGamma([0], 1, 0, 1), "alpha must be positive"),
        (lambda: NormalInverseGamma.from_precision(0, [[1, 2], [2, 1]], 1, 1), "semi-definite"),
        (lambda: NormalKnownVariance([0], 1, sigma=0), "sigma must be positive"),
        (lambda: NormalKnownVariance([0], 1, sigma=np.nan), "sigma must be a single finite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_column_response_is_a_vector():
    assert_same_belief(PRIOR.update(X3, np.c_[Y3]), PRIOR.update(np.array(X3), np.array(Y3)))


def test_a_belief_cannot_be_changed():
    mu = np.zeros(2)
    prior = NormalInverseGamma(mu, 1, 2, 1)
    mu[0] = 5
    assert prior.mu[0] == 0
    post = pickle.loads(pickle.dumps(prior.update(X3, Y3)))
    with pytest.raises(ValueError, match="read-only"):
        post.mu[0] = 1
    with pytest.raises(AttributeError):
        post.alpha = 1


@pytest.mark.parametrize("seed", range(40))
def test_extreme_problems_give_a_right_answer_or_an_error(seed):
    rng = np.random.default_rng(seed)
    X, y = regression(rng, 12, 4)
    kind = seed % 4
    if kind == 1:
        X[:, 2] = 3.7
    elif kind == 2:
        X[:, 3] = X[:, 1]
    elif kind == 3:
        y = X @ [1, 2, 3, 4]
    scales = 10.0 ** rng.integers(-100, 100, size=4)
    mu, V = dense_prior(rng, 4)
    wanted = exact_posterior(X, y, mu, V, 2, 1)
    wanted.mu, wanted.V = wanted.mu / scales, wanted.V / np.outer(scales, scales)
    prior = NormalInverseGamma(mu / scales, V / np.outer(scales, scales), 2, 1)
    assert_same_belief(prior.update(X * scales, y), wanted)
    flat = NormalInverseGamma.reference(4).update(X * scales, y)
    if kind in (1, 2):
        with pytest.raises(ValueError, match="improper"):
            _ = flat.coef
    else:
        assert_allclose(flat.mu * scales, np.linalg.lstsq(X, y)[0], rtol=1e-9)


def test_beliefs_import_nothing_heavy():
    program = (
        "import sys, conjugate_lm as clm;"
        "clm.NormalInverseGamma([0], 1, 1, 1).update([[1], [2]], [1, 2]).coef;"
        "print({'pymc', 'arviz', 'sklearn', 'numba', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
