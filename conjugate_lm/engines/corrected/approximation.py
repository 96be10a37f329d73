"""A normal approximation to the unknowns at any θ, and the search for where to make it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from conjugate_lm.base import Array
from conjugate_lm.engines.corrected.outcomes import LevelRule, Working
from conjugate_lm.engines.corrected.robust_starts import robust_starts
from conjugate_lm.engines.corrected.target import Given, Regression, Tangent, Target
from conjugate_lm.engines.quadrature.nodes import Nodes
from conjugate_lm.engines.quadrature.survey import NoModeError, climb
from conjugate_lm.linalg import allowed_threads, map_threads

_BATCH_VALUES = 300_000
_TYPICAL_ROWS = 64
_TILT_STEP = 0.25
# In sds: Newton's last step, the last move of θ, and the distance within which modes are one.
_LAST_STEP, _LAST_MOVE, _SAME_MODE = 0.05, 0.5, 2.0
_NEGLIGIBLE = 12.0


class Approximation(NamedTuple):
    """The working regression at `theta`, of shape (1, d), and at the unknowns' mode there.

    At another θ it meets another prior, and its weights are rescaled as those of a few typical
    rows are. `tilt` is what that misses of the mode, in sds: a constant row, and a row for each θ
    that levels off. It then stands in for the pull of Jeffreys' prior, which would not.

    With `grain`, θ is first rounded to multiples of that, so that neighbours share one factor. Very
    many rows leave the log of Jeffreys' prior linear across the posterior, and its tangent serves.
    """

    target: Target
    theta: Array
    shape: Array
    regression: Regression
    rule: LevelRule
    tilt: Array | None = None
    grain: Array | None = None
    is_jeffreys_linear: bool = False

    @property
    def work(self) -> float:
        """About how many exponentials' worth of time one point takes."""
        jeffreys = None if self.is_jeffreys_linear else self.target.model.prior.jeffreys
        return self.target.work(self.rule.nodes) + (jeffreys.work if jeffreys else 0)

    def factor(self, theta: Array, given: Given | None = None) -> Array:
        """Return the factors L of the unknowns' precision at each θ, with Lᵀmean in a last row."""
        target, given = self.target, given or self.target.given(theta)
        scale = np.ones(len(given.log_prior))
        if target.family.hyperparameters or target.model.prior.sigma:
            scale = self._total_weight(given.shape) / self._total_weight(self.shape)
        products, tangent = self.regression
        solved = target.solve(products, tangent.slope * (self.tilt is None), given, scale)
        solved.lower[~solved.reliable] = np.nan
        if self.tilt is not None:
            solved.lower[:, -1, :-1] += self.tilt[0] + np.tanh(theta - self.theta) @ self.tilt[1:]
        return solved.lower[:, :, :-1]

    def _total_weight(self, shape: Array) -> Array:
        observed, eta = self.target.outcomes.observed, self.rule.guide.eta
        at = slice(None, None, 1 + len(eta) // _TYPICAL_ROWS)
        y, size, eta = (array[at, None] for array in (observed.y, observed.size, eta))
        return observed.repeats[at] @ self.target.family.derivatives(y, size, eta, shape)[1]

    def place(self, theta: Array, z: Array) -> tuple[Given, Array, Array]:
        """Return what θ settles, the unknowns `z` sds from their mean, and the log Jacobian."""
        given = self.target.given(theta)
        if self.grain is None:
            lower = self.factor(theta, given)
        else:
            cells = np.round(theta / self.grain)
            is_new = np.append(True, np.diff(cells, axis=0).any(axis=1))
            lower = self.factor(cells[is_new] * self.grain)[is_new.cumsum() - 1]
        unknowns = _back_substituted(lower[:, :-1], lower[:, -1] + z)
        return given, unknowns, -np.log(np.einsum("nii->ni", lower[:, :-1])).sum(axis=1)

    def mean(self, theta: Array) -> Array:
        return self.place(theta, np.zeros((len(theta), self.target.q)))[1]

    def scores(self, theta: Array, unknowns: Array) -> Array:
        """Undo `place`."""
        lower = self.factor(theta)
        return (unknowns[:, None] @ lower[:, :-1])[:, 0] - lower[:, -1]

    def evaluate(self, theta: Array, z: Array, seed: int | None = None) -> tuple[Array, Array]:
        """Return the exact log density of θ and z, and the unknowns there."""
        target = self.target
        each = target.q**2 if target.d else target.q
        if self.grain is None and target.d:
            each += target.outcomes.k * len(target.to_dense) * target.layout.levels
        size = 2 ** int(np.log2(np.clip(_BATCH_VALUES // each, 16, 2048)))

        order = np.arange(len(z))
        if self.grain is not None:
            order = np.lexsort(np.round(theta / self.grain).T)

        @np.errstate(all="ignore")
        def of_batch(first: int) -> tuple[Array, Array]:
            at = order[first : first + size]
            given, unknowns, log_jacobian = self.place(theta[at], z[at])
            rule = self.rule._replace(seed=None if seed is None else seed + first)
            log_density = target.log_density(given, unknowns, rule) + log_jacobian
            jeffreys = self.regression.tangent if self.is_jeffreys_linear else target.log_jeffreys
            log_density += jeffreys(unknowns)
            return np.nan_to_num(log_density, nan=-np.inf, neginf=-np.inf, posinf=-np.inf), unknowns

        batches = map_threads(of_batch, range(0, len(z), size), allowed_threads())
        log_density, unknowns = map(np.concatenate, zip(*batches))
        return log_density[back := np.argsort(order)], unknowns[back]

    def profile(self, theta: Array) -> Nodes:
        """Return Laplace's estimate of the density of θ."""
        log_density = self.evaluate(theta, np.zeros((len(theta), self.target.q)))[0]
        return Nodes(theta, log_density, theta[:, :0], theta[:, :0])


class Summit(NamedTuple):
    """The approximation at a mode, θ's covariance there, and the log of about how much it holds."""

    approximation: Approximation
    covariance: Array
    log_mass: float

    def distance(self, theta: Array, unknowns: Array) -> float:
        """Return how far off one point lies, in sds."""
        here = self.approximation
        offset = (theta - here.theta)[0]
        squares = offset @ np.linalg.solve(self.covariance, offset)
        return float(np.sqrt(squares + (here.scores(theta, unknowns) ** 2).sum()))


def summits(target: Target, nodes: int) -> list[Summit]:
    """Return the modes that carry mass, the weightiest first."""
    found: list[Summit] = []
    for theta, working in _starts(target):
        given, rule = target.given(theta), LevelRule(nodes, working)
        regression = Regression(target.products(working), Tangent(0.0, np.zeros(target.q)))
        start = Approximation(target, theta, given.shape, regression, rule)
        try:
            summit = ascend(start)
        except NoModeError:
            continue
        own = summit.approximation
        if all(each.distance(own.theta, own.mean(own.theta)) > _SAME_MODE for each in found):
            found.append(summit)
    # Rows that lie exactly on a line draw σ down until only rounding is left of it.
    least = 100 * target.design.rounding * bool(target.model.prior.sigma)
    if not found or any(each.approximation.shape[-1, 0] < least for each in found):
        raise NoModeError
    found.sort(key=lambda summit: -summit.log_mass)
    return [each for each in found if each.log_mass > found[0].log_mass - _NEGLIGIBLE]


def ascend(here: Approximation) -> Summit:
    """Find the unknowns' mode and then θ's, in turn, until θ stays."""
    theta, covariance = here.theta, np.zeros((0, 0))
    for _ in range(30):
        here, log_mass = _newton(here, theta)
        if not here.target.d:
            break
        here = _tilted(here)
        peak = climb(here.profile, here.profile(theta))
        covariance, moved, theta = peak.covariance, peak.distance(theta)[0], peak.mode.points
        log_mass = peak.height + np.linalg.slogdet(covariance)[1] / 2
        if moved < _LAST_MOVE:
            break
    return Summit(here, covariance, log_mass)


def _starts(target: Target) -> Iterator[tuple[Array, Working]]:
    """Yield values of θ, each with a first working regression."""
    _, y, size, _, _ = target.outcomes.observed
    eta, weight = target.family.rough(y, size)
    for each in itertools.product(*(part.starts() for part in target.model.parts)):
        theta = np.concatenate([[], *each])[None]
        sigma = target.given(theta).shape[-1]
        yield theta, Working(weight / sigma**2, eta, eta)
    if not target.family.is_log_concave:
        for moved, weight in robust_starts(target, theta):
            yield moved, Working(weight, eta, eta)


def _at(here: Approximation, theta: Array, unknowns: Array) -> tuple[float, Approximation]:
    """Return the log density at one point, and the approximation made there."""
    target, given = here.target, here.target.given(theta)
    value, working, tangent = target.linearised(given, unknowns, here.rule)
    regression = Regression(target.products(working), tangent)
    rule = here.rule._replace(guide=working)
    return value, Approximation(target, theta, given.shape, regression, rule)


def _newton(here: Approximation, theta: Array) -> tuple[Approximation, float]:
    """Climb to the unknowns' mode at θ. Also return the log of Laplace's integral over them."""
    unknowns = here.mean(theta)
    value, here = _at(here, theta, unknowns)
    if not np.isfinite(value):
        raise NoModeError
    for _ in range(100):
        lower = here.factor(theta)
        step = _back_substituted(lower[:, :-1], lower[:, -1]) - unknowns
        length = np.linalg.norm(step @ lower[0, :-1])
        if not np.isfinite(length):
            raise NoModeError
        if length < _LAST_STEP:
            break
        for share in 0.5 ** np.arange(12):
            rise, there = _at(here, theta, unknowns + share * step)
            if rise > value + share * length**2 / 5:
                unknowns, value, here = unknowns + share * step, rise, there
                break
        else:
            break
    return here, value - np.log(lower[0].diagonal()).sum()


def _tilted(here: Approximation) -> Approximation:
    """Take a Newton step at each of d neighbours of θ, and keep how far those lead."""
    plain = here._replace(tilt=np.zeros((1 + here.target.d, here.target.q)))
    rows = [plain.scores(here.theta, here.mean(here.theta))]
    for theta in here.theta + _TILT_STEP * np.eye(here.target.d)[:, None]:
        mode = _at(here, theta, here.mean(theta))[1].mean(theta)
        rows.append((plain.scores(theta, mode) - rows[0]) / np.tanh(_TILT_STEP))
    return here._replace(tilt=np.nan_to_num(np.vstack(rows)))


def _back_substituted(lower: Array, right: Array) -> Array:
    """Solve Lᵀx = b for each row b of `right`, with one L or an L for each."""
    if len(lower) == 1:
        return linalg.solve_triangular(lower[0].T, right.T, check_finite=False).T
    solution = np.empty_like(right)
    for at in reversed(range(right.shape[1])):
        known = np.einsum("ni,ni->n", lower[:, at + 1 :, at], solution[:, at + 1 :])
        solution[:, at] = (right[:, at] - known) / lower[:, at, at]
    return solution
