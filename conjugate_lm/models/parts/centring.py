"""Columns that stay the same when a variable's origin moves, or when its levels are renamed."""

import numpy as np

from conjugate_lm.core.inputs import Array
from conjugate_lm.formula.encoding import Encoding
from conjugate_lm.formula.terms import Term


def centring(encoding: Encoding, columns: Array) -> Array:
    """Return T such that ``columns @ T`` are centred. Its determinant is 1.

    Each term loses its regression on the terms below it. Below x is the intercept, so x loses its
    mean. Below x² and x:f is x too, which is what a shift of x would add to them.
    """
    terms = [term for term in encoding.terms if term.name in encoding.positions]
    terms.sort(key=lambda term: (len(_reads(term)), not all(f.plain for f in term.factors)))
    matrix = np.eye(columns.shape[1])
    for done, term in enumerate(terms):
        lower = [each for each in terms[:done] if _reads(each) <= _reads(term)]
        if below := [at for each in lower for at in encoding.positions[each.name]]:
            own, centred = encoding.positions[term.name], columns @ matrix[:, below]
            matrix[:, own] -= matrix[:, below] @ _regression(columns[:, own], centred)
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


def _reads(term: Term) -> set[str]:
    return {name for factor in term.factors for name in factor.columns}


def _regression(columns: Array, on: Array) -> Array:
    # Unit columns keep the rank decision free of units.
    units = np.linalg.norm(on, axis=0).clip(1e-300)
    return np.linalg.lstsq(on / units, columns, rcond=None)[0] / units[:, None]
