"""The result of `means` and `slopes`: labelled functions of a fit's coefficients."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from conjugate_lm.base import Array, InputError
from conjugate_lm.base.presentation import Block, Displayed
from conjugate_lm.distributions import Frozen, Marginals, freeze
from conjugate_lm.fitting import tables
from conjugate_lm.formula import label
from conjugate_lm.formula.grid import MAX_CELLS


@dataclass(frozen=True, repr=False, eq=False)
class Estimates(Displayed):
    """Means, slopes, or differences between them.

    Attributes
    ----------
    title : str
        What is estimated, such as "Mean of log(wage)".
    note : str
        What was averaged over or held.
    is_change : bool
        Whether these are slopes or differences, for which zero means no effect.
    """

    title: str
    note: str
    is_change: bool
    # Turns `_rows`, and whether they are a change, into their distributions.
    _combine: Callable[[Array, bool], Marginals]
    _rows: Array
    # Every combination of some variables, of which `pairs` compares the first `_compared`.
    _cells: pd.DataFrame
    _compared: int

    @cached_property
    def _marginals(self) -> Marginals:
        return self._combine(self._rows, self.is_change)

    @property
    def distribution(self) -> Frozen:
        """A frozen distribution of shape (m,), in the summary's order. Its draws are joint."""
        return freeze(self._marginals)

    def summary(self, prob: float = 0.95, rope: tuple[float, float] | None = None) -> pd.DataFrame:
        """Tabulate each estimate.

        Parameters
        ----------
        prob : float, default 0.95
            Probability of the equal-tailed intervals.
        rope : (low, high), optional
            A region of practical equivalence. It adds p_rope, the probability of lying in it.

        Returns
        -------
        DataFrame of shape (m, 5), or (m, 6) with `rope`
            The columns of `Fit.summary`, indexed by level.
        """
        index, each = pd.MultiIndex.from_frame(self._cells), self._marginals
        table = pd.DataFrame(
            tables.describe(each, prob),
            index if index.nlevels > 1 else index.get_level_values(0),
            tables.SUMMARY_COLUMNS,
        )
        if rope is not None:
            low, high = _ends(rope)
            # Subtracting in the nearer tail keeps the digits of a small probability.
            above, below = each.sf(low), each.cdf(high)
            table["p_rope"] = np.where(above < below, above - each.sf(high), below - each.cdf(low))
        return table

    def pairs(self) -> "Estimates":
        """Return each later level less each earlier one, in rows such as "B - A".

        Means are compared within each level of ``by``, and slopes between its levels.

        Returns
        -------
        Estimates
        """
        cells, compared = self._cells, list(self._cells.columns[: self._compared])
        levels = cells[compared].drop_duplicates()
        count, within = len(levels), len(cells) // len(levels)
        if count < 2:
            raise InputError(
                "There is only one level, and so no pair. Ask for the means of a factor or the "
                "slopes by one, or give several values in at=."
            )
        if (size := math.comb(count, 2) * within) > MAX_CELLS:
            raise InputError(
                f"There would be {size:,} pairs, and the limit is {MAX_CELLS:,}.",
                "Choose some levels with at=.",
                "Choose a term with fewer levels.",
            )
        first, second = np.triu_indices(count, 1)
        rows = self._rows.reshape(count, within, -1)
        names = [_level_name(level) for level in levels.itertuples(index=False)]
        labels = pd.DataFrame(
            {":".join(compared): [f"{names[j]} - {names[i]}" for i, j in zip(first, second)]}
        )
        return replace(
            self,
            title=f"Difference in {self.title[0].lower()}{self.title[1:]}",
            is_change=True,
            _rows=(rows[second] - rows[first]).reshape(size, -1),
            _cells=labels.join(cells.drop(columns=compared).iloc[:within], how="cross"),
            _compared=1,
        )

    def _blocks(self) -> list[Block]:
        return blocks(self, 0.95)


def blocks(estimates: Estimates, prob: float) -> list[Block]:
    """Return the title, the table and the note, for printing."""
    shown: list[Block] = [f"{estimates.title}; {100 * prob:g}% intervals", estimates.summary(prob)]
    return [*shown, estimates.note] if estimates.note else shown


def _level_name(level: tuple[Any, ...]) -> str:
    name = ", ".join(map(label, level))
    return f"({name})" if len(level) > 1 or " - " in name else name


def _ends(rope: Any) -> tuple[float, float]:
    ends = list(rope) if pd.api.types.is_list_like(rope) else []
    if len(ends) == 2 and all(isinstance(end, numbers.Real) for end in ends) and ends[0] < ends[1]:
        return float(ends[0]), float(ends[1])
    raise InputError(f"rope is {rope!r}. Give two numbers (low, high), with low below high.")
