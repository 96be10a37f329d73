"""One iteratively reweighted least-squares loop for every family and penalty."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conjugate_lm.base import Array
from conjugate_lm.beliefs import Gaussian
from conjugate_lm.linalg import Factor, allowed_threads, map_threads, one_blas_thread, solve
from conjugate_lm.linalg.scan import scan
from conjugate_lm.solvers.coordinate_descent import elastic_net
from conjugate_lm.solvers.families import FAMILIES, Family
from conjugate_lm.solvers.least_angle import least_angle
from conjugate_lm.solvers.least_squares import least_squares, ridge
from conjugate_lm.solvers.reduction import reduce_factor

_THINNING = 12
_MOST_HALVINGS = 80
_MOST_ROUGH_STEPS = 10
_BLOCK_CELLS = 500_000


class Objective(NamedTuple):
    """Σ weights·(half deviance) + l1·‖beta‖₁ + ½·l2·‖beta‖², with any intercept first in beta."""

    X: NDArray[Any]
    y: Array
    weights: Array
    offset: Array
    family: Family
    intercept: bool
    l1: float = 0.0
    l2: float = 0.0

    def linear(self, beta: Array) -> Array:
        return self.X @ beta[1:] + beta[0] if self.intercept else self.X @ beta

    def at(self, beta: Array, eta: Array) -> "_Point":
        loss, residual, variance = self.family.evaluate(eta, self.y)
        penalty = self.l1 * np.abs(beta).sum() + self.l2 * (beta @ beta) / 2
        return _Point(beta, eta, self.weights @ loss + penalty, residual, variance)

    def rows(self, chosen: slice) -> "Objective":
        X, y, weights, offset = (values[chosen] for values in self[:4])
        return self._replace(X=X, y=y, weights=weights, offset=offset)

    def thinned(self) -> "Objective":
        some = self.rows(slice(None, None, _THINNING))
        return some._replace(X=np.ascontiguousarray(some.X), weights=_THINNING * some.weights)

    def score(self, beta: Array, threads: int) -> Array:
        """Return the gradient of the log likelihood, from blocks that stay in the cache."""
        size = max(1, _BLOCK_CELLS // len(beta))

        def of_block(first: int) -> Array:
            block = self.rows(slice(first, first + size))
            with np.errstate(all="ignore"):
                mean = self.family.mean(block.offset + block.linear(beta))
                residual = block.weights * (block.y - mean)
                # For so short a result, matmul would hold the GIL.
                slopes = np.einsum("i,ij->j", residual, block.X)
                return np.append(residual.sum(), slopes) if self.intercept else slopes

        return np.sum(map_threads(of_block, range(0, len(self.y), size), threads), axis=0)

    def is_separated_by(self, change: Array) -> bool:
        """Whether going on along `change` for ever would harm no row's fit."""
        change, y = change[self.weights > 0], self.y[self.weights > 0]
        low, high = self.family.bounds
        slack = 1e-7 * np.abs(change).max()
        harmed = ((change > slack) & (y < high)) | ((change < -slack) & (y > low))
        return bool(slack > 0 and not harmed.any())


class _Point(NamedTuple):
    beta: Array
    eta: Array
    value: float
    residual: Array
    variance: Array


class GLMFit(NamedTuple):
    """`standard_errors` is None with a penalty, dependent columns or no convergence."""

    beta: Array
    standard_errors: Array | None
    iterations: int
    converged: bool
    separated: bool


def irls(objective: Objective, tol: float, max_iter: int) -> GLMFit:
    """Take Newton steps, halved where they overshoot, until no linear predictor moves by `tol`."""
    threads = allowed_threads()
    with np.errstate(all="ignore"), one_blas_thread():
        return _iterate(objective, tol, max_iter, threads)[0]


