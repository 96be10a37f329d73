"""The mixture that places the points: about the modes, or fitted to the posterior in steps."""

import numpy as np
from scipy import special

from conjugate_lm.base import Array
from conjugate_lm.engines.corrected.approximation import Summit
from conjugate_lm.engines.corrected.chart import Chart
from conjugate_lm.engines.corrected.points import Points, Sequence
from conjugate_lm.engines.quadrature.sobol import STRETCH, Mixture, refitted

_LEAST_SHARE, _ENOUGH = 0.1, 0.45
_MOST_PARTS, _MOST_STALLS = 16, 4


def at_summits(chart: Chart, found: list[Summit], stretch: Array) -> Mixture:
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


def adapted(
    at_peaks: Mixture, widening: float, sequence: Sequence, count: int, runs: int
) -> tuple[Sequence, int]:
    """Fit each run's mixture to the last run's points. Return the latest good one, and the runs."""
    size, points = len(sequence.chart.bends), sequence.first(count)
    at_peaks = at_peaks._replace(stretch=STRETCH * max(1, size / 2) ** 0.25)
    best, most, stalls, first = sequence, points.effective / count, 0, sequence.seed
    for seed in range(first + 1, first + 1 + runs):
        was_good = points.effective > 2 * _LEAST_SHARE * count
        log_weights, effective = _tempered(points.placed.log_mass, _LEAST_SHARE * count)
        parts = int(np.clip(effective // (3 * size**2), 1, _MOST_PARTS))
        mixture = refitted(points.placed.v, log_weights + _log_leverage(points), at_peaks, parts)
        wider = mixture._replace(roots=mixture.roots * widening**0.4)
        sequence = Sequence(sequence.chart, wider, count, seed)
        share = (points := sequence.first(count)).effective / count
        stalls = 0 if share > 1.1 * most else stalls + 1
        if share > min(0.8 * most, _ENOUGH) or most < _LEAST_SHARE:
            best, most = sequence, max(most, share)
        if (was_good and share > _ENOUGH) or (stalls >= _MOST_STALLS and most > _LEAST_SHARE):
            break
    return best, sequence.seed - first


def _log_leverage(points: Points) -> Array:
    """Points that carry a variance count for more than their mass."""
    values = np.hstack([points.placed.theta, points.placed.unknowns])
    squares = (values - points.weights @ values) ** 2
    in_variances = (squares / (points.weights @ squares + 1e-300)).max(axis=1)
    return np.log1p(in_variances.clip(max=1000) / 8)


def _tempered(log_mass: Array, least: float) -> tuple[Array, float]:
    """Flatten weights by the mildest power that leaves enough effective points, and count those."""
    for power in 0.8 ** np.arange(30):
        weights = special.softmax(power * log_mass)
        if (effective := 1 / (weights @ weights)) > least:
            break
    return power * log_mass, effective
