"""Would the line fit better if it could bend? An F test for each way of bending it."""

import math

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.criticism.adequacy.checked_fit import (
    FLEXIBLE,
    Axis,
    CheckedFit,
    Finding,
    least_of,
    share_p_value,
    spelling,
    standardised,
)
from conjugate_lm.model import Residuals

_BATCH_VALUES = 8_000_000


def check(checked: CheckedFit) -> Finding:
    """Try a bend in each numeric predictor, and the square of the line (Tukey's test)."""
    residuals, design = checked.residuals, checked.design
    axes = [axis for axis in checked.predictors if axis.levels is None]
    line = None
    if len(checked.predictors) > 1 and residuals.coefficients is not None:
        line = Axis("the line", design.matrix @ residuals.coefficients)
        axes.append(line)

    tried: list[tuple[float, Axis]] = []
    size = max(1, _BATCH_VALUES // (2 * len(design.y)))
    curves = np.empty((min(size, len(axes)), 2, len(design.y)))
    for first in range(0, len(axes), size):
        batch = axes[first : first + size]
        for axis, own in zip(batch, curves):
            _fill(own, axis, axis is line)
        tried += zip(_p_values(residuals, curves[: len(batch)]), batch)
    tried = [(p_value, axis) for p_value, axis in tried if not math.isnan(p_value)]
    if not tried:
        return Finding(math.nan, "The model leaves no bend or interaction to try.")
    worst = min(tried, key=lambda pair: pair[0])[1]
    text = _of_the_line(checked) if worst is line else _of_a_predictor(worst)
    return Finding(least_of([p_value for p_value, _ in tried]), text, worst)


def _fill(curves: Array, axis: Axis, square_only: bool) -> None:
    """Write two columns that bend more than the model can along this axis."""
    if axis.width >= FLEXIBLE:
        distinct, ranks = np.unique(axis.values, return_inverse=True)
        waves = axis.width + np.array([[2], [3]])
        # With too few distinct values, these cosines would alias to slower ones.
        curves[:] = np.cos(np.pi * waves * (ranks + 0.5) / len(distinct)) * (waves < len(distinct))
        return
    square, cube = curves
    x = standardised(axis.values, out=cube)
    np.multiply(x, x, out=square)
    cube *= 0.0 if square_only else square


def _p_values(residuals: Residuals, curves: Array) -> list[float]:
    """Test each pair of columns, of shape (pairs, 2, n). One that adds nothing gets NaN."""
    whitened = residuals.whiten(curves.reshape(-1, curves.shape[-1]))
    explained = residuals.explained(whitened).reshape(len(curves), 2, -1)
    scores = (whitened @ residuals.residual).reshape(-1, 2)
    p_values = []
    for own, known, score in zip(whitened.reshape(curves.shape), explained, scores):
        whole = np.array([[a @ b for a in own] for b in own])
        sizes, directions = np.linalg.eigh(whole - known @ known.T)
        new = sizes > 1e-9 * whole.trace()
        share = ((score @ directions[:, new]) ** 2 / sizes[new]).sum() / residuals.squares
        p_values.append(share_p_value(share, new.sum(), residuals.df) if new.any() else math.nan)
    return p_values


def _of_a_predictor(axis: Axis) -> str:
    if axis.width >= FLEXIBLE:
        knots = max(10, 2 * (axis.width + 1))
        return (
            f"The response bends along {axis.name} more than the model can. "
            f"Write s({axis.name}, k={knots}) in place of its present curve."
        )
    return f"The response bends along {axis.name}. Add s({axis.name}) to the formula."


def _of_the_line(checked: CheckedFit) -> str:
    design, coefficients = checked.design, np.asarray(checked.residuals.coefficients)
    terms, positions = design.predictors.terms, design.predictors.positions
    columns = np.arange(len(coefficients))
    sizes = {
        spelling(term.factors[0]): np.std(design.matrix @ (coefficients * np.isin(columns, at)))
        for term in terms
        if len(term.factors) == 1 and (at := positions.get(term.name))
    }
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:2]
    is_new = len(largest) == 2 and all(len(term.factors) < 2 for term in terms)
    example = f", such as {':'.join(largest)}" if is_new else ""
    other = f"model {checked.transform}" if checked.transform else "transform the response"
    other = "" if checked.is_discrete else f", or {other}"
    return f"The terms' effects do not simply add up. Add an interaction{example}{other}."
