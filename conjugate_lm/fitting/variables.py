"""The columns that a prediction depends on: predictors, groupings, and those behind the noise."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from conjugate_lm.base import inputs
from conjugate_lm.base.errors import InputError
from conjugate_lm.formula.design import Design
from conjugate_lm.formula.grid import chosen_levels, stated_values
from conjugate_lm.formula.levels import Levels
from conjugate_lm.formula.terms import Term, factors_of


class Variables:
    """A design's variables. `beside` are those that the group effects or the noise read."""

    def __init__(self, design: Design) -> None:
        self._design, terms = design, design.terms
        self._predictors = design.predictors.columns
        self.effects = _columns(term for group in terms.groups for term in group.effects)
        self.beside = list(dict.fromkeys(self.effects + _columns(terms.spread)))
        self.groupings = _columns(group.by for group in terms.groups)
        self.names = list(dict.fromkeys([*self._predictors, *self.beside, *self.groupings]))

    def column(self, name: str) -> pd.Series:
        return (self._design.columns if name in self._predictors else self._design.frame)[name]

    def is_categorical(self, name: str) -> bool:
        if name in self._predictors:
            return self._design.predictors.is_categorical(name)
        labels = {*self._design.terms.labels, *self.groupings}
        return name in labels or self.column(name).dtype.kind not in "fiu"

    def levels(self, name: str) -> list[Any]:
        """Return a column's distinct values, in order."""
        if name in self._predictors:
            return self._design.predictors.levels(name)
        return Levels.of(self.column(name)).values

    def horizontal(self, x: str | None) -> str:
        """Return the column to plot along: the one asked for, or else the first numeric one."""
        if not self.names:
            raise InputError("The model has no predictor to plot along. Use clm.plot.posterior.")
        x = x or min(self._predictors or self.names, key=self.is_categorical)
        inputs.choice("x", x, self.names)
        return x

    def stated(self, at: Mapping[str, Any] | None) -> dict[str, list[Any]]:
        """Check ``at=``, and return a list of values for each variable in it."""
        if not isinstance(at, Mapping):
            return stated_values(self._design, at)
        others = [name for name in at if name in self.names and name not in self._predictors]
        stated = stated_values(self._design, {n: at[n] for n in at if n not in others})
        for name in others:
            values = list(at[name]) if pd.api.types.is_list_like(at[name]) else [at[name]]
            if not values:
                raise InputError(f"at[{name!r}] is empty. Give a value, or a list of values.")
            if self.is_categorical(name):
                values = chosen_levels(name, values, self.levels(name))
            else:
                inputs.finite_array(f"at[{name!r}]", values)
            stated[name] = list(dict.fromkeys(values))
        return stated

    def unaveraged(self) -> dict[str, Any]:
        """Return a value for each variable that the reference grid cannot set for us.

        A spread cannot be averaged over levels, and a number that makes labels has no label for
        its mean.
        """
        held = {}
        for name in self.beside:
            column = self.column(name)
            held[name] = column.mode()[0] if self.is_categorical(name) else float(column.mean())
        for variable in self._design.predictors.variables.values():
            for name in [] if variable.levels is None else variable.expression.columns:
                if not self.is_categorical(name):
                    held[name] = self.column(name).quantile(interpolation="lower")
        return held


def _columns(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(name for factor in factors_of(terms) for name in factor.columns))
