"""A hierarchy as one dense least-squares problem, at symbolic hyperparameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from conjugate_lm.reference.hierarchical import correlations, noise
from conjugate_lm.reference.hierarchical.statement import Hierarchy
from conjugate_lm.reference.problem import Array


def effect_columns(model: Hierarchy) -> list[Array]:
    """Return the columns of each term's effects, and then of each block's."""
    n = len(model.base.y)
    groups = [
        (np.eye(len(term.levels))[term.index, :, None] * term.Z[:, None, :]).reshape(n, -1)
        for term in model.groups
    ]
    return [*groups, *model.blocks.values()]


def whitened(
    model: Hierarchy, hyper: Mapping[str, Any], roots: Sequence[Any], columns: Array
) -> tuple[list[Any], Any]:
    """Return the columns of each term's and block's effects, and some other `columns`.

    The rows' errors are standard normal. So are the effects, given `roots` of their covariances.
    """
    rows = np.column_stack([*effect_columns(model), columns])
    if model.times is None and not model.unequal:
        white = pt.as_tensor(np.linalg.qr(rows * np.sqrt(model.base.weights)[:, None], mode="r"))
    else:
        sd, carry, previous = noise.links(model, hyper)
        white = (rows if carry is None else rows - carry[:, None] * rows[previous]) / sd[:, None]
    white /= noise.sigma(model, hyper)
    effects, start = [], 0
    for size, root in zip(model.linear_sizes[1:], roots, strict=True):
        own = white[:, start : start + size].reshape((-1, root.shape[0]))
        effects.append(pt.dot(own, root).reshape((-1, size)))
        start += size
    return effects, white[:, start:]


def zellner_root(model: Hierarchy, hyper: Mapping[str, Any], g: float) -> Any:
    """Return a triangle A, such that A @ slopes is standard normal under the g-prior.

    With Ω the covariance of y given the coefficients, g AᵀA is the inverse of the slopes' block
    of (Xᵀ Ω⁻¹ X)⁻¹.
    """
    roots = [correlations.covariance_root(term, hyper) for term in model.groups]
    roots += [hyper[f"sd({name})"][None, None] for name in model.blocks]
    basis, triangle = np.linalg.qr(model.base.X)
    effects, left = whitened(model, hyper, roots, basis)
    if effects:
        # Xᵀ Ω⁻¹ X is the penalised sum of squares that the effects leave of X. Summing it loses
        # fewer digits than Woodbury's difference does.
        Z = pt.concatenate(effects, axis=1)
        lower = pt.linalg.cholesky(Z.T @ Z + np.eye(sum(model.linear_sizes[1:])))
        fitted = pt.linalg.cho_solve((lower, True), Z.T @ left)
        left = pt.concatenate([left - Z @ fitted, fitted])
    return pt.linalg.cholesky(left.T @ left).T[1:, 1:] @ (triangle[1:, 1:] / np.sqrt(g))
