import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from conjugate_lm import NormalInverseGamma, SufficientStats
from conjugate_lm.beliefs.belief import state_of
from conjugate_lm.linalg import threads
from tests.oracles import assert_same_belief, regression
from validation.benchmarks.measure import peak_bytes


def posterior(stats):
    return NormalInverseGamma.reference(stats.p).absorb(stats)


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("gap", [1, 3e-2, 1e-5])
@pytest.mark.parametrize("weighted", [False, True])
def test_many_rows_keep_the_digits_of_qr(rng, noise, gap, weighted):
    """Residuals come in ± pairs on repeated rows, so the exact solution is known."""
    half = rng.normal(size=(20_000, 4))
    half[:, 3] = half[:, 2] + gap * half[:, 3]
    half = np.round((half + 100) * 2**24) / 2**24
    errors = np.round(noise * rng.normal(size=20_000) * 2**40) / 2**40
    weights = np.tile(rng.uniform(0.5, 2, 20_000) if weighted else np.ones(20_000), 2)
    X, errors = np.r_[half, half], np.r_[errors, -errors]
    y = 5 + X @ [1, -2, 3, 4] + errors
    post = posterior(SufficientStats.from_data(X, y, weights if weighted else None, intercept=True))
    assert_allclose(post.mu[1:], [1, -2, 3, 4], rtol=2e-12 + 1e-15 / gap + 1e-16 * noise / gap**2)
    assert post.beta == pytest.approx(weights @ errors**2 / 2, rel=1e-11 + 1e-15 / noise, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_a_second_pass_serves_several_weak_columns(seed, monkeypatch):
    """The columns are whole numbers, so their Gram matrix is exact, and mpmath solves it."""
    rng = np.random.default_rng(seed)
    Z = rng.integers(-(10**6), 10**6, (24_000, 9))
    for weak in rng.choice(np.arange(1, 9), 3, replace=False):
        noise = rng.integers(-100, 101, len(Z))
        Z[:, weak] = Z[:, rng.integers(weak)] - Z[:, rng.integers(weak)] * 2 + noise
    with mpmath.workdps(50):
        gram = mpmath.matrix((Z.T.astype(object) @ Z.astype(object)).tolist())
        V = gram[:8, :8] ** -1
        mu = V * gram[:8, 8]
        beta = float(gram[8, 8] - (gram[8, :8] * mu)[0]) / 2
    post = posterior(SufficientStats.from_data(Z[:, :8], Z[:, 8]))
    variances = np.array(V.tolist(), dtype=float).diagonal()
    # The condition number is about 1e5: one pass would leave 1e-6.
    assert_allclose(post.V.diagonal(), variances, 1e-11)
    assert_allclose(post.beta, beta, 1e-11)
    error = post.mu - np.array(mu.tolist(), dtype=float)[:, 0]
    assert np.abs(error / np.sqrt(variances * 2 * beta)).max() < 1e-11


def test_a_fit_that_is_perfect_to_nine_digits_keeps_its_residual(rng):
    # Rounding decides the sign of the Gram matrix's last pivot, so try it several times.
    for _ in range(8):
        half = rng.integers(-1000, 1000, (20_000, 3)).astype(float)
        errors = rng.choice([-1, 1], 20_000) * 2.0**-20
        X = np.r_[half, half]
        y = X @ [1, -2, 3] + np.r_[errors, -errors]
        post = posterior(SufficientStats.from_data(X, y, intercept=True))
        assert post.beta == pytest.approx(20_000 * 2.0**-40, rel=1e-6, abs=0)


@pytest.mark.parametrize("ones_at", [0, 2, None])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.float32])
def test_any_layout_gives_least_squares(rng, ones_at, layout):
    X = rng.normal(size=(30_000, 4)) + 3
    if ones_at is not None:
        X[:, ones_at] = 1
    X = layout(X)
    y = X @ [1.0, 2, 3, 4] + rng.normal(size=len(X))
    coef, residual, *_ = np.linalg.lstsq(X.astype(float), y)
    post = posterior(SufficientStats.from_data(X, y))
    assert_allclose(post.mu, coef, rtol=1e-11)
    assert_allclose(post.beta, residual / 2, rtol=1e-11)


