"""The response's own column, and the transform that a formula puts on it."""

import math
from typing import Any, NamedTuple

import numpy as np

from conjugate_lm.base import InputError, inputs
from conjugate_lm.distributions.transformed import Logarithm, SquareRoot, Transform
from conjugate_lm.formula.design import Design

_TRANSFORMS: list[tuple[Any, Transform]] = [
    (np.log, Logarithm()),
    (np.log2, Logarithm(math.log(2))),
    (np.log10, Logarithm(math.log(10))),
    (np.log1p, Logarithm(least=-1)),
    (np.sqrt, SquareRoot()),
]


class Scale(NamedTuple):
    """What some numbers measure, and the transform to undo to get them from the model's."""

    name: str
    transform: Transform | None = None

    def of(self, values: Any) -> Any:
        """Return values of the modelled response on this scale."""
        return values if self.transform is None else self.transform.undo(values)


def own_scale(design: Design) -> Scale | None:
    """Return the scale of the response's column. None if its transform cannot be undone."""
    (term,) = design.response.terms
    found = term.factors[0].function_of_column(design.context)
    if found is None or len(term.factors) > 1 or term.scale != 1:
        return None
    function, column = found
    if function is None:
        return Scale(column)
    return next((Scale(column, each) for known, each in _TRANSFORMS if function is known), None)


def transformed_name(design: Design) -> str | None:
    """Return the response as the formula has it, if that is more than a column."""
    if design.formula.family:
        return None
    own = own_scale(design)
    return None if own and own.transform is None else design.response.names[0]


def chosen_scale(design: Design, scale: str) -> Scale:
    """Return the scale that a user asked for: the "model" or the "response"."""
    inputs.choice("scale", scale, ["model", "response"])
    name = design.response.names[0]
    chosen = Scale(name) if scale == "model" else own_scale(design)
    if chosen is None:
        raise InputError(
            f"The response {name} cannot be undone: only log, log2, log10, log1p and sqrt of a "
            "column can. Write it so, making a new column if need be, or leave the scale out."
        )
    return chosen
