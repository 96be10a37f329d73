"""A claimed distribution of some of a model's variables, given the rest."""

import graphlib
from collections.abc import Iterator, Mapping

import numpy as np

from conjugate_lm.base import Array, InputError, listing
from conjugate_lm.grading.claims.factors import ClaimedFactor, Point

_DRAWS = 40


class Claim:
    """A product of factors, each after those that it is conditional on."""

    def __init__(self, factors: list[ClaimedFactor]) -> None:
        self.factors, self.names = factors, [factor.name for factor in factors]

    @classmethod
    def ordered(cls, factors: Mapping[str, ClaimedFactor]) -> "Claim":
        """Order a factor for each of the model's variables."""
        parents = {name: factor.parents for name, factor in factors.items()}
        try:
            return cls([factors[n] for n in graphlib.TopologicalSorter(parents).static_order()])
        except graphlib.CycleError as error:
            raise InputError(
                f"The claims for {listing(error.args[1][1:])} are conditional on each other. Give "
                "one of them as a marginal distribution, or give all to clm.check_conditionals."
            ) from None

    def log_density(self, point: Point) -> Array:
        """Return the log density, and the least and the most that rounding lets it be."""
        total = np.zeros(3)
        for factor in self.factors:
            total += factor.log_density(point)
            if total[0] == -np.inf:
                # Later factors may make no sense here.
                break
        return total

    def points(self, held: Point, rng: np.random.Generator) -> Iterator[Point]:
        """Yield points in the bulk, far into the tails, and just outside the claim's support."""
        bulk = [self.draw(held, rng) for _ in range(_DRAWS)]
        yield from bulk
        for position, factor in enumerate(self.factors):
            later = Claim(self.factors[position + 1 :])
            tried = [(point, value) for point in bulk[:3] for value in factor.outlying(point, rng)]
            if factor.is_discrete:
                tried += [(bulk[0], value) for value in factor.neighbours(bulk[0], rng)]
            for point, value in tried:
                moved = point | {factor.name: factor.as_value(value)}
                inside = later.factors and np.isfinite(self.log_density(moved)[0])
                yield later.draw(moved, rng) if inside else moved

    def draw(self, held: Point, rng: np.random.Generator) -> Point:
        """Return `held`, with the claim's variables drawn afresh."""
        point = dict(held)
        for factor in self.factors:
            point[factor.name] = factor.sample(point, rng)
        return point
