"""The training rows' likelihood at many points, in blocks that stay in the processor's cache."""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.engines.corrected import levels
from conjugate_lm.engines.corrected.levels import LevelNodes, Levels
from conjugate_lm.linalg import allowed_threads, map_threads
from conjugate_lm.linalg.blocks.rows import BlockRows
from conjugate_lm.linalg.distinct import distinct_rows
from conjugate_lm.model import Family

Result = TypeVar("Result")
_BLOCK_ROWS, _BLOCK_VALUES, _BATCH = 600, 100_000, 256
_COMPILED_FROM = 300  # Distinct rows.


class Parameters(NamedTuple):
    """All that the likelihood reads, with the points along the last axis.

    `rest` holds the crossed effects, the coefficients and the special terms' effects. `root` is
    the factor of a leading level's covariance, and `shape` is the family's.
    """

    rest: Array
    root: Array
    shape: Array

    def take(self, at: np.ndarray | slice) -> "Parameters":
        return Parameters(*(array[..., at] for array in self))


class Working(NamedTuple):
    """The rows as a weighted normal regression about `eta`. Its response includes any offset."""

    weight: Array
    response: Array
    eta: Array

    def take(self, at: np.ndarray | slice) -> "Working":
        return Working(*(array[at] for array in self))


class LevelRule(NamedTuple):
    """The `nodes` for each leading effect, and the seed of their shifts.

    The search for each level's mode starts from the working regression `guide`.
    """

    nodes: int
    guide: Working
    seed: int | None = None


class Observed(NamedTuple):
    """Rows with their responses. Each stands for as many `repeats`."""

    rows: BlockRows
    y: Array
    size: Array
    offset: Array
    repeats: Array

    def take(self, at: np.ndarray | slice) -> "Observed":
        return Observed(self.rows.take(at), *(array[at] for array in self[1:]))


def lines(rows: BlockRows, rest: Array) -> Array:
    """Return the rows' linear predictors, less the leading effects, of shape (rows, points)."""
    eta = rows.dense @ rest[-rows.dense.shape[1] :]
    for columns, values in zip(rows.columns.T, rows.crossed.T):
        eta += values[:, None] * rest.take(columns, axis=0)
    return eta


class _Block(NamedTuple):
    """Some `rows`, and the positions `at` which their levels are among those that have rows."""

    own: Observed
    rows: slice
    at: slice
    levels: Levels


