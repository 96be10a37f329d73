"""From terms and a frame to a design matrix, the same way for training and new rows."""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from conjugate_lm.base.errors import InputError, warn
from conjugate_lm.base.inputs import Array, listing
from conjugate_lm.formula import limits
from conjugate_lm.formula.aliasing import columns_of
from conjugate_lm.formula.columns import ColumnType
from conjugate_lm.formula.evaluator import Rows
from conjugate_lm.formula.products import Block, Values, build_matrix
from conjugate_lm.formula.terms import Term, factors_of
from conjugate_lm.formula.variables import Variable
from conjugate_lm.linalg.split import Matrix, stacked

# Variables by name, each with whether its coding is reduced. Their columns are multiplied.
Product = tuple[tuple[str, bool], ...]


class Encoding:
    """Some terms: the columns that they read and, once learnt, the columns that they make."""

    def __init__(self, terms: list[Term], context: Mapping[str, Any]) -> None:
        self.terms, self._context = terms, context
        self.factors = factors_of(terms)
        self.columns = list(dict.fromkeys(name for f in self.factors for name in f.columns))
        self.labels = {factor.label for factor in self.factors if factor.label}
        self.has_intercept = any(not term.factors for term in terms)

    def learn(self, frame: pd.DataFrame) -> Matrix:
        """Fix levels and transforms from complete rows of plain columns; return their matrix."""
        rows = self._training = Rows.of(frame, {name: frame[name] for name in self.columns})
        self._types = {n: ColumnType(c, n in self.labels) for n, c in rows.columns.items()}
        self.variables = {f.name: Variable(f, rows, self._context) for f in self.factors}
        values = {name: variable.learn() for name, variable in self.variables.items()}
        self._require_room(len(frame))
        self._products = list(self._full_rank_products())
        limits.require_room(sum(self._width(p) for _, p in self._products), len(frame))
        self._left_out: set[str] = set()
        self._name_columns()
        if len(set(self.names)) < len(self.names):
            raise InputError(f"Some of {listing(self.names)} share a name. Rename that column.")
        self._note_single_levels()
        return self._matrix(values, frame.index)

    def encode(self, frame: pd.DataFrame, training: bool = False) -> Array:
        """Return `matrix` as an array."""
        return np.asarray(self.matrix(frame, training))

    def matrix(self, frame: pd.DataFrame, training: bool = False) -> Matrix:
        """Return the matrix of complete new rows, or of the `training` rows again."""
        if not len(frame):
            return np.empty((0, len(self.names)))
        # One fraction would turn its whole column into floats, for the other rows too.
        for name in {name for f in self.factors if not f.plain for name in f.columns}:
            odd = self._types[name].is_fractional(frame[name])
            if odd.any() and not odd.all():
                both = stacked(self.matrix(frame[~odd]), self.matrix(frame[odd]))
                return both[np.argsort(np.argsort(odd, kind="stable"))]
        rows = Rows.of(frame, {n: self._types[n].conform(frame[n]) for n in self.columns})
        values = {name: each.values(rows, training) for name, each in self.variables.items()}
        return self._matrix(values, frame.index)

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the columns of complete rows, with the kinds that they had in training."""
        columns = {name: self._types[name].conform(frame[name]) for name in self.columns}
        return pd.DataFrame(columns, frame.index)

    def is_categorical(self, column: str) -> bool:
        """Whether a column of the data holds labels or truth values."""
        return column in self.labels or self._training.columns[column].dtype.kind not in "fiu"

    def levels(self, column: str) -> list[Any]:
        """Return a column's distinct training values, in the order of its coding if it has one."""
        seen = list(self._types[column].levels.values)
        for variable in self.variables.values():
            coded = variable.levels or []
            if variable.expression.columns == [column] and set(seen) <= set(coded):
                return sorted(seen, key={level: at for at, level in enumerate(coded)}.__getitem__)
        return seen

    def part(self, terms: list[Term], recoded: bool = False) -> Self:
        """Return the encoding of some terms alone, which reads only their columns.

        They keep their coding, unless they are `recoded` as if the other terms were absent.
        """
        part = copy.copy(self)
        Encoding.__init__(part, terms, self._context)
        part.variables = {factor.name: self.variables[factor.name] for factor in part.factors}
        own = [(term, product) for term, product in self._products if term in terms]
        part._products = list(part._full_rank_products()) if recoded else own  # noqa: SLF001
        part._name_columns()  # noqa: SLF001
        return part

    @property
    def unrepeatable(self) -> str | None:
        """The name of a factor that would mean something else in new rows, if there is one."""
        return next((n for n, v in self.variables.items() if v.depends_on_other_rows), None)

    def with_context(self, context: Mapping[str, Any]) -> Self:
        """Return this encoding with other values for the names that it borrows."""
        other = copy.copy(self)
        other.variables = {n: each.with_context(context) for n, each in self.variables.items()}
        return other

    def with_knots_in(self, frame: pd.DataFrame) -> Self:
        """Return this encoding with its splines learnt from other complete rows."""
        other = copy.copy(self)
        rows = Rows.of(frame, {name: frame[name] for name in self.columns})
        splines = {f.name: Variable(f, rows, self._context) for f in self.factors if f.has_knots}
        for variable in splines.values():
            variable.learn()
        other.variables = self.variables | splines
        return other

    def keeping(self, kept: np.ndarray) -> Self:
        """Return this encoding with the marked columns alone."""
        result = copy.copy(self)
        result._left_out = set(itertools.compress(self.names, ~kept))  # noqa: SLF001
        result._name_columns()  # noqa: SLF001
        return result

    def spelt_as(self, other: "Encoding") -> Self:
        """Return this encoding with the levels that another shares written as they are there."""
        result = copy.copy(self)
        result.variables = {
            name: own.spelt_as(other.variables.get(name, own))
            for name, own in self.variables.items()
        }
        result._name_columns()  # noqa: SLF001
        return result

    def _name_columns(self) -> None:
        self.names: list[str] = []
        self.positions: dict[str, list[int]] = {}
        self._all_names: list[str] = []
        for term, product in self._products:
            for name in self._names_of(product):
                self._all_names.append(name)
                if name not in self._left_out:
                    self.positions.setdefault(term.name, []).append(len(self.names))
                    self.names.append(name)

    def _require_room(self, rows: int) -> None:
        for term in self.terms:
            variables = [self.variables[factor.name] for factor in term.factors]
            sizes = [len(v.levels) for v in variables if v.levels is not None]
            limits.require_few_levels(term.name, math.prod(sizes), rows, rows in sizes)
            full = tuple((variable.name, False) for variable in variables)
            limits.require_room_for_term(term.name, self._width(full), rows)

    def _full_rank_products(self) -> Iterator[tuple[Term, Product]]:
        """Give each term the columns that earlier terms do not span, as patsy and formulaic do.

        A variable that spans the intercept is the intercept plus its reduced coding. Multiplied
        out, a term is a sum of such pieces; those not seen before are its own.
        """
        spanned: set[frozenset[tuple[str, bool]]] = set()
        for term in self.terms:
            choices = [
                [[(f.name, True)], []]
                if self.variables[f.name].spans_intercept
                else [[(f.name, False)]]
                for f in term.factors
            ]
            pieces = [tuple(itertools.chain(*each)) for each in itertools.product(*choices)]
            own = [piece for piece in pieces if frozenset(piece) not in spanned]
            spanned.update(map(frozenset, own))
            yield from ((term, product) for product in _merged(own))

    def _width(self, product: Product) -> int:
        return math.prod(len(self.variables[name].names(reduced)) for name, reduced in product)

    def _names_of(self, product: Product) -> list[str]:
        each = [self.variables[name].names(reduced) for name, reduced in reversed(product)]
        return [
            ":".join(reversed(parts)) if parts else "Intercept"
            for parts in itertools.product(*each)
        ]

    def _matrix(self, values: Values, labels: pd.Index) -> Matrix:
        blocks = [
            Block([(self.variables[n], r) for n, r in product], term.scale, self._width(product))
            for term, product in self._products
        ]
        matrix = build_matrix(blocks, values, labels, self._all_names, len(self._training.labels))
        return (
            columns_of(matrix, np.isin(self._all_names, self.names)) if self._left_out else matrix
        )

    def _note_single_levels(self) -> None:
        for variable in self.variables.values():
            if variable.levels is not None and len(variable.levels) == 1 and self.has_intercept:
                column = variable.expression.plain or variable.expression.label
                subject = f"Column {column!r}" if column else f"The term {variable.name}"
                warn(f"{subject} has a single level in the rows used, so it has no effect.")


def _merged(pieces: list[Product]) -> list[Product]:
    """Join each piece that has a reduced variable to the same piece without it, as a full one."""
    done: list[Product] = []
    for piece in sorted(pieces, key=len):
        for earlier in done:
            extra = set(piece) - set(earlier)
            if len(piece) == len(earlier) + 1 and len(extra) == 1 and extra.copy().pop()[1]:
                joined = tuple((n, reduced and (n, True) not in extra) for n, reduced in piece)
                done = _merged([*(other for other in done if other != earlier), joined])
                break
        else:
            done.append(piece)
    return done
