"""Refusing a cell about which only the prior has anything to say."""

import numpy as np

from conjugate_lm.base.inputs import Array
from conjugate_lm.beliefs.belief import Belief, state_of
from conjugate_lm.engines.conjugate.solution import ConjugateSolution
from conjugate_lm.engines.integrated.solution import IntegratedSolution
from conjugate_lm.fitting.fitted import Fitted, solution_of
from conjugate_lm.formula.aliasing import Aliasing
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.grid import Grid
from conjugate_lm.models.earlier import PowerPrior


def estimable(fit: Fitted, grid: Grid, rows: Array, wanted: str) -> Array:
    """Return each cell's row in the fit's own columns, if it is a combination of the data's."""
    whole = grid.design.whole
    if not _rests_on_earlier_rows(fit) and (judged := _judged_columns(whole)):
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


def _rests_on_earlier_rows(fit: Fitted) -> bool:
    """Whether the prior came from other data, which may have had the cells that these lack."""
    solution = solution_of(fit)
    if not isinstance(solution, ConjugateSolution | IntegratedSolution):
        return False
    if solution.origin.recipe is not None:
        return isinstance(solution.origin.recipe, PowerPrior)
    return isinstance(solution.prior, Belief) and not state_of(solution.prior).stated
