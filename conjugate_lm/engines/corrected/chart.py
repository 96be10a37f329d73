"""Coordinates v in which the posterior is close to a standard normal.

Each axis is bent so that the exact density along it, through the mode, becomes normal.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from conjugate_lm.base import Array
from conjugate_lm.engines.corrected.approximation import Approximation, Summit
from conjugate_lm.engines.corrected.outcomes import lines
from conjugate_lm.linalg import solve

_STEP = 0.05
_SCORES = np.arange(-6, 6 + _STEP / 2, _STEP)
_NARROW_SD = 0.3
# Falls in the log density: at which a slice ends, and past which it is too steep for a spline.
_END, _STEEP = 22.0, 45.0
_FARTHEST_THETA = 30.0
_GRAIN = 0.07  # In sds.
_LINEAR = 0.003
_AXIS_ROWS = 20_000


class Chart(NamedTuple):
    """θ is `theta_axes` times the first d bent coordinates, and z is `axes` times the others.

    Row j of `bends` has axis j's bent coordinate at `_SCORES`. `error` allows, in sds, for what no
    number of points would mend.
    """

    approximation: Approximation
    theta_axes: Array
    axes: Array
    bends: Array
    error: float = 0.0

    @classmethod
    def straight(cls, summit: Summit) -> "Chart":
        """Return the chart of Laplace's approximation."""
        here, sds = summit.approximation, np.sqrt(summit.covariance.diagonal())
        # Long tails run along single hyperparameters, whatever the correlations at the mode.
        is_narrow, d, q = (sds < _NARROW_SD).all(), here.target.d, here.target.q
        theta_axes = np.linalg.cholesky(summit.covariance) if is_narrow else np.diag(sds)
        return cls(here, theta_axes, np.eye(q), np.tile(_SCORES, (d + q, 1)))

    def with_linear_jeffreys(self) -> "Chart":
        """Use the tangent to the log of Jeffreys' prior, if it is that close at some points."""
        here, t = self.approximation, np.random.default_rng(0).normal(size=(6, len(self.bends)))
        unknowns = here.place(*self.unbent(t))[1]
        gaps = here.target.log_jeffreys(unknowns) - here.regression.tangent(unknowns)
        # A gap that is the sum of small squares moves an interval's end by less than its mean.
        if not (error := float(np.abs(gaps).mean())) < _LINEAR:
            return self
        return self._replace(approximation=here._replace(is_jeffreys_linear=True), error=error)

    def bent(self, spacing: float) -> "Chart":
        """Return this straight chart turned and bent, from slices with nodes this far apart."""
        turned = self._replace(axes=_axes(self.approximation))
        bends, lost = zip(*(_bend(*each) for each in turned.slices(spacing)))
        here, sds = self.approximation, self.theta_axes.diagonal()
        here = here._replace(grain=_GRAIN * min(len(sds), 3) * sds) if len(sds) else here
        return turned._replace(
            approximation=here, bends=np.array(bends), error=self.error + 10 * sum(lost)
        )

    def evaluate(self, v: Array, seed: int | None) -> tuple[Array, Array, Array]:
        """Return the exact log density of each row of `v`, with θ and the unknowns there."""
        place = (v - _SCORES[0]) / _STEP
        cell = place.clip(0, len(_SCORES) - 2).astype(int)
        at = cell + len(_SCORES) * np.arange(v.shape[1])
        left = self.bends.take(at)
        rise = self.bends.take(at + 1) - left
        theta, z = self.unbent(left + (place - cell) * rise)
        log_density, unknowns = self.approximation.evaluate(theta, z, seed)
        log_jacobian = np.log(rise / _STEP).sum(axis=1) + np.log(self.theta_axes.diagonal()).sum()
        return log_density + log_jacobian, theta, unknowns

    def unbent(self, t: Array) -> tuple[Array, Array]:
        """Return θ and z at some coordinates that need no more bending."""
        d = len(self.theta_axes)
        return self.approximation.theta + t[:, :d] @ self.theta_axes.T, t[:, d:] @ self.axes.T

    def locate(self, theta: Array, unknowns: Array) -> Array:
        """Return the coordinates of some points on a straight chart."""
        here = self.approximation
        first = np.linalg.solve(self.theta_axes, (theta - here.theta).T).T
        return np.hstack([first, here.scores(theta, unknowns)])

    def slices(self, spacing: float) -> list[tuple[Array, Array]]:
        """Return each axis's nodes and log densities, outward until the density is gone."""
        steps = 2 * np.sinh(np.arange(spacing, 7, spacing))
        size, d = len(self.bends), len(self.theta_axes)
        ways, sds = np.vstack([np.eye(size), -np.eye(size)]), np.zeros(size)
        sds[:d] = self.theta_axes.diagonal()
        height = self.approximation.evaluate(*self.unbent(np.zeros((1, size))))[0][0]
        logs, is_open = np.full((2 * size, len(steps)), np.nan), np.ones(2 * size, dtype=bool)
        for at in np.split(np.arange(len(steps)), np.searchsorted(steps, [7.5, 21, 80])):
            wanted = is_open[:, None] & (np.tile(sds, 2)[:, None] * steps[at] < _FARTHEST_THETA)
            way, step = np.nonzero(wanted)
            if len(way):
                theta, z = self.unbent(ways[way] * steps[at][step, None])
                logs[way, at[step]] = self.approximation.evaluate(theta, z)[0] - height
            is_open &= logs[:, at[-1]] > np.fmax.reduce(logs, axis=1).clip(0) - _END
        nodes = np.concatenate([-steps[::-1], [0], steps])
        both = np.column_stack([logs[size:, ::-1], np.zeros(size), logs[:size]])
        return [(nodes[np.isfinite(each)], each[np.isfinite(each)]) for each in both]


