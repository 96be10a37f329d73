"""The penalised part of s(x), from its definition."""

import numpy as np
from scipy.interpolate import make_interp_spline

from conjugate_lm.reference.problem import Array


def columns(x: Array, k: int) -> Array:
    """Return columns whose squared coefficients add up to a multiple of ∫ f″².

    f is a natural cubic spline, with k knots at quantiles of the distinct values. It has no part
    along 1 or x, and the rows' mean squared length is 1.
    """
    distinct = np.unique(x)
    knots = np.quantile(distinct, np.linspace(0, 1, min(k, len(distinct))))
    x, knots = ((values - knots[0]) / np.ptp(knots) for values in (x, knots))
    # One spline for each inner knot: 1 there, and 0 at the others.
    splines = make_interp_spline(knots, np.eye(len(knots))[:, 1:-1], bc_type="natural")

    # f″² is quadratic between knots, so two Gauss points in each gap integrate it exactly.
    half = np.diff(knots) / 2
    curvature = [
        splines(knots[:-1] + half * (1 + side / np.sqrt(3)), 2) * np.sqrt(half)[:, None]
        for side in (-1, 1)
    ]
    columns = splines(x) @ np.linalg.inv(np.linalg.qr(np.vstack(curvature), mode="r"))

    line = np.column_stack([np.ones(len(x)), x])
    columns -= line @ np.linalg.lstsq(line, columns, rcond=None)[0]
    return columns / np.sqrt((columns**2).sum(axis=1).mean())
