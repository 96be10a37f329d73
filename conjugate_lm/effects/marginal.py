"""`means` and `slopes`: the population's line and its derivative, on the reference grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from conjugate_lm.base import Array, InputError
from conjugate_lm.effects.derivative import derivative
from conjugate_lm.effects.estimates import Estimates
from conjugate_lm.fitting.fitted import Fitted
from conjugate_lm.formula import Design, Encoding, find_name
from conjugate_lm.formula.aliasing import Aliasing
from conjugate_lm.formula.grid import Grid, require_variable, stated_values
from conjugate_lm.model import SpecialTerm, design_of, solution_of

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class _Columns:
    """Some columns of the line: an ordinary term's own, or what a special term makes of them."""

    design: Design
    term: Encoding
    special: SpecialTerm | None = None

    @property
    def width(self) -> int:
        return self.special.width if self.special else len(self.term.names)

    def __call__(self, frame: pd.DataFrame) -> Array:
        X = self.design.encode(self.term, frame)
        return self.special.basis(X) if self.special else X


def means(
    fit: Fitted,
    variable: str | Sequence[str],
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    average: str = "equal",
) -> Estimates:
    """Return the mean response at each level of a variable, adjusted for the other predictors.

    Parameters
    ----------
    fit : Fit or the result of `clm.average`
    variable : str or list of str
        A column, several, or a term such as ``"a:b"``. A number is taken at the values in `at`;
        failing that, at both its values if it has two, and otherwise at its mean.
    by : str or list of str, optional
        Variables within whose levels `Estimates.pairs` compares.
    at : dict of column to a value or a list, optional
        The values to use. Those of a column outside `variable` and `by` are averaged over.
    average : {"equal", "observed"}
        "equal" weights the levels of other factors equally, and holds other numbers at their
        means. "observed" sets `variable`, `by` and `at` in every row of the data, and averages.

    Returns
    -------
    Estimates
        With one row for each combination of `variable` and `by`.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("body_mass_g ~ species * sex", clm.datasets.load("penguins"))
    >>> clm.means(fit, "sex").pairs().summary()["mean"].round(1).to_dict()
    {'male - female': 630.5}
    """
    design = design_of(fit)
    compared = _variables(design, variable)
    if not compared:
        raise InputError(f"variable is {variable!r}. Name a predictor.")
    grid = Grid(design, [*compared, *_variables(design, by)], at, average)
    line = _estimable(fit, grid, grid.X, "the mean")
    rows = np.hstack([line, *(grid.average(each.term.columns, each) for each in _specials(fit))])
    title = f"Mean of {design.response.names[0]}"
    return Estimates(title, _note(grid), False, solution_of(fit), rows, grid.cells, len(compared))


def slopes(
    fit: Fitted, variable: str, by: Names = None, at: Mapping[str, Any] | None = None
) -> Estimates:
    """Return the derivative of the mean response, through every term that reads a column.

    It is averaged over all the data's rows, with `by` and `at` set in each.

    Parameters
    ----------
    fit : Fit or the result of `clm.average`
    variable : str
        A numeric column.
    by : str or list of str, optional
        Variables with a slope for each level, which `Estimates.pairs` compares.
    at : dict of column to a value or a list, optional
        Values to fix, of `variable` or of others. Each value in a list gets its own row.

    Returns
    -------
    Estimates
        With one row for each combination of `by` and `at`.

    Examples
    --------
    >>> import conjugate_lm as clm
    >>> fit = clm.lm("foodexp ~ log(income)", clm.datasets.load("engel"))
    >>> clm.slopes(fit, "income", at={"income": [500, 2000]}).summary()["mean"].round(2).tolist()
    [1.14, 0.29]
    """
    design = design_of(fit)
    side = design.whole.predictors
    _require_number(design, variable)
    compared, stated = _variables(design, by), stated_values(design, at)
    varied = [name for name, values in stated.items() if len(values) > 1 or name == variable]
    shown = [*compared, *(name for name in varied if name not in compared)]
    grid = Grid(design, shown, stated, "observed")
    terms = [_Columns(design, side.part([term])) for term in side.terms]
    line = np.hstack([_slope(grid, each, variable) for each in terms])
    line = _estimable(fit, grid, line, f"the slope along {variable}")
    rows = np.hstack([line, *(_slope(grid, each, variable) for each in _specials(fit))])
    title = f"Slope of {design.response.names[0]} along {variable}"
    cells = grid.cells if shown else pd.DataFrame({"slope": [variable]})
    count = len(compared or cells.columns)
    return Estimates(title, _note(grid), True, solution_of(fit), rows, cells, count)


def _variables(design: Design, given: Any) -> list[str]:
    """Return the columns behind some names, each of a column, a term, or columns joined by ':'."""
    side, found = design.predictors, []
    terms = {term.name: term for term in side.terms if term.factors}
    for name in [] if given is None else given if pd.api.types.is_list_like(given) else [given]:
        if not isinstance(name, str) or name in design.formula.line_columns:
            found.append(name)
        elif term := terms.get(find_name(name, list(terms))):
            found += side.part([term]).columns
        else:
            found += [part.strip() for part in name.split(":")]
    return found


def _require_number(design: Design, variable: str) -> None:
    require_variable(design, variable)
    variables = [each for side in design.schema.line for each in side.variables.values()]
    readers = [each for each in variables if variable in each.expression.columns]
    if design.is_categorical(variable) or all(each.levels is not None for each in readers):
        raise InputError(
            f"The model takes {variable!r} as categories, so it has no slope. Compare its levels "
            f"with clm.means(fit, {variable!r}).pairs()."
        )


def _specials(fit: Fitted) -> list[_Columns]:
    solution = solution_of(fit)
    return [_Columns(solution.design, term.encoding, term) for term in solution.model.specials]


def _slope(grid: Grid, columns: _Columns, x: str) -> Array:
    """Return the derivative of some columns, averaged in each cell."""
    readers = [factor for factor in columns.term.factors if x in factor.columns]
    if not readers:
        return np.zeros((len(grid.cells), columns.width))
    if len(readers) == 1 and readers[0].plain and not columns.special:
        # The columns are proportional to x.
        others = [name for name in columns.term.columns if name != x]
        return grid.average(others, lambda frame: columns(frame.assign(**{x: 1.0})))
    return grid.average(columns.term.columns, partial(derivative, columns, x, grid.design.frame))


def _note(grid: Grid) -> str:
    population = "For the population: group effects are at zero." * bool(grid.design.formula.groups)
    return f"{grid.sentence} {population}".strip()


def _estimable(fit: Fitted, grid: Grid, rows: Array, wanted: str) -> Array:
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
