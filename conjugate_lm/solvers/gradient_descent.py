"""Full-batch gradient descent for penalised logistic regression."""

import numpy as np

from conjugate_lm.base import InputError
from conjugate_lm.base.inputs import require_finite
from conjugate_lm.solvers.irls import GLMFit, Objective


def gradient_descent(objective: Objective, rate: float, tol: float, max_iter: int) -> GLMFit:
    """Descend the objective per row until it falls by less than `tol` in a step."""
    require_finite("X", objective.X)
    n = objective.weights.sum()
    point = objective.at(np.zeros(objective.intercept + objective.X.shape[1]), objective.offset)
    converged, iterations = False, 0
    while not converged and iterations < max_iter:
        iterations += 1
        residual = objective.weights * point.residual
        gradient = -residual @ objective.X
        if objective.intercept:
            gradient = np.append(-residual.sum(), gradient)
        beta = point.beta - rate / n * (gradient + objective.l2 * point.beta)
        # Soft thresholding, in place of a subgradient step, gives real zeros under l1.
        beta = np.sign(beta) * np.maximum(np.abs(beta) - rate / n * objective.l1, 0.0)
        previous, point = point.value, objective.at(beta, objective.linear(beta))
        if not point.value <= previous * (1 + 1e-12):
            raise InputError(
                f"Gradient descent went uphill at step {iterations} with lr={rate:g}. "
                "Scale the columns, lower lr, or use solver='newton'."
            )
        converged = bool(previous - point.value < tol * n)
    return GLMFit(point.beta, None, iterations, converged, False)
