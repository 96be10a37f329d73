"""Refusing a cell about which only the prior has anything to say."""

import numpy as np

from conjugate_lm.base.inputs import Array
from conjugate_lm.fitting.fitted import Fitted
from conjugate_lm.formula.aliasing import Aliasing
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.grid import Grid
from conjugate_lm.model.solution import solution_of


def estimable(fit: Fitted, grid: Grid, rows: Array, wanted: str) -> Array:
    """Return each cell's row in the fit's own columns, if it is a combination of the data's."""
    whole = grid.design.whole
    if not solution_of(fit).model.prior.from_earlier_rows and (judged := _judged_columns(whole)):
        grid.determined(rows, wanted, Aliasing.of(whole.root, np.array(judged)))
    return grid.determined(rows, wanted)


def _judged_columns(design: Design) -> list[int]:
    """With more columns than rows the prior is meant to help, so only the factors are judged."""
    side, (rows, p) = design.predictors, design.matrix.shape
    return [
        column
        for term in side.terms
        if rows >= p or all(side.variables[f.name].levels is not None for f in term.factors)
        for column in side.positions.get(term.name, [])
    ]
