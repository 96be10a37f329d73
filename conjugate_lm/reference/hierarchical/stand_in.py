"""A normal model whose posterior is roughly that of another family's.

It only sets the coordinates in which NUTS moves. A poor one gives the same posterior, more slowly.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, special

from conjugate_lm.reference.hierarchical import dense, information
from conjugate_lm.reference.hierarchical.statement import Family, Hierarchy
from conjugate_lm.reference.problem import Array

_MOST_STEPS = 40


def normal_stand_in(model: Hierarchy) -> Hierarchy:
    """Replace the responses and weights with those of reweighted least squares."""
    if model.family.name == "normal":
        return model
    y, weights = _reweighted(model)
    base, g = replace(model.base, y=y, weights=weights), model.g
    if g and model.family.is_discrete:
        base, g = replace(base, coef=information.zellner(model, g)), None
    priors = {row: prior for row, prior in model.priors.items() if row not in model.family.rows}
    return replace(model, base=base, g=g, priors=priors, family=Family())


def _reweighted(model: Hierarchy) -> tuple[Array, Array]:
    """Fit the rows with every effect's sd at about 1. Return the last targets and weights."""
    X, y, family = model.base.X, model.base.y, model.family
    free = linalg.orth(X / np.maximum(np.abs(X).max(axis=0), 1e-300))
    effects = [Z / np.sqrt((Z**2).sum(axis=1).mean()) for Z in dense.effect_columns(model)]
    columns = np.column_stack([free, *effects])
    # A slight penalty on the free columns keeps them determined where weights vanish.
    penalty = np.diag(np.where(np.arange(columns.shape[1]) < free.shape[1], 1e-6, 1.0))

    if family.name == "binomial":
        eta = special.logit((y + 0.5) / (family.trials + 1))
    else:
        eta = np.log(y + 0.5) if family.is_discrete else y
    spread, leverage = 1.0, np.zeros(len(y))
    for step in range(_MOST_STEPS):
        residual, weights = _linearised(model, eta, spread, leverage)
        targets, root = eta + residual - family.offset, np.sqrt(weights)
        q = np.linalg.qr(np.vstack([columns * root[:, None], penalty]))[0][: len(y)]
        fitted, leverage = q @ (q.T @ (targets * root)) / root, (q**2).sum(axis=1)
        change = fitted + family.offset - eta
        if step and np.abs(change * root).max() < 1e-3 * (1 if family.is_discrete else spread**0.5):
            break
        eta = eta + (change.clip(-1, 1) if family.is_discrete else change)
        squares = weights @ (targets - fitted) ** 2 / max(len(y) - leverage.sum(), 1)
        spread = (spread * squares if family.is_discrete else squares) or spread
    return targets, weights


def _linearised(
    model: Hierarchy, eta: Array, spread: float, leverage: Array
) -> tuple[Array, Array]:
    """Return each row's working residual and weight. `spread` is σ², or the overdispersion².

    Half of the leverage is added to each count, as Firth does, so that no estimate is infinite.
    """
    y, family = model.base.y, model.family
    if family.name == "student_t":
        df, precisions = min(family.df or 4, 4), model.base.weights
        return y - eta, precisions * (df + 1) / (df + precisions * (y - eta) ** 2 / spread)
    eta = eta.clip(-30, 30)
    if family.name == "binomial":
        p, trials = special.expit(eta), family.trials + leverage
        weights = np.maximum(trials, 1) * p * special.expit(-eta)
        return (y + leverage / 2 - trials * p) / weights, weights
    mean, extra = np.exp(eta), spread * (family.name == "negative_binomial")
    return (y + leverage / 2) / mean - 1, mean / (1 + extra * mean)