class Outcomes:
    """Observed rows in the order of their leading levels. `present` lists those that have any."""

    def __init__(self, family: Family, observed: Observed) -> None:
        self.family, self.observed = family, observed
        level, self.k = observed.rows.level, observed.rows.leading.shape[1]
        self._starts = np.append(np.flatnonzero(np.diff(level, prepend=-1)), len(level))
        self.present = level[self._starts[:-1]]

    def work(self, nodes: int) -> float:
        """Return about how many exponentials' worth of time one point takes."""
        rows, each = len(self.observed.y), nodes**self.k
        if not self.k:
            return rows * (1.5 + self.observed.rows.dense.shape[1] / 20)
        return (rows + 4 * self.k * len(self.present)) * (each + 8 * self.k)

    def rows_of(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of each of some levels in turn, and the place in `wanted` of each."""
        level = self.observed.rows.level
        first, last = (np.searchsorted(level, wanted, side) for side in ("left", "right"))
        place = np.repeat(np.arange(len(wanted)), last - first)
        return np.arange(len(place)) + (last - np.cumsum(last - first))[place], place

    def log_likelihood(self, parameters: Parameters, rule: LevelRule) -> Array:
        """Return it at each point, with the leading effects integrated out."""
        # Loading the compiler takes longer than a small fit does.
        is_long = len(self.observed.y) > _COMPILED_FROM

        def of_block(block: _Block, at: slice, eta: Array, nodes: LevelNodes | None) -> Array:
            if nodes:
                return nodes.log_integral.sum(axis=0)
            if is_long:
                from conjugate_lm.engines.corrected.kernels import kernels_of

                total = kernels_of(type(self.family)).total
                return total(block.levels.rows, eta, parameters.shape[:, at].copy())
            y, size, shape = block.own.y[:, None], block.own.size[:, None], parameters.shape[:, at]
            return block.own.repeats @ self.family.log_kernel(y, size, eta, list(shape))

        kernels = [np.concatenate(each) for each in self._map(of_block, parameters, rule)]
        return np.sum(kernels, axis=0) + self._constant(parameters.shape)

    def by_level(
        self, parameters: Parameters, rule: LevelRule, uniform: Array
    ) -> tuple[Array, Array]:
        """Return each present level's log integral, and a draw of its effects, at each point.

        `uniform`, of shape (levels, points), chooses the draws.
        """

        def of_block(block: _Block, at: slice, eta: Array, nodes: LevelNodes | None) -> Array:
            assert nodes
            return np.vstack([nodes.log_integral[None], nodes.chosen(uniform[block.at, at])])

        blocks = self._map(of_block, parameters, rule)
        both = np.concatenate([np.concatenate(each, axis=2) for each in blocks], axis=1)
        return both[0], both[1:]

    def working(self, point: Parameters, rule: LevelRule) -> tuple[float, Working]:
        """Return the log likelihood at one point, and the regression that has its gradient.

        Scores and weights are averaged over the leading effects, so that the gradient is exact.
        """

        def of_block(block: _Block, at: slice, eta: Array, nodes: LevelNodes | None) -> list[Array]:
            y, size, shape = block.own.y[:, None], block.own.size[:, None], list(point.shape)
            if not nodes:
                kernel = block.own.repeats @ self.family.log_kernel(y, size, eta, shape)
                each = *self.family.derivatives(y, size, eta, shape), eta
                return [kernel, *(array[:, 0] for array in each)]
            _, _, Z, starts = block.levels
            effects = np.repeat(nodes.effects[..., 0], np.diff(starts), axis=1)
            weights = np.repeat(nodes.weights[..., 0], np.diff(starts), axis=0)
            eta = eta + np.einsum("ra,arn->rn", Z, effects)
            each = *self.family.derivatives(y, size, eta, shape), eta
            means = (np.einsum("rn,rn->r", weights, array) for array in each)
            return [nodes.log_integral[:, 0], *means]

        blocks = (each[0] for each in self._map(of_block, point, rule))
        kernels, score, weight, eta = map(np.concatenate, zip(*blocks))
        weight, constant = weight.clip(1e-100), self._constant(point.shape)[0]
        return kernels.sum() + constant, Working(weight, eta + score / weight, eta)

    def _map(
        self,
        of_block: Callable[[_Block, slice, Array, LevelNodes | None], Result],
        parameters: Parameters,
        rule: LevelRule,
    ) -> list[list[Result]]:
        """Call a function for each block of rows, and within that for each batch of points."""
        count = parameters.rest.shape[1]

        @np.errstate(all="ignore")
        def run(number: int) -> list[Result]:
            block, results = self._blocks[number], []
            rng = None if rule.seed is None else np.random.default_rng([rule.seed, number])
            nodes_each = self.k * (block.at.stop - block.at.start) * rule.nodes**self.k
            size = 16 * max(1, _BLOCK_VALUES // 16 // max(len(block.own.y), nodes_each))
            for first in range(0, count, size := min(size, _BATCH) if self.k else size):
                at = slice(first, first + size)
                rest, root, shape = parameters.take(at)
                eta, nodes = lines(block.own.rows, rest), None
                eta += block.own.offset[:, None]
                if self.k:
                    guide = np.column_stack(rule.guide.take(block.rows)[:2])
                    nodes = levels.integrate(block.levels, eta, shape, root, guide, rule.nodes, rng)
                results.append(of_block(block, at, eta, nodes))
            return results

        is_long = count * self.work(rule.nodes) > 1e6
        return map_threads(run, range(len(self._blocks)), allowed_threads() if is_long else 1)

    @cached_property
    def _blocks(self) -> list[_Block]:
        rows = len(self.observed.y)
        even = np.linspace(0, rows, 2 + rows // (_BLOCK_ROWS if self.k else 4 * _BLOCK_ROWS))
        starts = self._starts if self.k else even.round().astype(int)
        blocks = []
        for first, last in itertools.pairwise(np.unique(np.searchsorted(starts, even.round()))):
            own = self.observed.take(at := slice(starts[first], starts[last]))
            columns, Z = np.column_stack([own.y, own.size, own.repeats]), own.rows.leading.copy()
            inner = Levels(self.family, columns, Z, starts[first : last + 1] - at.start)
            blocks.append(_Block(own, at, slice(first, last), inner))
        return blocks

    @cached_property
    def _distinct_responses(self) -> tuple[Array, Array, Array]:
        _, y, size, _, count = self.observed
        at, _, kinds = distinct_rows([y, size] if self.family.is_discrete else [size])
        return y[at, None], size[at, None], np.bincount(np.arange(len(y[at]))[kinds], count)

    def _constant(self, shape: Array) -> Array:
        y, size, counts = self._distinct_responses
        step = 1 + 5 * _BLOCK_VALUES // len(y)
        batches = [shape[:, first : first + step] for first in range(0, shape.shape[1], step)]
        sums = [counts @ self.family.log_constant(y, size, each) for each in batches]
        return np.concatenate([np.broadcast_to(s, b.shape[1]) for s, b in zip(sums, batches)])
