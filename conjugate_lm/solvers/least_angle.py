"""Least-angle regression, and the lasso path by the same steps.

Between two knots, the active slopes are ``ols − level·direction`` and every column's correlation
with the residual is ``offset + level·slope``, where `level` is the active columns' correlation.
Both come afresh from a QR decomposition at each knot, so errors do not build up.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from conjugate_lm.base import Array
from conjugate_lm.linalg import RANK_TOLERANCE, column_norms, solve

_TIE = 1 - 1e-10


class Knots(NamedTuple):
    """`coefs` has shape (p, knots). `active` lists the last knot's columns as they entered."""

    levels: Array
    active: list[int]
    coefs: Array
    finished: bool


class _ActiveSet:
    """Some columns of A, and their QR decomposition."""

    def __init__(self, A: Array, sizes: Array, members: list[int]) -> None:
        self.A, self.sizes, self.members = A, sizes, members
        self.q, self.r = np.linalg.qr(A[:, members])

    def remainder(self, vectors: Array) -> Array:
        for _ in range(2):
            vectors = vectors - self.q @ (self.q.T @ vectors)
        return vectors

    def rounding(self, columns: int | np.ndarray) -> Array:
        """Return what rounding may leave of columns that the members span."""
        combinations = np.abs(solve(self.r, self.q.T @ self.A[:, columns]))
        return RANK_TOLERANCE * (self.sizes[columns] + self.sizes[self.members] @ combinations)

    def add(self, j: int) -> None:
        """Add a column, unless the members already span it."""
        column = self.A[:, j]
        rest = self.remainder(column)
        length = np.linalg.norm(rest)
        if length > self.rounding(j):
            self.q, self.r = np.column_stack([self.q, rest / length]), np.pad(self.r, (0, 1))
            self.r[:, -1] = self.q.T @ column
            self.members.append(j)


def least_angle(
    A: Array, b: Array, lasso: bool, floor: float, max_features: int, uncentred: Array | float = 0
) -> Knots:
    """Follow the path from zero until the level reaches `floor` or the active set is full.

    `uncentred` holds the columns' norms before any centring, which set their rounding errors.
    """
    p = A.shape[1]
    norms = column_norms(A)
    sizes = np.maximum(100 * norms, uncentred)
    rounding = RANK_TOLERANCE * np.linalg.norm(b)
    active = _ActiveSet(A, sizes, [])
    correlation = A.T @ b
    correlation[np.abs(correlation) <= rounding * norms] = 0.0
    level = float(np.abs(correlation).max())
    signs, tied = np.sign(correlation), np.abs(correlation) >= level * _TIE
    knots = {max(level, floor): np.zeros(p)}
    finished = True
    for _ in range(50 * min(A.shape) + 50):
        if level <= floor:
            break
        tied[active.members] = False
        entering = np.flatnonzero(tied)
        if lasso:
            entering = _admissible(active, b, entering, signs / np.where(norms, norms, 1), rounding)
        room = max_features - len(active.members)
        if len(entering) and not room:
            break
        for j in entering:
            if len(active.members) < max_features:
                active.add(int(j))

        members = active.members
        half = solve(active.r, signs[members], transposed=True)
        ols, direction = solve(active.r, active.q.T @ b), solve(active.r, half)
        offset, slope = np.array([active.remainder(b), active.q @ half]) @ A
        offset[np.abs(offset) <= rounding * norms] = 0.0
        ols[np.abs(ols) * norms[members] <= rounding / 100] = 0.0

        # The level at which each column next joins the tie, or each slope next vanishes.
        side, events = np.sign(offset), np.zeros(p)
        enters = (side != 0) & ~(tied & (side == signs))
        events[enters] = np.abs(offset[enters]) / np.maximum(1 - (side * slope)[enters], 1e-300)
        drops = lasso & (ols * signs[members] < 0) & ~tied[members]
        events[members] = np.divide(ols, direction, out=np.zeros_like(ols), where=drops)
        level = max(min(float(events.max()), level), floor)

        arrived = (events >= level * _TIE) & (events > 0)
        coef = np.zeros(p)
        coef[members] = np.where(arrived[members], 0.0, ols - level * direction)
        knots[level] = coef
        correlation = offset + level * slope
        tied = arrived | (np.abs(correlation) >= level * _TIE)
        signs = np.where(np.isin(np.arange(p), members), signs, np.sign(correlation))
        if arrived[members].any():
            active = _ActiveSet(A, sizes, [j for j in members if not arrived[j]])
    else:
        finished = False
    return Knots(
        np.array(list(knots)), active.members, np.transpose(list(knots.values())), finished
    )


def _admissible(
    active: _ActiveSet, b: Array, tied: np.ndarray, scale: Array, rounding: float
) -> np.ndarray:
    """Choose the tied columns whose slopes would grow with the sign of their correlation."""
    columns = active.remainder(active.A[:, tied] * scale[tied])
    outside = column_norms(columns) > active.rounding(tied) * np.abs(scale[tied])
    if not outside.any():
        return tied[outside]
    return tied[outside][nnls(columns[:, outside], active.remainder(b))[0] > rounding]
