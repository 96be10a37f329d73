"""Formulas with published mistakes planted in them, written apart from `verify`'s own catalogue."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from conjugate_lm.base.inputs import Array

# Each mistake, with words that a diagnosis of it must contain.
MISTAKES = {
    "squared scale as the scale": "squared scale as its scale",
    "scale as the squared scale": "square root too many",
    "alpha + n": "alpha + n where",
    "alpha + (n-p)/2": "(n−p)/2",
    "half lost from beta": "lost the ½",
    "prior's term lost from beta": "lacks the prior's term",
    "V as a precision": "as a precision",
    "prior mean ignored": "ignores the prior mean",
    "predictive noise I": "noise I",
    "noise left out": "leaves out the noise",
    "coefficient uncertainty left out": "coefficient uncertainty",
    "normal for Student-t": "normal in place",
    "alpha_n degrees of freedom": "degrees of freedom",
    "mean of sigma2 in the scale": "mean of σ²",
    "mode of sigma2 in the scale": "mode of σ²",
    "log-determinant sign": "wrong sign",
    "constant dropped from the evidence": "drops the constant",
}


def formulas(*planted: str) -> Callable[..., dict[str, Any]]:
    """Return a candidate for `verify` that makes these mistakes, and no others."""

    def slip(right: Any, wrong: dict[str, Any]) -> Any:
        return next((wrong[name] for name in planted if name in wrong), right)

    def candidate(
        X: Array, y: Array, mu: Array, V: Array, alpha: float, beta: float
    ) -> dict[str, Any]:
        n, p = X.shape
        V = slip(V, {"V as a precision": np.linalg.inv(V)})
        mu = slip(mu, {"prior mean ignored": np.zeros(p)})
        marginal = np.eye(n) + X @ V @ X.T
        gain, surprise = V @ X.T @ np.linalg.inv(marginal), y - X @ mu
        mu_n, V_n = mu + gain @ surprise, V - gain @ X @ V
        squares = surprise @ np.linalg.solve(marginal, surprise)
        squares = slip(squares, {"prior's term lost from beta": np.sum((y - X @ mu_n) ** 2)})
        alpha_n = alpha + slip(n / 2, {"alpha + n": n, "alpha + (n-p)/2": (n - p) / 2})
        beta_n = beta + squares * slip(0.5, {"half lost from beta": 1})

        def predictive(new: Array) -> Any:
            shift = slip(0, {"mean of sigma2 in the scale": -1, "mode of sigma2 in the scale": 1})
            sigma2 = beta_n / (alpha_n + shift)
            line = np.diag(new @ V_n @ new.T) * slip(1, {"coefficient uncertainty left out": 0})
            squared = sigma2 * line + slip(sigma2, {"predictive noise I": 1, "noise left out": 0})
            power = slip(0.5, {"squared scale as the scale": 1, "scale as the squared scale": 0.25})
            if "normal for Student-t" in planted:
                return stats.norm(new @ mu_n, squared**power)
            df = slip(2 * alpha_n, {"alpha_n degrees of freedom": alpha_n})
            return stats.t(df, new @ mu_n, squared**power)

        evidence = (
            np.linalg.slogdet(marginal)[1] * slip(-0.5, {"log-determinant sign": 0.5})
            - n / 2 * np.log(2 * np.pi) * slip(1, {"constant dropped from the evidence": 0})
            + alpha * np.log(beta)
            - alpha_n * np.log(beta_n)
            + special.gammaln(alpha_n)
            - special.gammaln(alpha)
        )
        outputs = {"mu": mu_n, "V": V_n, "alpha": alpha_n, "beta": beta_n}
        return outputs | {"log_evidence": evidence, "predictive": predictive}

    return candidate
