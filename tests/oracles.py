"""Random problems, and their answers from textbook formulas in 120-digit arithmetic."""

from types import SimpleNamespace

import mpmath as mp
import numpy as np
from numpy.testing import assert_allclose


def dense_prior(rng, p):
    spread = rng.normal(size=(p, p))
    return rng.normal(size=p), spread @ spread.T + np.eye(p)


def regression(rng, n, p):
    X = rng.normal(size=(n, p)) + rng.normal(size=p)
    X[:, 0] = 1
    return X, X @ rng.normal(size=p) + 0.7 * rng.normal(size=n)


def to_numpy(matrix):
    return np.array(matrix.tolist(), dtype=float)


@mp.workdps(120)
def exact_posterior(X, y, mu, V, alpha, beta, weights=None):
    n = len(y)
    weights = np.ones(n) if weights is None else weights
    X, y, mu, V = (mp.matrix(np.asarray(a, dtype=float).tolist()) for a in (X, y, mu, V))
    W, P = mp.diag(weights.tolist()), V**-1
    Pn = P + X.T * W * X
    mean = Pn**-1 * (P * mu + X.T * W * y)
    beta_n = beta + (y.T * W * y + mu.T * P * mu - mean.T * Pn * mean)[0] / 2
    alpha_n = alpha + mp.mpf(n) / 2
    evidence = (
        (mp.log(mp.det(P) / mp.det(Pn)) + sum(map(mp.log, weights)) - n * mp.log(2 * mp.pi)) / 2
        + alpha * mp.log(beta)
        - alpha_n * mp.log(beta_n)
        + mp.loggamma(alpha_n)
        - mp.loggamma(alpha)
    )
    return SimpleNamespace(
        mu=to_numpy(mean)[:, 0], V=to_numpy(Pn**-1), beta=float(beta_n), evidence=float(evidence)
    )


def assert_same_belief(got, want, tolerance=1e-10):
    """Compare in units of the belief's own spread, so that no column's scale matters."""
    sd = np.sqrt(np.diag(want.V))
    size = np.abs(want.mu) + sd
    assert_allclose(got.mu / size, want.mu / size, rtol=0, atol=tolerance)
    assert_allclose(got.V / np.outer(sd, sd), want.V / np.outer(sd, sd), rtol=0, atol=tolerance)
    for name in ("alpha", "beta", "sigma"):
        if hasattr(want, name):
            assert_allclose(getattr(got, name), getattr(want, name), rtol=tolerance)
