"""Columns that stay the same when a variable's origin moves, or when its levels are renamed."""

from collections.abc import Iterator

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.formula.encoding import Encoding
from conjugate_lm.formula.parsed import Product


def centring(encoding: Encoding, columns: Array) -> Array:
    """Return T such that ``columns @ T`` are centred. Its determinant is 1.

    Each term loses its regression on the terms below it. Below x is the intercept, so x loses its
    mean. Below x² and x:f is x too, which is what a shift of x would add to them.
    """
    matrix = np.eye(columns.shape[1])
    for own, below in _from_the_lowest(encoding):
        if below:
            centred = columns @ matrix[:, below]
            matrix[:, own] -= matrix[:, below] @ _regression(columns[:, own], centred)
    return matrix


def standardising(encoding: Encoding, columns: Array) -> Array:
    """As `centring`, but each term's columns also become uncorrelated, with a mean square of 1.

    Another coding of a factor then only rotates them.
    """
    matrix, done = np.eye(columns.shape[1]), np.zeros_like(columns)
    for own, below in _from_the_lowest(encoding):
        # Those have unit size already, or are mere rounding, which must not be scaled up.
        slopes = np.linalg.lstsq(done[:, below], columns[:, own], rcond=1e-10)[0]
        left = columns[:, own] - done[:, below] @ slopes
        square = np.vstack([left / np.sqrt(len(left)), np.zeros((len(own), len(own)))])
        _, sds, axes = np.linalg.svd(square, full_matrices=False)
        # Nothing is left along an empty cell. Its scale affects no cell that has rows.
        size = np.abs(columns[:, own]).max() or 1.0
        is_left = sds > 1e-13 * size
        turn = axes.T / np.where(is_left, sds, size)
        matrix[:, own] = (matrix[:, own] - matrix[:, below] @ slopes) @ turn @ axes
        done[:, own] = left @ (turn * is_left) @ axes
    return matrix


def indicators(encoding: Encoding, columns: Array) -> tuple[list[int], Array, list[str]] | None:
    """Find a factor of three or more levels, whose contrasts depend on its baseline.

    Returns its positions with the intercept's, the matrix that turns those columns into one
    indicator for each level, and the indicators' names.
    """
    for term in encoding.terms:
        variable = encoding.variables.get(term.factors[0].name) if len(term.factors) == 1 else None
        if variable and variable.levels and len(variable.levels) > 2:
            at = [0, *encoding.positions[term.name]]
            coding = term.scale * variable.columns(np.arange(len(variable.levels)), reduced=True)
            coded = np.insert(np.asarray(coding, dtype=float), 0, columns[0, 0], axis=1)
            return at, np.linalg.inv(coded), variable.names(reduced=False)
    return None


def _from_the_lowest(encoding: Encoding) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the positions of each term's columns, and of those of the terms below it."""
    terms = [term for term in encoding.terms if term.name in encoding.positions]
    terms.sort(key=lambda term: (len(_reads(term)), not all(f.plain for f in term.factors)))
    pairs = [(_reads(term), list(encoding.positions[term.name])) for term in terms]
    for done, (reads, own) in enumerate(pairs):
        yield own, [at for lower, positions in pairs[:done] if lower <= reads for at in positions]


def _reads(term: Product) -> set[str]:
    return {name for factor in term.factors for name in factor.columns}


def _regression(columns: Array, on: Array) -> Array:
    # Unit columns keep the rank decision free of units.
    units = np.linalg.norm(on, axis=0).clip(1e-300)
    return np.linalg.lstsq(on / units, columns, rcond=None)[0] / units[:, None]
