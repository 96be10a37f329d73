"""More and better points, until the summary's error is small or the work is spent."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.engines.corrected.approximation import Summit, ascend, summits
from conjugate_lm.engines.corrected.chart import Chart
from conjugate_lm.engines.corrected.points import Sequence
from conjugate_lm.engines.corrected.summary import Summary, summarise
from conjugate_lm.engines.corrected.target import Target
from conjugate_lm.engines.quadrature.sobol import STRETCH, Mixture, refitted

MOST_ERROR = 0.05
# Errors to reach, each with the most work to spend on that. A unit takes a few nanoseconds.
_GOALS = (0.01, 2e9), (0.02, 8e9), (MOST_ERROR, 4e10)
_MOST_POINTS, _MOST_VALUES = 2**20, 2**25
_CHEAP, _DEAR = 2e4, 3e5  # A point's work.
_LEVEL_NODES = 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024
_LEVEL_NOISE, _MOST_LEVEL_WORK = 0.03, 2e5
_MOST_REFITS, _MISFIT = 8, 0.25


class Refined(NamedTuple):
    """A sequence, of which `summary` used the first points."""

    sequence: Sequence
    summary: Summary


def refine(target: Target, count: Callable[[int], object]) -> Refined:
    """Return the best that the work allows. `count` is told how many more points were weighed."""
    found = _with_level_rule(summits(target, _searching_nodes(target)))
    work, size = target.work(found[0].approximation.rule.nodes), target.d + target.q
    chart, stretch = Chart.straight(found[0]), STRETCH * max(1, size / 2) ** 0.25
    # Only the hyperparameters' tails can be too heavy for a slice to have tamed them.
    shape = _at_summits(chart, found, np.where(np.arange(size) < target.d, STRETCH, 1e3))
    fewest = _power_of_two(max(64, 2.5 * (size + 2)))
    if work > _DEAR and not target.d and len(found) == 1:
        sequence = Sequence(chart, shape, fewest)
        if (summary := summarise(target, sequence.first(fewest))).error <= _GOALS[0][0]:
            return Refined(sequence, summary)
    if len(found) == 1:
        chart = chart.bent(1 / 6 if work < _CHEAP else 1 / 3)
    points = max(fewest, _power_of_two(np.clip(2e7 / work, 64, 4096)))
    most = min(_MOST_POINTS, _MOST_VALUES // size)
    # Points that spread wider than the posterior give its tails a third of the error.
    widening = 1 + 0.3 * min(1, 5 / size) ** 0.5
    sequence = Sequence(chart, shape._replace(roots=widening * shape.roots), points)
    pilot, refits = _power_of_two(np.clip(8 * size**2, 2048, 16384)), 0
    while True:
        weighted = sequence.first(points)
        count(points)
        is_poor = weighted.effective < 0.3 * points or (weighted.misfit > _MISFIT and refits < 3)
        if (
            is_poor
            and refits < _MOST_REFITS
            and points >= pilot
            and 3 * points * work < _GOALS[1][1]
        ):
            refits += 1
            parts = int(np.clip(weighted.effective // (4 * size**2), 1, 8))
            v, log_mass = weighted.placed.v, weighted.placed.log_mass
            mixture = refitted(v, log_mass, shape._replace(stretch=stretch), parts)
            wider = mixture._replace(roots=mixture.roots * widening**0.7)
            other = Sequence(chart, wider, points, refits)
            if other.first(points).effective > 0.8 * weighted.effective:
                sequence = other
                continue
        summary = summarise(target, weighted, chart.lost)
        goal = next((goal for goal, budget in _GOALS if 2 * points * work <= budget), math.inf)
        at_best = summary.error * math.sqrt(points / min(most, _GOALS[-1][1] / work))
        is_hopeless = at_best > 2 * MOST_ERROR and points >= 4 * pilot
        if summary.error <= goal or 2 * points > most or is_hopeless:
            return Refined(sequence, summary)
        is_far = summary.error > 3 * goal and 4 * points <= min(most, _GOALS[0][1] / work)
        points *= 4 if is_far else 2


def _power_of_two(least: float) -> int:
    return 2 ** math.ceil(math.log2(least))


def _searching_nodes(target: Target) -> int:
    nodes = {0: 1, 1: 8, 2: 6, 3: 5}.get(target.outcomes.k, 4)
    return nodes if target.family.is_log_concave or target.outcomes.k > 2 else 3 * nodes


def _with_level_rule(found: list[Summit]) -> list[Summit]:
    """Choose the fewest nodes for the leading effects that leave the weights little noise."""
    best = found[0]
    here, target = best.approximation, best.approximation.target
    if not (k := target.outcomes.k):
        return found
    # Wide effects are the hardest, and heavy tails can hide a second mode from most shifts.
    repeats, searched = 8 if target.family.is_log_concave else 64, here.rule.nodes
    theta = np.repeat(here.theta + np.sqrt(best.covariance.diagonal()).clip(max=1), repeats, axis=0)
    least = (4 if k < 3 else 3) if target.family.is_log_concave else searched
    for nodes in (each for each in _LEVEL_NODES if each >= least + (k == 1)):
        trial = here._replace(rule=here.rule._replace(nodes=nodes))
        noise = trial.evaluate(theta, np.zeros((repeats, target.q)), seed=0)[0].std(ddof=1)
        is_dear = target.outcomes.work(2 * nodes) > _MOST_LEVEL_WORK
        if noise < _LEVEL_NOISE * (1 + 4 * is_dear) or (2 * nodes) ** k > 2**15:
            break
    each = [
        s.approximation._replace(rule=s.approximation.rule._replace(nodes=nodes)) for s in found
    ]
    if nodes > 2 * searched:
        return list(map(ascend, each))
    return [summit._replace(approximation=own) for summit, own in zip(found, each)]


def _at_summits(chart: Chart, found: list[Summit], stretch: Array) -> Mixture:
    """Return a normal shape for each mode, on the first one's straight chart."""
    size = len(stretch)
    if len(found) == 1:
        return Mixture(np.ones(1), np.zeros((1, size)), np.eye(size)[None], stretch)
    centres, roots = [], []
    for summit in found:
        theta, z = Chart.straight(summit).unbent(np.vstack([np.zeros(size), np.eye(size)]))
        centre, *ends = chart.locate(theta, summit.approximation.place(theta, z)[1])
        offsets = np.array(ends) - centre
        centres.append(centre)
        roots.append(1.2 * np.linalg.cholesky(offsets.T @ offsets))
    shares = np.exp([(summit.log_mass - found[0].log_mass) / 3 for summit in found])
    return Mixture(shares / shares.sum(), np.array(centres), np.array(roots), STRETCH)
