"""Noise whose log sd is linear in some terms."""

import math
from typing import Any

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.formula.design import Design
from conjugate_lm.linalg.rank import find_dependence
from conjugate_lm.linalg.triangular import triangularise
from conjugate_lm.models.parts.centring import centring
from conjugate_lm.models.parts.part import Flat, Hyperparameter, Part, Range


class Unequal(Part):
    """Row i has noise sd σ exp(columns[i] @ values), before its weight.

    The columns are centred, so this σ is the one at the mean of the terms.
    """

    def __init__(self, design: Design) -> None:
        assert design.spread is not None
        self.encoding = design.spread
        with_ones = self.encoding.encode(design.frame, training=True)
        names, self._columns = np.array(self.encoding.names), with_ones[:, 1:]
        free = find_dependence(triangularise(with_ones)).free
        if len(names) == 1 or not free.all():
            raise InputError(
                f"errors.unequal needs terms that vary, each in its own way, but has "
                f"{listing(names[~free]) or 'none'}. Name a column that the spread changes with."
            )
        self._names, self._means = names[1:], self._columns.mean(axis=0)
        self._use_basis(centring(self.encoding, with_ones)[1:, 1:])

    def _use_basis(self, basis: Array) -> None:
        self._basis = basis
        sizes = np.ptp((self._columns - self._means) @ basis, axis=0)
        self.hyperparameters = [
            Hyperparameter(f"log_sigma({name})", Range(-math.inf, math.inf, 1 / size), Flat(), 0.0)
            for name, size in zip(self._names, sizes)
        ]

    def with_prior(self, position: int, prior: Any, sigma: float) -> None:
        if not any(each.stated for each in self.hyperparameters):
            self._use_basis(np.eye(len(self._names)))
        super().with_prior(position, prior, sigma)

    def columns(self, frame: pd.DataFrame, training: bool) -> Array:
        """Return the terms' centred columns, of shape (rows, hyperparameters)."""
        return (self.encoding.encode(frame, training)[:, 1:] - self._means) @ self._basis

    def reported(self, values: Array) -> Array:
        return values @ self._basis.T

    def log_growth(self, values: Array) -> Array:
        """Return the log of σ at the mean of the terms over σ where they are zero."""
        return self.reported(values) @ self._means

    def require_large_groups(self, design: Design) -> None:
        """Raise if the coefficients can fit all of some level exactly, leaving no noise to see."""
        if all(each.stated for each in self.hyperparameters):
            return
        for term in self.encoding.terms:
            variables = [self.encoding.variables[factor.name] for factor in term.factors]
            columns = [name for variable in variables for name in variable.expression.columns]
            if columns and all(map(self.encoding.is_categorical, columns)):
                for level, rows in design.frame.groupby(columns, observed=True).indices.items():
                    X = design.X[rows]
                    if len(X) <= X.shape[1] and np.linalg.matrix_rank(X) == len(X):
                        raise InputError(
                            f"The noise group {listing([level])} of {term.name} has {len(X)} "
                            f"row{'s' * (len(X) > 1)}, too few for a variance of its own. Merge it "
                            "with another, or give each log_sigma row a prior."
                        )

    def directions(self) -> Array:
        # Moving all together changes the baseline level alone.
        axes = super().directions()
        return np.vstack([axes, axes.sum(axis=0)]) if len(axes) > 1 else axes

    def improper(self) -> list[Any]:
        pairs = zip(self.hyperparameters, self._columns.T)
        return [(column + 0.0).tobytes() for each, column in pairs if not each.stated]
