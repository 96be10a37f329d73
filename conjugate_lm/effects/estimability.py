"""Refusing a cell about which only the prior has anything to say."""

import itertools

import numpy as np

from conjugate_lm.core.belief import Belief, state_of
from conjugate_lm.core.errors import InputError
from conjugate_lm.core.inputs import Array, listing
from conjugate_lm.core.rank import find_dependence
from conjugate_lm.core.stats import totals_of
from conjugate_lm.core.triangular import triangularise
from conjugate_lm.fitting.fitted import Fitted, solution_of
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.grid import Grid
from conjugate_lm.models.conjugate import ConjugateSolution
from conjugate_lm.models.earlier import PowerPrior
from conjugate_lm.models.integrated.solution import IntegratedSolution


def require_estimable(fit: Fitted, grid: Grid, rows: Array, wanted: str) -> None:
    """Raise unless each of `rows`, of shape (cells, p), is a combination of the data's rows."""
    if _rests_on_earlier_rows(fit) or not (judged := _judged_columns(grid.design)):
        return
    free, combinations = find_dependence(triangularise(data_root(grid.design)[:, judged]))
    rows = rows[:, judged]
    gap = np.abs(rows[:, ~free] - rows[:, free] @ combinations)
    beyond = gap > 1e-8 * (np.abs(rows[:, ~free]) + np.abs(rows[:, free]) @ np.abs(combinations))
    if beyond.any():
        cell = int(np.argmax(beyond.any(axis=1)))
        names = np.array(grid.design.predictors.names)[judged][~free][beyond[cell]]
        place = f" at {grid.name(cell)}" if grid.shown else ""
        raise InputError(
            f"The data cannot estimate {wanted}{place}: {_empty_cell(grid, cell)}only the prior "
            f"sets {listing(names)} apart from the other coefficients.",
            "Leave that cell out with at=, or drop the term.",
            "Drop that term.",
        )


def data_root(design: Design) -> Array:
    """Return the triangular factor of the weighted design matrix."""
    return totals_of(design.stats).factor.raw()[: design.matrix.shape[1], :-1]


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


def _empty_cell(grid: Grid, cell: int) -> str:
    """Name a combination of levels that the cell needs and the data lack, if there is one."""
    design, side = grid.design, grid.design.predictors
    for term in side.terms:
        factors = [name for name in side.part([term]).columns if side.is_categorical(name)]
        seen = set(design.frame[factors].drop_duplicates().itertuples(index=False, name=None))
        needed = [
            [grid.cells[name].iloc[cell]]
            if name in grid.shown
            else grid.values.get(name) or side.levels(name)
            for name in factors
        ]
        for levels in itertools.product(*needed) if factors else []:
            if levels not in seen:
                return f"no row has {', '.join(f'{n} = {v}' for n, v in zip(factors, levels))}, so "
    return ""
