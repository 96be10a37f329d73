"""Coordinates in which a hierarchy's posterior has no funnel.

Given the hyperparameters, the coefficients and effects are measured from their conditional mean in
conditional sds. This is only a change of variables, with its Jacobian: any other choice gives the
same posterior, more slowly.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from conjugate_lm.reference.hierarchical import correlations, dense, noise
from conjugate_lm.reference.hierarchical.centring import ridge_root
from conjugate_lm.reference.hierarchical.stand_in import normal_stand_in
from conjugate_lm.reference.hierarchical.statement import RIDGE, Hierarchy, Parameters
from conjugate_lm.reference.problem import Array


def parameters(model: Hierarchy, z: Any) -> tuple[Parameters, Any]:
    """Return a centred model's parameters at the unbounded vector z, and the log Jacobian."""
    stated, model = model, normal_stand_in(model)
    centre, basis, size = rough_fit(model)
    count = len(stated.ranges)
    hyper, roots, outer = _hyperparameters(stated, z[:count], size)

    # Least squares for (coef − centre) in `basis`, and for effects in units of their prior.
    ends = np.cumsum(model.linear_sizes)
    spans = [slice(start, end) for start, end in zip([0, *ends], ends)]
    X, y = model.base.X, model.base.y
    columns, rows = dense.whitened(model, hyper, roots, np.c_[X @ basis, y - X @ centre])
    design = pt.concatenate([rows[:, :-1], *columns], axis=1)
    held, mean = _coef_rows(model, noise.central_sigma(model, hyper), hyper.get(RIDGE))
    if model.g and len(centre) > 1:
        held = pt.dot(dense.zellner_root(model, hyper, model.g), np.eye(len(centre))[1:])
    prior = pt.dot(held, basis @ np.eye(len(centre), ends[-1]))
    precision = design.T @ design + prior.T @ prior + np.diag(np.arange(ends[-1]) >= ends[0])
    target = design.T @ rows[:, -1] + prior.T @ pt.dot(held, mean - centre)
    # The nudge keeps the factor defined when a group sd dwarfs σ.
    lower = pt.linalg.cholesky(precision * (1 + 1e-13 * np.eye(ends[-1])))
    shifted = z[count:] + pt.linalg.solve_triangular(lower, target, lower=True, b_ndim=1)
    values = pt.linalg.solve_triangular(lower.T, shifted, lower=False, b_ndim=1)

    inner = np.linalg.slogdet(basis)[1] - pt.log(pt.diagonal(lower)).sum()
    effects = []
    for span, root in zip(spans[1:], roots):
        effects.append(pt.dot(values[span].reshape((-1, root.shape[0])), root.T))
        inner += (span.stop - span.start) * pt.log(pt.diagonal(root)).mean()
    terms = len(model.groups)
    coef, blocks = centre + pt.dot(basis, values[spans[0]]), [u[:, 0] for u in effects[terms:]]
    return Parameters(coef, effects[:terms], blocks, hyper), outer + inner


def _hyperparameters(
    model: Hierarchy, z: Any, size: float
) -> tuple[dict[str, Any], list[Any], Any]:
    """Return them by row, a root of each term's and block's covariance, and the log Jacobian."""
    units = {row: size * scale for row, scale in model.scales.items()} | {"sigma": size}
    units |= {row: 0.2 / np.sqrt(np.mean(v**2)) for row, v in model.noise_columns.items()}
    hyper: dict[str, Any] = {}
    log_jacobian = 0.0
    for j, (row, limits) in enumerate(model.ranges.items()):
        if row in model.priors:
            limits = model.priors[row].support()
        elif row == "sigma" and "sigma2" in model.priors:
            limits = np.sqrt(model.priors["sigma2"].support())
        hyper[row], change = _constrained(z[j], *limits, unit=units.get(row, 1.0))
        log_jacobian += change
    roots = []
    for term in model.groups:
        for row, b in correlations.beta_shapes(term).items():
            log_jacobian += (b - 1) * pt.log(1 - hyper[row] ** 2)
        factor, values = correlations.from_partials(term, hyper)
        hyper |= values
        roots.append(pt.stack([hyper[row] for row in term.sds])[:, None] * factor)
    roots += [hyper[f"sd({name})"][None, None] for name in model.blocks]
    return hyper, roots, log_jacobian


def _constrained(z: Any, low: float, high: float, *, unit: float) -> tuple[Any, Any]:
    low, high, unit = np.array([low, high, unit], dtype=float)
    if np.isfinite(low) and np.isfinite(high):
        change = np.log(high - low) - pt.softplus(z) - pt.softplus(-z)
        return low + (high - low) * pt.sigmoid(z), change
    if np.isfinite(low):
        return low + unit * pt.exp(z), np.log(unit) + z
    if np.isfinite(high):
        return high - unit * pt.exp(z), np.log(unit) + z
    return unit * z, np.log(unit)


def _coef_rows(model: Hierarchy, sigma: Any, ridge_sd: Any) -> tuple[Any, Array]:
    """Return A and m, such that A @ (coef − m) is standard normal. A flat row is zero."""
    p = len(model.names)
    if model.ridge:
        return np.pad(ridge_root(model), (1, 0)) / ridge_sd, np.zeros(p)
    if len(model.base.coef.root):
        return model.base.coef.root / sigma, model.base.coef.mean
    mean, sd = np.transpose([model.normals.get(j, (0, np.inf)) for j in range(p)])
    return np.diag(1 / sd), mean


def rough_fit(model: Hierarchy) -> tuple[Array, Array, float]:
    """Return a place and a basis for a normal model's coefficients, and a size for σ."""
    X, y, weights = model.base.X, model.base.y, model.base.weights
    spread = np.sqrt(np.mean(weights * (y - np.average(y, weights=weights)) ** 2))
    size = model.known_sigma or spread or 1.0
    held, mean = _coef_rows(model, size, size * model.scales.get(RIDGE, 1.0))
    scale = np.sqrt(weights) / size
    q, r = np.linalg.qr(np.vstack([X * scale[:, None], held]))
    basis = np.linalg.inv(r)
    return basis @ (q.T @ np.concatenate([y * scale, held @ mean])), basis, size
