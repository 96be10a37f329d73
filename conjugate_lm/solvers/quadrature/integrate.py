"""From a density to weighted nodes, refined until their estimated error is small."""

from typing import NamedTuple

import numpy as np
from scipy import special

from conjugate_lm.core.inputs import Array
from conjugate_lm.solvers.quadrature import sobol
from conjugate_lm.solvers.quadrature.lattice import Lattice
from conjugate_lm.solvers.quadrature.nodes import Integrand, Weighted, disagreement
from conjugate_lm.solvers.quadrature.survey import Survey, survey

MAX_COORDINATES = 10
_MOST_NODES = 250_000
_MOST_REFINEMENTS = 9
_ROUNDING = 1e-9


class _Plan(NamedTuple):
    """The error to reach, the first spacing in sds, and the influence at which growth stops."""

    error: float
    spacing: float
    cut: float


_LATTICES = {
    1: _Plan(1e-6, 0.4, 1e-9),
    2: _Plan(1e-3, 1.1, 1e-5),
    3: _Plan(1e-3, 0.9, 1e-6),
    4: _Plan(1e-3, 1.0, 1e-7),
}
_SOBOL_ERROR = 5e-3
_SOBOL_POINTS = (2**11, 2**13, 2**15)


class Integral(NamedTuple):
    """A rule, the largest error of a mean or an sd under it, in sds, and the survey behind it."""

    rule: Weighted
    error: float
    survey: Survey

    @property
    def log_value(self) -> float:
        return float(special.logsumexp(self.rule.log_mass))


def integrate(integrand: Integrand, starts: Array, directions: Array) -> Integral:
    """Integrate over all of space. `starts` and the tails' `directions` come in rows."""
    found = survey(integrand, starts, directions)
    d = starts.shape[1]
    best = _by_lattice(integrand, found) if d in _LATTICES else None
    if best is None or (d > 1 and best.error > 2 * _SOBOL_ERROR):
        other = _by_sobol(integrand, found)
        best = other if best is None or other.error < best.error else best
    with np.errstate(all="ignore"):
        digits = np.abs(found.mode.mean[0]) / np.sqrt(found.size)
    rounding = _ROUNDING + 1e-14 * digits[np.isfinite(digits)].max(initial=0)
    return best._replace(error=float(best.error + rounding))


def _by_lattice(integrand: Integrand, found: Survey) -> Integral:
    d = found.mode.points.shape[1]
    (wanted, spacing, cut), seeds = _LATTICES[d], found.others
    for _ in range(_MOST_REFINEMENTS):
        rule = Lattice(found, spacing).grow(integrand, seeds, cut, _MOST_NODES)
        coarseness = np.abs(disagreement(rule, found.moments)).max()
        if coarseness + min(rule.lost, wanted / 2) <= wanted:
            break
        # The error's logarithm goes about as one over the spacing.
        finer = np.clip(np.log(wanted / 4) / np.log(min(coarseness, 0.5)), 1.2, 2)
        finer = min(finer, (_MOST_NODES / 1.5 / len(rule.log_mass)) ** (1 / d))
        if finer < 1.1:
            break
        spacing, cut = spacing / finer, cut / finer**d
        seeds = np.vstack([found.others, rule.nodes.points[~rule.edge]])
    return Integral(rule, coarseness + rule.lost, found)


def _by_sobol(integrand: Integrand, found: Survey) -> Integral:
    parts = [sobol.around(integrand, found.peaks, own) for own in range(len(found.peaks))]
    shapes = [sobol.fitted_shape(part, peak) for part, peak in zip(parts, found.peaks)]
    for points in _SOBOL_POINTS:
        rule = sobol.together([sobol.sobol_rule(*each, points) for each in zip(parts, shapes)])
        spread = disagreement(rule, found.moments).std(axis=0, ddof=1).max()
        # Three standard errors of the least certain figure.
        error = 3 * spread / np.sqrt(sobol.REPLICATES)
        if error <= _SOBOL_ERROR:
            break
    return Integral(rule, error, found)
