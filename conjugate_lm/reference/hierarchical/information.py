"""The two priors of a count's coefficients that come from its information: Jeffreys' and g."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import optimize, special

from conjugate_lm.reference.hierarchical.statement import Hierarchy
from conjugate_lm.reference.problem import Array, CoefPrior


def jeffreys(model: Hierarchy, coef: Any) -> Any:
    """Return log √det(Fᵀ W F), where F holds the columns that have no other prior.

    W is taken at the offset plus the part of X @ coef that F spans.
    """
    X, family = model.base.X, model.family
    basis, triangle = np.linalg.qr(X[:, model.jeffreys_columns])
    eta = family.offset + pt.dot(basis, pt.dot(basis.T @ X, coef))
    if family.name == "binomial":
        weights = family.trials * pt.sigmoid(eta) * pt.sigmoid(-eta)
    elif family.name == "poisson" and not model.groups:
        weights = pt.exp(eta)
    else:
        # μ / (1 + μ). Beside group effects, μ itself would leave the posterior improper.
        weights = pt.sigmoid(eta)
    lower = pt.linalg.cholesky(pt.dot(basis.T * weights, basis))
    return pt.log(pt.diagonal(lower)).sum() + np.linalg.slogdet(triangle)[1]


def zellner(model: Hierarchy, g: float) -> CoefPrior:
    """Return the g-prior, with the weights of the best fit of an intercept alone."""
    y, family = model.base.y, model.family
    offset = family.offset + np.zeros(len(y))

    def score_and_weights(intercept: float) -> tuple[float, Array]:
        eta = intercept + offset
        if family.name == "poisson":
            return (y - np.exp(eta)).sum(), np.exp(eta)
        p, q = special.expit(eta), special.expit(-eta)
        if family.name == "binomial":
            return (y - family.trials * p).sum(), family.trials * p * q
        return (y * q - p).sum(), p

    ends = -offset.max() - 50, -offset.min() + 50
    best = optimize.brentq(lambda b: score_and_weights(b)[0], *ends, xtol=1e-14, maxiter=500)
    return CoefPrior.zellner(model.base.X, score_and_weights(best)[1], g)
