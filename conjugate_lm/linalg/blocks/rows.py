"""Rows of the three blocks, and their cross-products."""

from typing import NamedTuple

import numpy as np

from conjugate_lm.base import Array


class BlockRows(NamedTuple):
    """Rows that hold only their non-zero entries.

    Row i has `leading[i]`, of length k, in the columns of `level[i]`; `crossed[i]` in the crossed
    `columns[i]`; and `dense[i]`.
    """

    level: np.ndarray
    leading: Array
    columns: np.ndarray
    crossed: Array
    dense: Array

    def take(self, at: np.ndarray | slice) -> "BlockRows":
        return BlockRows(*(array[at] for array in self))

    def scaled(self, factors: Array) -> "BlockRows":
        """Multiply each row by a number."""
        leading, crossed, dense = (
            a * factors[:, None] for a in (self.leading, self.crossed, self.dense)
        )
        return BlockRows(self.level, leading, self.columns, crossed, dense)


class Combination(NamedTuple):
    """Sums of rows, with `factors` of shape (nodes, rows) for each of the `terms`."""

    terms: list[BlockRows]
    factors: list[Array]

    def columns(self) -> np.ndarray:
        return np.hstack([term.columns for term in self.terms])

    def crossed(self) -> Array:
        return np.concatenate([f[..., None] * t.crossed for t, f in zip(*self)], axis=-1)

    def total(self, block: str) -> Array:
        """Return the sums of "leading" or "dense", of shape (nodes, rows, columns)."""
        first, *rest = (f[..., None] * getattr(t, block) for t, f in zip(*self))
        return sum(rest, first)


class Layout(NamedTuple):
    """Which crossed columns meet each leading level: ``columns[starts[j]:starts[j + 1]]``."""

    levels: int
    crossed: int
    starts: np.ndarray
    columns: np.ndarray
    # For each entry of each row, its place in `columns`.
    slots: np.ndarray

    @classmethod
    def of(cls, terms: list[BlockRows], levels: int, crossed: int) -> "Layout":
        keys = terms[0].level[:, None] * crossed + np.hstack([term.columns for term in terms])
        pairs, slots = np.unique(keys, return_inverse=True)
        starts = np.searchsorted(pairs, np.arange(levels + 1) * crossed)
        return cls(levels, crossed, starts, pairs % max(crossed, 1), slots.reshape(keys.shape))


class Products(NamedTuple):
    """Cross-products of the rows. Small axes come first, so that numpy's loops are long.

    `leading` has shape (k, k, nodes, levels), `leading_dense` (k, dense, nodes, levels), and
    `leading_crossed` (nodes, slots, k). `rest` is the lower triangle for the other two blocks.
    """

    leading: Array
    leading_dense: Array
    leading_crossed: Array
    rest: Array


def cross_products(rows: Combination, layout: Layout) -> Products:
    """Return the products of rows that are sorted by level."""
    leading, dense, level = rows.total("leading"), rows.total("dense"), rows.terms[0].level
    (nodes, _, k), size = leading.shape, layout.crossed + dense.shape[-1]
    rest = np.zeros((nodes, size, size))
    rest[:, layout.crossed :, layout.crossed :] = dense.swapaxes(1, 2) @ dense
    leading_crossed = np.zeros((nodes, len(layout.columns), k))
    if layout.crossed:
        from conjugate_lm.linalg.blocks import kernels

        entries = rows.columns(), rows.crossed(), layout.slots
        kernels.add_products(*entries, leading, dense, leading_crossed, rest)
    own, shared = (
        level_products(leading, other, level, layout.levels) for other in (leading, dense)
    )
    return Products(own, shared, leading_crossed, rest)


def level_products(left: Array, right: Array, level: np.ndarray, levels: int) -> Array:
    """Return leftᵀ right in each level, of shape (left columns, right columns, nodes, levels)."""
    firsts = np.flatnonzero(np.diff(level, prepend=-1))
    sums = np.zeros((left.shape[-1], right.shape[-1], len(left), levels))
    for column, each in enumerate(sums):
        within = np.add.reduceat(left[..., column, None] * right, firsts, axis=1)
        each[..., level[firsts]] = within.transpose(2, 0, 1)
    return sums


def compress(terms: list[BlockRows], kinds: np.ndarray) -> tuple[list[BlockRows], np.ndarray]:
    """Replace each large cell of alike rows by its triangular factor, and sort by level.

    Rows are alike if they have the same kind and the same columns. Any one combination of their
    terms has the same cross-products afterwards. Also returns a source row for each new one.
    """
    keys = np.column_stack([terms[0].level, kinds, *(term.columns for term in terms)])
    order = np.lexsort(keys.T[::-1])
    starts = np.flatnonzero(np.r_[True, np.diff(keys[order], axis=0).any(axis=1)])
    blocks = [block for term in terms for block in (term.leading, term.crossed, term.dense)]
    values = np.hstack(blocks)[order]
    width, kept = values.shape[1], np.ones(len(order), dtype=bool)
    stops = np.r_[starts[1:], len(order)]
    large = stops - starts > 2 * width
    for start, stop in zip(starts[large], stops[large]):
        values[start : start + width] = np.linalg.qr(values[start:stop], mode="r")
        kept[start + width : stop] = False
    parts = np.split(values[kept], np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)
    source = order[kept]
    return [
        BlockRows(term.level[source], leading, term.columns[source], crossed, dense)
        for term, leading, crossed, dense in zip(terms, parts[::3], parts[1::3], parts[2::3])
    ], source