def _bend(nodes: Array, logs: Array) -> tuple[Array, float]:
    """Return the quantiles at `_SCORES` of a density known at some nodes, and its mass beyond."""
    if len(nodes) < 3:
        return _SCORES, 1.0
    logs = logs - logs.max()
    fine = np.interp(np.arange(16 * len(nodes) - 15) / 16, np.arange(len(nodes)), nodes)
    curve = np.interp(fine, nodes, logs.clip(-10 * _STEEP))
    if (gentle := logs > -_STEEP).sum() > 2:
        inside = (fine >= nodes[gentle][0]) & (fine <= nodes[gentle][-1])
        curve[inside] = CubicSpline(nodes[gentle], logs[gentle])(fine[inside]).clip(max=2)
    masses = np.diff(fine) * np.exp((curve[1:] + curve[:-1]) / 2)
    below, above = masses.cumsum()[:-1], masses[::-1].cumsum()[-2::-1]
    scores = np.where(below < above, 1, -1) * special.ndtri(np.minimum(below, above) / masses.sum())
    lost = np.exp(logs[[0, -1]]) @ np.abs(nodes[[0, -1]]) / masses.sum()
    # The slight slope keeps the bend rising where the slice has ended.
    return np.interp(_SCORES, scores, fine[1:-1]) + 1e-3 * _SCORES, float(lost)


def _axes(here: Approximation) -> Array:
    """Return the directions of z that the most uncertain rows see, where the skew is."""
    target, lower = here.target, here.factor(here.theta)[0, :-1]
    observed, products = target.outcomes.observed, np.zeros_like(lower)
    inverse = np.vstack([solve(lower.T, np.eye(len(lower))), np.zeros(len(lower))])
    # The leading effects give way as the unknowns move.
    solved = target.solve(
        here.regression.products, np.zeros(target.q), target.given(here.theta), np.ones(1)
    )
    leading = solved.leading_mean(0, inverse.T)
    mixing = np.random.default_rng(0).standard_normal(len(lower))
    for at in (slice(a, a + _AXIS_ROWS) for a in range(0, len(observed.y), _AXIS_ROWS)):
        rows = observed.rows.take(at)
        white = lines(target.in_basis(rows, observed.y[at]), inverse)
        white += np.einsum("zrk,rk->rz", leading[:, rows.level], rows.leading)
        variance = np.einsum("ri,ri->r", white, white)
        # Alike levels would tie, and their axes would mix.
        marks = variance * (1 + 0.2 * np.sin(white @ mixing / np.sqrt(variance).clip(1e-300)))
        products += (white.T * (marks * here.rule.guide.weight[at] * observed.repeats[at])) @ white
    return np.linalg.eigh(products)[1][:, ::-1]
