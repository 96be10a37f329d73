"""s(x): a natural cubic spline, whose bends are shrunk by a learnt amount."""

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.interpolate import CubicSpline

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array
from conjugate_lm.formula import limits
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.terms import SmoothTerm
from conjugate_lm.models.parts.part import Hyperparameter, Part, typical_noise


class Smooth(Part):
    """What a smooth adds to its linear part.

    Independent normal coefficients on its columns penalise the integral of the squared second
    derivative. The columns are uncorrelated with x and average zero in the training rows, and are
    scaled so that their sd is the typical distance of the curve from its line.
    """

    def __init__(self, term: SmoothTerm, design: Design) -> None:
        self.name, encoding = f"s({term.x.name})", design.predictors
        positions = encoding.positions.get(term.x.name, [])
        if len(positions) != 1 or encoding.variables[term.x.name].levels is not None:
            raise InputError(f"{self.name} needs one numeric column. Convert it, or drop the s().")
        self.linear_term, self._position = term.x.name, positions[0]
        x = design.X[:, self._position]
        distinct = np.sort(pd.unique(x))
        if len(distinct) < 3:
            raise InputError(f"{self.name} needs at least 3 distinct values. Drop the s().")
        limits.require_room_for_term(self.name, term.knots, len(x))
        self._origin, self._span = distinct[0], np.ptp(distinct)
        levels = np.linspace(0, 1, min(term.knots, len(distinct)))
        knots = np.quantile((distinct - self._origin) / self._span, levels)

        heights = _unit_bends(knots)
        unit = (x - self._origin) / self._span
        raw = CubicSpline(knots, heights, bc_type="natural")(unit)
        line = np.polynomial.polynomial.polyfit(unit, raw, 1)
        raw -= line[0] + np.outer(unit, line[1])
        size = np.sqrt((raw**2).sum(axis=1).mean())
        heights = (heights - line[0] - np.outer(knots, line[1])) / size
        self._spline, self.width = CubicSpline(knots, heights, bc_type="natural"), raw.shape[1]
        name = f"sd({self.name})"
        self.hyperparameters = [Hyperparameter.sd(name, raw / size, typical_noise(design))]

    def columns(self, X: Array) -> Array:
        """Return the columns for rows of the design matrix."""
        return self.bends(X[:, self._position])

    def bends(self, x: Array) -> Array:
        """Return the columns at values of the linear term. They go on linearly past the data."""
        unit = (x - self._origin) / self._span
        inside = unit.clip(0, 1)
        return self._spline(inside) + (unit - inside)[:, None] * self._spline(inside, 1)

    def precision(self, values: Array) -> Array:
        """Return each column's prior precision, of shape (nodes, width)."""
        return np.repeat(values**-2.0, self.width, axis=1)


def _unit_bends(knots: Array) -> Array:
    """Return heights at the knots of splines whose second derivatives are orthonormal."""
    gaps = np.diff(knots)
    # The second derivative is linear between knots. This matrix gives the integral of its square
    # from its values at the inner knots, and also the changes in the chords' slopes there.
    inner = (
        np.diag(gaps[:-1] + gaps[1:]) / 3 + (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
    )
    slopes = np.cumsum(linalg.cholesky(inner, lower=True), axis=0)
    return np.pad(np.cumsum(slopes * gaps[1:, None], axis=0), ((2, 0), (0, 0)))
