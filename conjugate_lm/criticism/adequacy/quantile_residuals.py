"""A normal model that stands in for a family's, so that the same checks can read it.

At a draw from the posterior, a right model's randomised quantile residuals are independent standard
normals. Added to the drawn line, they make a response with the same terms and normal noise.
"""

import warnings
import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from conjugate_lm.base import Array
from conjugate_lm.fitting.specification import Specification
from conjugate_lm.model import Errors, Family, Replicates, Solution
from conjugate_lm.model.family import Law
from conjugate_lm.priors import reference, ridge

_VALUES, _FEWEST_DRAWS, _MOST_DRAWS = 200_000, 4, 200
# About the variance that spreading a whole number over its step adds, in the count's own units.
_GRAIN = 0.15
# Rows that are all but certain keep a finite line and a positive weight.
_LARGEST_LINE, _LEAST_SLOPE = 36.0, 1e-4


class StandIn(NamedTuple):
    """The normal model's `solution`, and the quantile residuals that are its noise.

    `drawn` holds the draws of the family's model. The residuals are those at the first.
    """

    solution: Solution
    noise: Array
    drawn: Replicates


def stand_in(solution: Solution) -> StandIn:
    """Return the stand-in for a model with a family. The same fit always gets the same."""
    design, model = solution.design, solution.model
    assert model.family
    count = int(np.clip(_VALUES // len(design.y), _FEWEST_DRAWS, _MOST_DRAWS))
    drawn = solution.replicate(count, design, np.random.default_rng(0))
    assert drawn.law
    first = (np.broadcast_to(each, drawn.y.shape)[0] for each in drawn.law.arguments)
    law = Law(drawn.law.distribution, tuple(first))
    line, slope = _line_and_slope(model.family, model.family.sizes(design), law, drawn.mean[0])
    noise = normal_scores(law, design.y, _uniform(design.y, line))
    y = line - model.family.offsets(design) + noise / slope
    # As for a normal fit, a prior that pulls the line off the data is left out if it can be.
    prior = ridge() if model.prior.slopes or design.matrix.shape[1] > len(y) else reference()
    with warnings.catch_warnings():
        # Only its mode is used, and the fit itself has said what there is to say of its terms.
        warnings.simplefilter("ignore", UserWarning)
        rows = replace(design.whole, y=y, weights=slope**2)
        return StandIn(Specification(prior, 1.0, Errors()).solve(rows), noise, drawn)


@np.errstate(all="ignore")
def normal_scores(law: Law, y: Array, uniform: Array) -> Array:
    """Return Φ⁻¹ of each row's quantile. `uniform` places a count within its own probability."""
    mass = law("pmf", y) if law.is_discrete else 0.0
    below = law("cdf", y - law.is_discrete) + uniform * mass
    above = law("sf", y) + (1 - uniform) * mass
    scores = np.where(below < above, special.ndtri(below), -special.ndtri(above))
    if (is_lost := ~np.isfinite(scores)).any():
        # The probability underflows from about 38 sds.
        pearson = (y - law("mean")) / np.fmax(law("std"), 1 / 38)
        scores[is_lost] = np.copysign(np.fmax(np.abs(pearson), 38), scores)[is_lost]
    return scores


@np.errstate(divide="ignore")
def _line_and_slope(family: Family, sizes: Array, law: Law, mean: Array) -> tuple[Array, Array]:
    """Return the linear predictor, and about how fast a row's expected score moves with it.

    A rough slope costs a little power, and raises no false alarm.
    """
    if not family.is_discrete:
        return mean, 1 / (law("ppf", special.ndtr(1)) - mean)
    line = family.link.coordinate(mean / sizes).clip(-_LARGEST_LINE, _LARGEST_LINE)
    slope = sizes * np.exp(family.link.log_slope(line)) / np.sqrt(law("var") + _GRAIN)
    return line, slope.clip(_LEAST_SLOPE)


def _uniform(y: Array, line: Array) -> Array:
    """Deal uniform numbers to the rows, in a way that does not depend on their order.

    The seed comes from the responses. With one seed for all data, any chance pattern in its numbers
    would be flagged in every table of that length.
    """
    order, uniform = np.lexsort([y, line.round(8)]), np.empty(len(y))
    uniform[order] = np.random.default_rng(zlib.crc32(y[order].tobytes())).random(len(y))
    return uniform
