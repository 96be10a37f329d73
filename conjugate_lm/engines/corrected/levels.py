"""The integral over each level's own effects, by a rule centred on their mode."""

import functools
from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.model import Family

_SHIFTS = 256


class Levels(NamedTuple):
    """The rows of some whole levels, of which level j begins at row ``starts[j]``.

    `rows` has the columns y, size and count, and `Z` those of the effects.
    """

    family: Family
    rows: Array
    Z: Array
    starts: np.ndarray


class LevelNodes(NamedTuple):
    """`effects`, of shape (k, levels, nodes, points), and their `weights` within each level."""

    effects: Array
    weights: Array
    log_integral: Array

    def chosen(self, uniform: Array) -> Array:
        """Return the effects at one node for each level and point."""
        below = (self.weights.cumsum(axis=1)[:, :-1] < uniform[..., None, :]).sum(axis=1)
        return np.take_along_axis(self.effects, below[None, :, None], axis=2)[:, :, 0]


def integrate(
    own: Levels,
    eta: Array,
    shape: Array,
    root: Array,
    guide: Array,
    nodes: int,
    rng: np.random.Generator | None,
) -> LevelNodes:
    """Integrate the rows' kernels over N(0, root rootᵀ), with this many `nodes` for each effect.

    `guide` holds each row's working weight and response. With `rng`, each rule is shifted at
    random, which makes it unbiased: its error then shows as noise, and cannot pass unseen.
    """
    from conjugate_lm.engines.corrected.kernels import kernels_of

    size = levels, k, points = len(own.starts) - 1, len(root), eta.shape[1]
    shifts = (
        rng.integers(_SHIFTS, size=size, dtype=np.uint8) if rng else np.full(size, 128, np.uint8)
    )
    effects, weights = np.empty((k, levels, nodes**k, points)), np.empty((levels, nodes**k, points))
    rule, integrate = (
        _rule(nodes, own.family.is_log_concave),
        kernels_of(type(own.family)).integrate,
    )
    given = guide, eta, shape.copy(), root.copy(), rule, shifts
    highest, total = integrate(own.rows, own.Z, own.starts, *given, effects, weights)
    return LevelNodes(effects, weights, highest + np.log(total))


@functools.cache
def _rule(nodes: int, is_light: bool) -> Array:
    """Return the trapezoid rule, bent to cover the whole line, of shape (nodes, shifts, 2).

    It holds places, and log widths with the normal's constant. Heavy tails get nodes far out.
    """
    x = (2 * np.arange(nodes * _SHIFTS) + 1) / (nodes * _SHIFTS) - 1
    reach, bend = min(1.25 * nodes**0.55, 4.5 + nodes / 64), 0.25 if is_light else 0.75
    slopes = reach * (1 - (1 - 2 * bend) * x * x) / (1 - x * x) ** (bend + 1)
    both = reach * x / (1 - x * x) ** bend, np.log(2 * slopes / nodes / np.sqrt(2 * np.pi))
    return np.column_stack(both).reshape(nodes, _SHIFTS, 2)