def test_the_dummy_trap_is_found_in_many_rows(rng):
    X = np.eye(3)[rng.integers(0, 3, 500_000)]
    assert not state_of(
        posterior(SufficientStats.from_data(X, X[:, 0], intercept=True))
    ).gaussian.free[-1]


def test_a_nan_deep_in_the_data_is_located(rng):
    X, y = regression(rng, 50_000, 4)
    X[43_210, 2] = np.nan
    with pytest.raises(ValueError, match="X contains NaN at row 43210, column 2"):
        SufficientStats.from_data(X, y)


def test_fit_and_prediction_do_not_copy_a_memory_map(rng, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (400_000, 50))
    X[:] = rng.standard_normal(X.shape, np.float32)
    y = rng.normal(size=len(X))
    prior = NormalInverseGamma(np.zeros(50), 1, 1, 1)
    with threadpool_limits(2):
        assert peak_bytes(lambda: prior.update(X, y)) < 0.1 * X.nbytes
    assert peak_bytes(lambda: prior.predictive(X)) < 0.5 * X.nbytes


def test_chunks_stream_in_constant_memory():
    def chunks(count):
        for seed in range(count):
            yield regression(np.random.default_rng(seed), 500, 5)

    X, y = map(np.concatenate, zip(*chunks(20)))
    streamed = SufficientStats.from_chunks(chunks(20))
    assert streamed.n == 10_000
    assert_same_belief(posterior(streamed), posterior(SufficientStats.from_data(X, y)))
    assert peak_bytes(lambda: SufficientStats.from_chunks(chunks(200))) < X.nbytes


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "pairs is empty"),
        ([np.ones((2, 2))], "Chunk 0 of pairs is not a pair"),
        ([([[1]], [1]), ([[1, 2]], [1])], "In chunk 1: Statistics of 1 and of 2 columns"),
    ],
)
def test_bad_chunks_are_named(pairs, message):
    with pytest.raises(ValueError, match=message):
        SufficientStats.from_chunks(pairs)


def test_thread_limits_are_respected_and_restored(rng, monkeypatch):
    X, y = regression(rng, 50_000, 5)
    before = threadpool_info()
    SufficientStats.from_data(X, y)
    assert threadpool_info() == before
    monkeypatch.delattr(threads, "ThreadPoolExecutor")
    with threadpool_limits(1):
        assert SufficientStats.from_data(X, y).n == 50_000


@pytest.mark.slow
def test_a_million_single_rows_agree_with_the_batch(rng):
    X, y = regression(rng, 1_000_000, 4)
    X[:, 1] += 1000
    belief = prior = NormalInverseGamma(np.ones(4), 10, 2, 1)
    for row, value in zip(X, y):
        belief = belief.update(row, value)
    assert_same_belief(belief, prior.update(X, y), 1e-9)


@pytest.mark.parametrize("rows", [30, 50_000])
@pytest.mark.parametrize("zeroed", ["weights", "counts"])
def test_a_row_that_is_left_out_may_hold_anything(rng, rows, zeroed):
    X, y = regression(rng, rows, 4)
    kept = np.arange(rows) % 7 != 0
    X[0, 1], X[7], y[14], y[21] = np.nan, np.inf, np.nan, -np.inf
    stats = SufficientStats.from_data(X, y, **{zeroed: kept})
    coef, residual, *_ = np.linalg.lstsq(X[kept], y[kept])
    assert stats.n == kept.sum()
    assert_allclose([*posterior(stats).mu, posterior(stats).beta], [*coef, *residual / 2], 1e-10)
    y[22] = np.nan
    with pytest.raises(ValueError, match="y contains NaN at row 22"):
        SufficientStats.from_data(X, y, **{zeroed: kept})


def test_chunks_may_carry_weights(rng):
    X, y = regression(rng, 30, 3)
    weights = np.r_[rng.uniform(0.5, 2, 10), np.ones(10), np.full(10, 3)]
    chunks = [(X[:10], y[:10], weights[:10]), (X[10:20], y[10:20]), (X[20:], y[20:], 3)]
    post = posterior(SufficientStats.from_chunks(chunks))
    coef, residual, *_ = np.linalg.lstsq(X * np.sqrt(weights)[:, None], y * np.sqrt(weights))
    assert_allclose([*post.mu, post.beta], [*coef, *residual / 2], 1e-10)
