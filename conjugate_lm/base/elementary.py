"""exp and log1p, for formulas that serve both as numpy code and inside compiled loops.

In those loops they become polynomials, which unlike the C library's can be vectorised.
"""

import numpy as np

from conjugate_lm.base.inputs import Array

LARGEST_LOG = 700.0


def exp(x: Array) -> Array:
    """Return the exponential, held below overflow."""
    return np.exp(np.minimum(x, LARGEST_LOG))


def log1p(x: Array) -> Array:
    """Return log(1 + x), for x ≥ 0."""
    return np.log1p(x)