def _iterate(
    objective: Objective, tol: float, max_iter: int, threads: int
) -> tuple[GLMFit, Factor]:
    """Return the fit, and the factor of its last step."""
    point = _start(objective, tol, min(max_iter, _MOST_ROUGH_STEPS), threads)
    penalised = objective.l1 or objective.l2
    linear = objective.family is FAMILIES["identity"]
    rounding = 1e-13 * (objective.weights @ np.abs(objective.y))
    converged = separated = False
    previous, iterations = np.inf, 0
    while not (converged or separated) and iterations < max_iter:
        iterations += 1
        variance = point.variance
        if not linear:
            # The floor bounds the working response. It cancels out of the gradient.
            variance = np.maximum(variance, 1e-12 * np.abs(point.residual) + 1e-300)
        weights, working = objective.weights * variance, point.residual / variance
        factor = scan(objective.X, working[:, None], weights, objective.intercept, threads)
        step = _newton_step(objective, factor, point.beta)
        change = objective.linear(step)
        # The squared Newton decrement: twice the fall that the step is expected to bring.
        decrement = float(weights @ change**2)
        too_small_to_see = decrement <= 1e-9 * (1 + point.value) + rounding
        for size in 0.5 ** np.arange(_MOST_HALVINGS):
            trial = objective.at(point.beta + size * step, point.eta + size * change)
            if trial.value <= point.value or (too_small_to_see and np.isfinite(trial.value)):
                point = trial
                break
        converged = linear or bool(np.abs(change[objective.weights > 0]).max() <= tol)
        if too_small_to_see and not converged:
            directions = () if penalised else (change, point.eta - objective.offset)
            separated = any(map(objective.is_separated_by, directions))
            # Once the steps stop shrinking, they are rounding.
            converged = not separated and bool(decrement >= previous)
        previous = decrement
    errors = _standard_errors(factor) if converged and not penalised else None
    if errors is not None and linear:
        residual_df = objective.weights.sum() - len(errors)
        errors = errors * np.sqrt(2 * point.value / residual_df) if residual_df > 0 else None
    return GLMFit(point.beta, errors, iterations, converged, separated), factor


def _start(objective: Objective, tol: float, steps: int, threads: int) -> _Point:
    """Start from the mean or, with many rows, from a rough fit, whichever is better."""
    (n, p), family = objective.X.shape, objective.family
    level = np.zeros(objective.intercept + p)
    centre = family.link(np.array(np.average(objective.y, weights=objective.weights)))
    if objective.intercept and np.isfinite(centre):
        level[0] = centre - np.average(objective.offset, weights=objective.weights)
    point = objective.at(level, objective.offset + objective.intercept * level[0])
    many = n > _THINNING * max(2000, 20 * p) and objective.weights[::_THINNING].any()
    if many and family is not FAMILIES["identity"]:
        try:
            rough = _rough_fit(objective, tol, steps, threads)
        except ValueError:
            # The full pass reports bad input under its true row number.
            return point
        trial = objective.at(rough, objective.offset + objective.linear(rough))
        return trial if trial.value < point.value else point
    return point


def _rough_fit(objective: Objective, tol: float, steps: int, threads: int) -> Array:
    """Fit some of the rows, then step along the gradient of them all with that fit's Hessian.

    Such a step costs O(np), where Newton's costs O(np²), and gains about a digit.
    """
    fit, factor = _iterate(objective.thinned(), 0.3, steps, threads)
    beta, p = fit.beta, len(fit.beta)
    root = factor.raw()[:p, :p]
    if not fit.converged or not root.diagonal().all():
        return beta
    best, previous = beta, np.inf
    for _ in range(steps):
        target = solve(root, objective.score(beta, threads), transposed=True)
        if not np.isfinite(target).all():
            return best
        step = _newton_step(objective, Factor.unshifted(np.c_[root, target]), beta)
        length = np.linalg.norm(root @ step)
        if not length < previous / 2:
            return best
        best, previous, beta = beta, length, beta + step
        # The length is about a root sum of squares of the changes in the linear predictor.
        if length <= tol * np.sqrt(objective.weights.sum()) / 2:
            break
    return beta


def _newton_step(objective: Objective, factor: Factor, beta: Array) -> Array:
    if objective.l1 or objective.l2:
        rows = factor.raw()[: len(beta)]
        A, b = rows[:, :-1], rows[:, :-1] @ beta + rows[:, -1]
        if objective.l1:
            return _lasso(A, b, objective.l1) - beta
        return ridge(A, b[:, None], objective.l2).coef[:, 0] - beta
    total = factor.matrix[0, 0] ** 2
    data = reduce_factor(factor, objective.X.shape[1], total, objective.intercept)
    slopes = least_squares(data.A, data.B, data.norms).coef
    return np.append(data.intercept(slopes), slopes) if objective.intercept else slopes[:, 0]


def _lasso(A: Array, b: Array, l1: float) -> Array:
    """Try descent, which is quick; where uncentred columns defeat it, follow the exact path."""
    w = elastic_net(A, b, np.array([l1]), np.zeros(1), 1e-13, 30).coefs[:, 0]
    correlation = (b - A @ w) @ A / l1
    violation = np.where(w != 0, np.abs(correlation - np.sign(w)), np.abs(correlation) - 1)
    if violation.max() < 1e-9:
        return w
    return least_angle(A, b, True, l1, len(w)).coefs[:, -1]


def _standard_errors(factor: Factor) -> Array | None:
    p = len(factor.shift) - 1
    if len(factor.matrix) < p:
        return None
    square = np.pad(factor.matrix, ((0, p + 1 - len(factor.matrix)), (0, 0)))
    information = Gaussian(Factor(square, factor.shift))
    return information.project(np.eye(p), "X")[1] if information.free.all() else None
