"""More and better points, until the summary's error is small or the work is spent."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from conjugate_lm.engines.corrected.adaptation import adapted, at_summits
from conjugate_lm.engines.corrected.approximation import summits
from conjugate_lm.engines.corrected.chart import Chart
from conjugate_lm.engines.corrected.level_rule import searching_nodes, with_level_rule
from conjugate_lm.engines.corrected.points import Points, Sequence
from conjugate_lm.engines.corrected.summary import Summary
from conjugate_lm.engines.corrected.target import Target
from conjugate_lm.engines.quadrature.sobol import STRETCH

MOST_ERROR = 0.05
# Errors to reach, each with the most work to spend on that. A unit takes a few nanoseconds.
_GOALS = (0.01, 1e9), (0.02, 3e9), (0.03, 1e10), (MOST_ERROR, 3e10)
_MOST_POINTS, _MOST_VALUES = 2**20, 2**25
_CHEAP, _DEAR = 2e4, 3e5  # A point's work.
_PILOT, _MOST_RUNS, _MISFIT, _EVEN = 4096, 20, 0.25, 0.03
_SLICE_POINTS = 14
Judge = Callable[[Points], Summary]


class TooLargeError(ArithmeticError):
    """The least that must be done is more than the work allows."""


class Refined(NamedTuple):
    """A sequence, of which `summary` used the first points."""

    sequence: Sequence
    summary: Summary


def refine(target: Target, judge: Judge, count: Callable[[int], object]) -> Refined:
    """Return the best that the work allows. `count` is told how many points have been weighted."""
    found = with_level_rule(summits(target, searching_nodes(target)))
    chart, size = Chart.straight(found[0]), target.d + target.q
    if chart.approximation.work > _DEAR:
        chart = chart.with_linear_jeffreys()
    work = chart.approximation.work
    # Only the hyperparameters' tails can be too heavy for a slice to have tamed them.
    shape = at_summits(chart, found, np.where(np.arange(size) < target.d, STRETCH, 1e3))
    points = _power_of_two(max(64, 2.5 * (size + 2)))
    if (_SLICE_POINTS * size + 4 * points) * work > _goals(target)[-1][1]:
        raise TooLargeError
    if work > _DEAR and not target.d and len(found) == 1:
        # With this many rows, little may be left to correct, and slices would cost the most.
        sequence = Sequence(chart, shape, points)
        if sequence.first(points).unevenness < _EVEN:
            return _grown(sequence, points, judge, count)
    if len(found) == 1:
        chart = chart.bent(1 / 6 if work < _CHEAP else 1 / 3)
    # Points that spread wider than the posterior leave its tails a third of the error.
    widening = 1 + 0.3 * min(1, 5 / size) ** 0.5
    points = max(points, _power_of_two(np.clip(3e7 / work, 64, _PILOT)))
    sequence = Sequence(chart, shape._replace(roots=widening * shape.roots), points)
    return _grown(sequence, points, judge, count, partial(adapted, shape, widening))


def _grown(
    sequence: Sequence,
    points: int,
    judge: Judge,
    count: Callable[[int], object],
    adapt: Callable[[Sequence, int, int], tuple[Sequence, int]] | None = None,
) -> Refined:
    """Double the points until they will do, and `adapt` their mixture whenever it serves badly."""
    chart, work, size = sequence.chart, sequence.chart.approximation.work, len(sequence.chart.bends)
    goals = _goals(chart.approximation.target)
    spent, most, error, is_adapted = 0.0, min(_MOST_POINTS, _MOST_VALUES // size), 0.0, False
    if chart.error > MOST_ERROR:
        return Refined(sequence, judge(sequence.first(points))._replace(error=math.inf))
    while True:
        weighted = sequence.first(points)
        is_poor = weighted.effective < 0.3 * points or (
            error > MOST_ERROR if is_adapted else points <= 4 * _PILOT and weighted.misfit > _MISFIT
        )
        if adapt and is_poor and points >= _PILOT / 4 and spent + 3 * points * work < goals[1][1]:
            pilot, is_adapted = min(points, 16 * _PILOT), True
            runs = int(np.clip(goals[0][1] / pilot / (work + 100 * size), 2, _MOST_RUNS))
            sequence, runs = adapt(sequence, pilot, runs)
            spent, weighted = spent + runs * pilot * work, sequence.first(points)
        count(points)
        summary = judge(weighted)
        each = work + 8 * size * len(sequence.mixture.shares)
        error = summary.error + chart.error
        goal = next((g for g, budget in goals if spent + 2 * points * each <= budget), math.inf)
        at_best = error * math.sqrt(points / min(most, goals[-1][1] / each))
        is_hopeless = at_best > 3 * MOST_ERROR and points * max(each, _CHEAP) > goals[0][1]
        if error <= goal or 2 * points > most or is_hopeless:
            return Refined(sequence, summary._replace(error=error))
        is_far = error > 3 * goal and 4 * points <= min(most, goals[0][1] / each)
        points *= 4 if is_far else 2


def _goals(target: Target) -> list[tuple[float, float]]:
    """Past a million rows, the work allowed grows with them."""
    scale = max(1, len(target.outcomes.observed.y) / 1e6)
    return [(goal, budget * scale) for goal, budget in _GOALS]


def _power_of_two(least: float) -> int:
    return 2 ** math.ceil(math.log2(least))
