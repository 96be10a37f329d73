"""The remedies that depend on the model's family. Unequal and serial errors must be normal."""

from typing import NamedTuple

import numpy as np

from conjugate_lm.formula import Design
from conjugate_lm.model import Family

_GROUP = "a group term, (1 | g), for rows that belong together"
_IN_TIME = (
    "If that is an order in time, add a trend with s(), a season, or a group term for each period. "
    "Rows sorted by the response are no time series."
)
_SMALL_COUNT = 20


class Advice(NamedTuple):
    """What to do if the noise has the wrong size, or follows the order of the rows.

    Each is empty where the checks choose normal errors to suit. `instead` offers another model.
    """

    variation: str = ""
    serial: str = ""
    instead: str = ""


def advice_for(design: Design, family: Family | None) -> Advice:
    """Return the remedies that this model can take."""
    if family is None:
        return Advice(instead=_for_small_counts(design))
    if not family.is_discrete:
        variation = "Give each row 1 / its variance as weights=, or transform the response."
        return Advice(variation, _IN_TIME, _for_small_counts(design))
    variation = f"Add a missing predictor, or {_GROUP}."
    if family.name == "poisson":
        variation = f'Fit with clm.glm(..., family="negative_binomial"), or add {_GROUP}.'
    elif family.name == "binomial" and not family.is_binary(design):
        variation = f"Add {_GROUP}; or (1 | row), where the column row numbers the rows."
    return Advice(variation, _IN_TIME)


def _for_small_counts(design: Design) -> str:
    y = design.y
    if design.from_se or y.min() < 0 or (y % 1).any() or np.median(y) > _SMALL_COUNT:
        return ""
    return 'If the response is a count, fit it with clm.glm(..., family="poisson"). If not: '
