"""Values at which to hold the other variables while one conditional is tried.

They must be plausible, or rounding hides everything. They must also be in general position: at
PyMC's starting point a variance is often 1 and a mean 0, where many mistakes vanish.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from conjugate_lm.base import Array, InputError
from conjugate_lm.grading.claims.factors import ClaimedFactor, Point

_STATES = 5
# A move may lower the log joint by this much, and as much again for every ten elements.
_FALL = 20
_STEPS = 0.5 * 0.2 ** np.arange(8)


def varied_states(
    density: Any,
    factors: Mapping[str, ClaimedFactor],
    from_prior: list[Point],
    rng: np.random.Generator,
) -> list[Point]:
    """Run Gibbs sweeps and shake each result. Wild moves, as of a wrong factor, are refused."""
    walk, states = _Walk(density, density.initial_point(rng)), []
    for point in from_prior:
        if not np.isfinite(walk.height):
            walk.move(point)
    for _ in range(_STATES):
        for name, factor in factors.items():
            # A factor that raises is reported when its own turn comes.
            with contextlib.suppress(Exception):
                walk.move({name: factor.sample(walk.point, rng)})
        for name in density.shapes:
            aims = [from_prior[i][name] for i in rng.permutation(len(from_prior))[:3]]
            for value in _shaken(walk.point[name], aims, name in density.discrete, rng):
                if walk.move({name: value}):
                    break
        if np.isfinite(walk.height):
            states.append(walk.point)
    if not states:
        raise InputError(
            "The model's density is zero at every point tried. Give its variables an initval= "
            "at which the data are possible."
        )
    return states


class _Walk:
    """A point that moves only to where the model is not far less likely."""

    def __init__(self, density: Any, start: Point) -> None:
        self.density, self.point, self.height = density, start, -np.inf
        self.move(start)

    def move(self, change: Point) -> bool:
        point = self.density.wrapped(self.point | change)
        height = self.density.terms(point).sum()
        fall = _FALL * (1 + sum(map(np.size, change.values())) / 10)
        if not (np.isfinite(height) and height > self.height - fall):
            return False
        self.point, self.height = point, height
        return True


def _shaken(
    value: Array, aims: list[Array], is_discrete: bool, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield values to try instead, the boldest first."""
    if is_discrete:
        yield from aims
        for _ in _STEPS:
            is_moved = np.arange(value.size).reshape(value.shape) == rng.integers(value.size)
            yield value + rng.choice([-1, 1]) * is_moved
        return
    for step in _STEPS:
        yield value + step * (np.abs(value) + step) * rng.standard_normal(np.shape(value))
    # A step towards a draw keeps a simplex on the simplex, and a covariance symmetric.
    for aim in aims:
        yield from (value + step * (aim - value) for step in _STEPS)
