"""Right answers for `verify`, in the algebraic forms and formats in which people write them."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.linalg import inv
from scipy import linalg, stats

import conjugate_lm as clm
from validation.planted import formulas

Result = dict[str, Any]


def textbook(X: Any, y: Any, mu: Any, V: Any, alpha: Any, beta: Any) -> Result:
    P = inv(V)
    P_n = P + X.T @ X
    mean = inv(P_n) @ (P @ mu + X.T @ y)
    beta += (y @ y + mu @ P @ mu - mean @ P_n @ mean) / 2
    return {"mu": mean, "V": inv(P_n), "alpha": alpha + len(y) / 2, "beta": beta}


def augmented(X: Any, y: Any, mu: Any, V: Any, alpha: Any, beta: Any) -> Result:
    root = inv(np.linalg.cholesky(V))
    mean, residual, *_ = np.linalg.lstsq(np.r_[X, root], np.r_[y, root @ mu])
    shape = beta / alpha * (np.eye(len(y)) + X @ V @ X.T)
    evidence = stats.multivariate_t(X @ mu, shape, 2 * alpha).logpdf(y)
    return {"mu": mean, "beta": beta + residual / 2, "log_evidence": evidence}


def row_by_row(X: Any, y: Any, m: Any, C: Any, a: Any, b: Any) -> Result:
    evidence = 0
    for x, observed in zip(X, y):
        spread, surprise = 1 + x @ C @ x, observed - x @ m
        evidence += stats.t.logpdf(surprise, 2 * a, scale=np.sqrt(b / a * spread))
        gain = C @ x / spread
        m, C = m + gain * surprise, C - np.outer(gain, gain) * spread
        a, b = a + 0.5, b + surprise**2 / spread / 2
    return {"mu": m, "V": C, "alpha": a, "beta": b, "log_evidence": evidence}


def response_first(y: Any, X: Any, beta: Any, alpha: Any, V: Any, mu: Any) -> Result:
    return textbook(X, y, mu, V, alpha, beta)


def own_names(y: Any, X: Any, b0: Any, B0: Any, c0: Any, d0: Any, verbose: bool = False) -> Result:
    return textbook(X, y, b0, B0, c0, d0)


def beta_for_the_mean(X: Any, y: Any, beta: Any, S: Any, a: Any, b: Any) -> Result:
    return textbook(X, y, beta, S, a, b)


def with_endings(X: Any, y: Any, b0: Any, V0: Any, nu0: Any, s20: Any) -> Result:
    posterior = scaled_inverse_chi2(X, y, b0, V0, nu0, s20)
    return dict(zip(["b_n", "V_n", "nu_n", "s2_n"], posterior))


def column_vectors(X: Any, y: Any, mu: Any, V: Any, alpha: Any, beta: Any) -> Result:
    y, mu = y.reshape(-1, 1), mu.reshape(-1, 1)
    V_n = inv(inv(V) + X.T @ X)
    mean = V_n @ (inv(V) @ mu + X.T @ y)
    a = alpha + len(y) / 2
    b = beta + 0.5 * (y.T @ y + mu.T @ inv(V) @ mu - mean.T @ inv(V_n) @ mean)

    def predictive(new: Any) -> Any:
        spread = 1 + np.sum(new @ V_n * new, axis=1, keepdims=True)
        return stats.t(df=2 * a, loc=new @ mean, scale=np.sqrt(b / a * spread))

    return {"mu": mean, "V": V_n, "alpha": a, "beta": b, "predictive": predictive}


def precisions(*, X: Any, y: Any, mu: Any, precision: Any) -> Result:
    P_n = precision + X.T @ X
    mean = linalg.cho_solve(linalg.cho_factor(P_n), precision @ mu + X.T @ y)
    return {"mu": mean, "precision": P_n}


class Gelman(NamedTuple):
    mu: Any
    V: Any
    nu: float
    s2: float


def scaled_inverse_chi2(X: Any, y: Any, mu: Any, V: Any, nu: Any, s2: Any) -> Gelman:
    V_n = inv(inv(V) + X.T @ X)
    mean = mu + V_n @ X.T @ (y - X @ mu)
    squares = nu * s2 + (y - X @ mu) @ (y - X @ mean)
    return Gelman(mean, V_n, nu + len(y), squares / (nu + len(y)))


def koop(X: Any, y: Any, mu: Any, V: Any, alpha: Any, beta: Any) -> Result:
    estimate = inv(X.T @ X) @ X.T @ y
    conflict = (estimate - mu) @ inv(V + inv(X.T @ X)) @ (estimate - mu)
    return {"beta": beta + (np.sum((y - X @ estimate) ** 2) + conflict) / 2}


@dataclass
class Model:
    """A class whose instance is the result."""

    X: Any
    y: Any
    mu: Any
    V: Any
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        vars(self).update(textbook(self.X, self.y, self.mu, self.V, self.alpha, self.beta))

    def predictive(self, new: Any) -> Any:
        spread = 1 + np.diag(new @ self.V @ new.T)
        return stats.t(2 * self.alpha, new @ self.mu, np.sqrt(self.beta / self.alpha * spread))


def belief(X: Any, y: Any, mu: Any, V: Any, alpha: Any, beta: Any) -> Any:
    return clm.NormalInverseGamma(**textbook(X, y, mu, V, alpha, beta))


def known_variance(X: Any, y: Any, mu: Any, V: Any, sigma2: Any) -> Result:
    covariance = inv(inv(sigma2 * V) + X.T @ X / sigma2)
    mean = covariance @ (inv(sigma2 * V) @ mu + X.T @ y / sigma2)
    return {"mu": mean, "V": covariance / sigma2}


def in_float32(candidate: Callable[..., Result]) -> Callable[..., Result]:
    return lambda *arguments: candidate(*map(np.float32, arguments))


# Each with the options that its teacher would give.
RIGHT: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
    "completing the square": (textbook, {}),
    "the n × n marginal": (formulas(), {}),
    "augmented least squares": (augmented, {}),
    "a Kalman filter": (row_by_row, {}),
    "arguments in another order": (response_first, {}),
    "its own names, y first": (own_names, {}),
    "beta for the prior mean": (beta_for_the_mean, {}),
    "a textbook's endings": (with_endings, {"require": ["mu", "V", "alpha", "beta"]}),
    "column vectors": (column_vectors, {}),
    "precisions, by keyword": (precisions, {"require": ["mu", "V"]}),
    "nu and s2 in a named tuple": (scaled_inverse_chi2, {"require": ["alpha", "beta"]}),
    "Koop's form": (koop, {"problems": "full-rank"}),
    "a class": (Model, {}),
    "a belief": (belief, {}),
    "an extra key": (lambda *a: textbook(*a) | {"n": len(a[1])}, {}),
    "a namespace": (lambda **k: SimpleNamespace(**textbook(**k)), {}),
    "lists": (lambda *a: {k: np.array(v).tolist() for k, v in textbook(*a).items()}, {}),
    "a pandas Series": (lambda *a: pd.Series(textbook(*a)), {}),
    "float32": (in_float32(textbook), {"rtol": 1e-4}),
    "known variance, from sigma2": (known_variance, {"model": "known-variance"}),
}
