"""Coordinates for an intercept and a slope whose priors speak of an x = 0 far from the data.

The sd at x = 0, the sd at the mean of x, and the slope's sd times that mean are the sides of a
triangle. The prior bears on the first and third, and the data on the second and third. Where one
side is short the other two are nearly equal, so the posterior is a thin funnel in the sides' logs.
Written as p + q, q + r and p + r, the sides have no constraint, and log p, log q, log r no funnel.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.model import Hyperparameter

# Nearer than this many sds of x, the rows of the summary serve as coordinates.
_FAR = 3.0


@dataclass(frozen=True)
class Triangle:
    """`positions` are those of the intercept's sd, the slope's sd and their correlation."""

    positions: list[int]
    mean: float
    sd: float

    # The directions in which one side of the triangle shrinks, or all three do.
    DIAGONALS: ClassVar[Array] = np.array([[1.0, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]])

    def suits(self, hyperparameters: Sequence[Hyperparameter], sigma: float) -> bool:
        """Whether x = 0 is far, and the priors' ranges leave room for a funnel."""
        intercept, slope, correlation = (hyperparameters[at].range for at in self.positions)
        is_open = intercept.lower == slope.lower == 0 and correlation[:2] == (-1, 1)
        has_room = min(intercept.upper, slope.upper * abs(self.mean)) > 10 * sigma
        return abs(self.mean) > _FAR * self.sd and is_open and has_room

    def placed(self, points: Array, units: Array) -> tuple[Array, Array]:
        """Return the sds in their `units` and the correlation; and terms of the log Jacobian."""
        p, q, r = np.exp(points.T)
        at_zero, at_mean, slope = p + q, q + r, p + r
        correlation = math.copysign(1, self.mean) * (2 * q * r / at_zero / slope - 1)
        values = np.column_stack([at_zero, slope / abs(self.mean), correlation]) * units
        factors = np.column_stack([2 / at_zero, 1 / slope / abs(self.mean), at_mean])
        return values, (points + np.log(factors * units)).real

    def starts(self, typical: float) -> Array:
        """Return points where the slopes hardly vary across the data, and where they do."""
        reach = 2 * abs(self.mean) / self.sd
        return np.log(typical / 2 * np.array([[1, 1, 1], [reach, 1, 1]]))
