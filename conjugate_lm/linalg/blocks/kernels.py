"""Compiled loops over the sparse entries of crossed groupings. Only lower triangles are filled."""

import numpy as np

from conjugate_lm.base import Array
from conjugate_lm.base.compiled import compiled


@compiled()
def add_products(
    columns: np.ndarray,
    crossed: Array,
    slots: np.ndarray,
    leading: Array,
    dense: Array,
    leading_crossed: Array,
    rest: Array,
) -> None:
    """Add each product that involves a crossed entry to `leading_crossed` and `rest`."""
    nodes, rows, entries = crossed.shape
    first_dense = rest.shape[1] - dense.shape[2]
    for node in range(nodes):
        for row in range(rows):
            for a in range(entries):
                column, value = columns[row, a], crossed[node, row, a]
                for b in range(entries):
                    if columns[row, b] >= column:
                        rest[node, columns[row, b], column] += value * crossed[node, row, b]
                for b in range(dense.shape[2]):
                    rest[node, first_dense + b, column] += value * dense[node, row, b]
                for b in range(leading.shape[2]):
                    leading_crossed[node, slots[row, a], b] += value * leading[node, row, b]


@compiled()
def eliminate_leading(
    starts: np.ndarray, columns: np.ndarray, products: Array, gains: Array, left: Array, rest: Array
) -> None:
    """Subtract what the leading effects explain from the crossed columns of `rest`.

    `products` and `gains` have shape (nodes, slots, k), and `left` (nodes, levels, k, dense).
    """
    nodes, levels, k, width = left.shape
    first_dense = rest.shape[1] - width
    for node in range(nodes):
        for level in range(levels):
            for a in range(starts[level], starts[level + 1]):
                row = rest[node, columns[a]]
                for effect in range(k):
                    value = products[node, a, effect]
                    for b in range(starts[level], a + 1):
                        row[columns[b]] -= value * gains[node, b, effect]
                    for b in range(width):
                        rest[node, first_dense + b, columns[a]] += (
                            value * left[node, level, effect, b]
                        )


@compiled()
def project_crossed(
    columns: np.ndarray,
    crossed: Array,
    levels: np.ndarray,
    leading: Array,
    starts: np.ndarray,
    met: np.ndarray,
    gains: Array,
    inverse: Array,
    regression: Array,
    dense: Array,
) -> Array:
    """Move each row's crossed entries into `dense`, and return the variance that they add.

    `levels` has shape (rows, terms) and `leading` (nodes, rows, terms, k). `inverse` is that of
    the crossed block, and `regression` is the dense columns' on it.
    """
    nodes, rows, entries = crossed.shape
    longest = entries + levels.shape[1] * np.diff(starts).max()
    at, values = np.empty(longest, np.int64), np.empty(longest)
    variance = np.zeros((nodes, rows))
    for node in range(nodes):
        for row in range(rows):
            at[:entries], values[:entries], count = columns[row], crossed[node, row], entries
            for term in range(levels.shape[1]):
                for slot in range(starts[levels[row, term]], starts[levels[row, term] + 1]):
                    at[count], values[count] = met[slot], 0.0
                    for effect in range(gains.shape[2]):
                        values[count] -= (
                            leading[node, row, term, effect] * gains[node, slot, effect]
                        )
                    count += 1
            for a in range(count):
                total = 0.0
                for b in range(count):
                    total += inverse[node, at[a], at[b]] * values[b]
                variance[node, row] += values[a] * total
                for b in range(dense.shape[2]):
                    dense[node, row, b] -= values[a] * regression[node, at[a], b]
    return variance
