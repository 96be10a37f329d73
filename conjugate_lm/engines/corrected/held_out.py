"""Each row as predicted from the others, by weighting the points again."""

import numpy as np
from scipy import special

from conjugate_lm.base import Array
from conjugate_lm.engines.corrected.outcomes import LevelRule, Observed, Outcomes, lines
from conjugate_lm.engines.corrected.points import Points
from conjugate_lm.engines.corrected.predictors import BLOCK_VALUES, Drawn, Predictors
from conjugate_lm.engines.corrected.target import Target
from conjugate_lm.model import Family

# The share of the effective points that must be left: with drawn group effects, and at last.
_WITH_EFFECTS, _ENOUGH = 0.7, 0.3


@np.errstate(all="ignore")
def reweighted(target: Target, points: Points, rule: LevelRule) -> tuple[Array, np.ndarray]:
    """Return the outcomes' elpd, pit and leverage; and mark those that must be refitted."""
    observed, family, placed = target.outcomes.observed, target.family, points.placed
    parameters = Drawn.at(target, placed.theta, placed.unknowns).parameters
    shape, found = list(parameters.shape), np.empty((4, len(observed.y)))
    for at, eta in Predictors(target, observed.rows, observed.offset, []).at_points(placed, rule):
        own = observed.take(at)
        y, size = own.y[:, None], own.size[:, None]
        found[:3, at] = _without(
            family, own, points, eta, shape, family.log_kernel(y, size, eta, shape)
        )
        weight = family.derivatives(y, size, eta, shape)[1] @ points.weights
        found[3, at] = weight * ((eta - eta @ points.weights[:, None]) ** 2 @ points.weights)
    # A row that decides its own level's effects needs those integrated again without it.
    doubtful = np.flatnonzero(~(found[2] > _WITH_EFFECTS) & bool(target.leading))
    step = 1 + BLOCK_VALUES // len(points)
    for at in (doubtful[first : first + step] for first in range(0, len(doubtful), step)):
        own = observed.take(at)
        rows, place = target.outcomes.rows_of(own.rows.level)
        mates = observed.take(rows)
        mates = mates._replace(rows=mates.rows._replace(level=place))
        others = mates._replace(repeats=mates.repeats - (rows == at[place]))
        uniform = np.broadcast_to(special.ndtr(placed.spare[:, 0]), (len(at), len(points)))
        local = rule._replace(guide=rule.guide.take(rows))
        (whole, _), (rest, effects) = (
            Outcomes(family, each).by_level(parameters, local, uniform) for each in (mates, others)
        )
        eta = lines(own.rows, parameters.rest) + own.offset[:, None]
        eta += np.einsum("ra,arp->rp", own.rows.leading, effects)
        found[:3, at] = _without(family, own, points, eta, shape, whole - rest)
    found[3] = found[3].clip(0, 1)
    return found[[0, 1, 3]], ~(found[2] > _ENOUGH)


def _without(
    family: Family, rows: Observed, points: Points, eta: Array, shape: list[Array], kernel: Array
) -> Array:
    """Divide the weights by each row's likelihood. Return elpd, pit and the effective share."""
    y, size = rows.y[:, None], rows.size[:, None]
    logs = np.log(points.weights) - kernel - family.log_constant(y, size, shape)
    logs[:, points.weights == 0] = -np.inf
    highest = logs.max(axis=1, keepdims=True)
    weights = np.exp(logs - highest)
    total = weights.sum(axis=1, keepdims=True)
    weights /= total
    below = family.law(size, eta, shape)("cdf", y - family.is_discrete)
    share = 1 / np.einsum("rp,rp->r", weights, weights) / points.effective
    return np.array(
        [-(highest + np.log(total))[:, 0], np.einsum("rp,rp->r", weights, below), share]
    )
