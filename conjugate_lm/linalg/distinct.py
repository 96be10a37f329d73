"""Rows that repeat each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from conjugate_lm.base import Array
from conjugate_lm.linalg.split import Matrix, SplitMatrix


class Distinct(NamedTuple):
    """The `firsts` of each kind of row, how many there are of each, and every row's kind."""

    firsts: np.ndarray | slice
    counts: Array
    kinds: np.ndarray | slice


def distinct_rows(blocks: Sequence[Matrix]) -> Distinct:
    """Sort rows into kinds. `blocks` are columns and matrices, side by side.

    If few rows repeat, each is its own kind, by a slice, so that nothing is copied for little gain.
    """
    rows = len(blocks[0])
    kinds = np.zeros(rows, dtype=int)
    for column in (column for block in blocks for column in _columns(block)):
        codes, values = pd.factorize(column)
        if len(values) > 1:
            kinds, values = pd.factorize(kinds * len(values) + codes)
        if len(values) > 0.7 * rows:
            return Distinct(slice(None), np.ones(rows), slice(None))
    # Kinds are numbered as they first appear.
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1))
    return Distinct(firsts, np.bincount(kinds).astype(float), kinds)


def _columns(block: Matrix) -> Sequence[Array]:
    if not isinstance(block, SplitMatrix):
        return list(np.atleast_2d(block.T))
    # A sparse row is its first entry and that entry's place, then its second, and so on.
    entries = block.sparse.tocoo()
    rank = np.arange(entries.nnz) - block.sparse.indptr[entries.row]
    packed = np.zeros((2, rank.max(initial=0) + 1, len(block)))
    packed[:, rank, entries.row] = entries.data, entries.col
    return [*block.dense.T, *packed[0], *packed[1]]
