"""From a stated mean and covariance, or precision, to a factor."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from conjugate_lm.base import Array, InputError
from conjugate_lm.base.inputs import finite_array
from conjugate_lm.linalg import Factor, triangularise

# Room for a matrix that came out of an inversion.
_ASYMMETRY = 1e-8


def stated_arrays(mu: ArrayLike, name: str, spread: ArrayLike) -> dict[str, Array]:
    """Return `mu` as a vector, and `spread` (V or precision) as a diagonal or symmetric matrix."""
    mu, spread = finite_array("mu", mu), finite_array(name, spread)
    if mu.ndim > 1:
        raise InputError(f"mu must be a number or a vector, but has shape {mu.shape}. Flatten it.")
    sizes = {*mu.shape, *spread.shape}
    if not sizes:
        raise InputError(
            f"mu and {name} are both scalars, so the number of coefficients is not known. "
            "Give one of them in full, such as mu=np.zeros(p)."
        )
    if len(sizes) > 1 or spread.ndim > 2 or 0 in sizes:
        raise InputError(
            f"mu has shape {mu.shape} and {name} has shape {spread.shape}. For p coefficients "
            f"give mu as a number or (p,), and {name} as a number, (p,) or (p, p)."
        )
    p = sizes.pop()
    if spread.ndim == 2:
        scale = np.sqrt(np.abs(spread.diagonal()))
        if (np.abs(spread - spread.T) > _ASYMMETRY * np.outer(scale, scale)).any():
            raise InputError(
                f"{name} is not symmetric. Check it, and if the difference is only rounding, "
                f"pass ({name} + {name}.T) / 2."
            )
        spread = (spread + spread.T) / 2
    else:
        spread = np.full(p, spread)
    return {"mu": np.full(p, mu), name: spread}


def stated_factor(stated: dict[str, Array]) -> Factor:
    """Return the factor of the quadratic form (b - mu)ᵀ precision (b - mu)."""
    root = _root_of_inverse(stated["V"]) if "V" in stated else _root(stated["precision"])
    p = len(stated["mu"])
    matrix = np.zeros((p + 1, p + 1), order="F")
    matrix[: len(root), :p] = root
    matrix[: len(root), p] = root @ stated["mu"]
    return Factor.unshifted(matrix)


def _root_of_inverse(V: Array) -> Array:
    if V.ndim == 1 and (V > 0).all():
        return np.diag(V**-0.5)
    if V.ndim == 2:
        # Reversing the order gives V = U Uᵀ with U upper triangular, so U⁻¹ is the root wanted.
        lower, failed = lapack.dpotrf(V[::-1, ::-1], lower=True)
        if not failed and (lower.diagonal() ** 2 > _rounding(V) * V.diagonal()[::-1]).all():
            return lapack.dtrtri(lower[::-1, ::-1])[0]
    raise InputError(
        "V is not positive definite: some direction has zero or negative variance. Check its "
        "entries. For a flat direction use from_precision, with precision 0 there."
    )


def _root(precision: Array) -> Array:
    indefinite = InputError(
        "precision is not positive semi-definite: some direction has negative precision. "
        "Check its entries; 0 makes a direction flat."
    )
    diagonal = precision if precision.ndim == 1 else precision.diagonal()
    if (diagonal < 0).any():
        raise indefinite
    if precision.ndim == 1 or not precision.any():
        return np.diag(np.sqrt(diagonal))
    held = diagonal > 0
    if precision[~held].any():
        raise indefinite
    scale = np.sqrt(diagonal[held])
    values, vectors = np.linalg.eigh(precision[np.ix_(held, held)] / np.outer(scale, scale))
    noise = _rounding(precision) * values[-1]
    if values[0] < -100 * noise:
        raise indefinite
    kept = values > noise
    rows = np.zeros((kept.sum(), len(precision)))
    rows[:, held] = (vectors[:, kept] * np.sqrt(values[kept])).T * scale
    return triangularise(rows)


def _rounding(matrix: Array) -> float:
    return 2 * len(matrix) * float(np.finfo(float).eps)
