"""What a formula says, once it has been read."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from conjugate_lm.base.errors import InputError
from conjugate_lm.formula.expression import Expression


class Term(NamedTuple):
    """A product of factors, times a number. The intercept has no factors."""

    factors: tuple[Expression, ...]
    scale: float = 1.0

    @property
    def name(self) -> str:
        number = [] if self.scale == 1 else [f"{self.scale:g}"]
        return ":".join([*number, *(factor.name for factor in self.factors)]) or "1"

    @property
    def key(self) -> frozenset[str]:
        """The factors' names, in no order."""
        return frozenset(factor.name for factor in self.factors)


class GroupTerm(NamedTuple):
    """``(effects | by)``, with one factor in `by` for each part of ``a:b``."""

    effects: list[Term]
    by: Term
    correlated: bool


class SmoothTerm(NamedTuple):
    """``s(x, k=knots)``. Its linear part is among the ordinary terms."""

    x: Expression
    knots: int


class NoiseTerms(NamedTuple):
    """What the errors read: the terms of log σ as text, and the columns of time and series.

    `step` is the length of one step in time: a number, a time span or a pandas frequency.
    """

    spread: str | None = None
    time: str | None = None
    series: str | None = None
    step: Any = None

    @classmethod
    def of(cls, errors: object) -> "NoiseTerms":
        """Join what the user gave as ``errors=``: nothing, one statement, or a list of them."""
        given = [] if errors is None else [errors] if isinstance(errors, cls) else errors
        if isinstance(given, list | tuple) and all(isinstance(each, cls) for each in given):
            stated = [[each for each in field if each is not None] for field in zip(*given)]
            if all(len(field) <= 1 for field in stated):
                return cls(*(field[0] if field else None for field in stated))
        raise InputError(
            f"errors is {errors!r}. Give clm.errors.ar1(...), clm.errors.unequal(...), or a list "
            "with one of each."
        )


class Formula(NamedTuple):
    """A model's terms. Those of `spread` are for log σ, with an intercept that stands for σ."""

    response: list[Term]
    predictors: list[Term]
    groups: list[GroupTerm]
    smooths: list[SmoothTerm]
    spread: list[Term]
    time: str | None
    series: str | None
    step: Any = None

    @property
    def factors(self) -> list[Expression]:
        in_groups = [term for group in self.groups for term in (*group.effects, group.by)]
        order = [Expression.of_column(name) for name in (self.time, self.series) if name]
        return factors_of(
            [*self.response, *self.predictors, *in_groups, *self.spread, Term(tuple(order))]
        )

    @property
    def columns(self) -> list[str]:
        """The columns that the model reads."""
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @property
    def labels(self) -> set[str]:
        """The columns whose values are labels, even if they are numbers."""
        groupings = [factor.plain for group in self.groups for factor in group.by.factors]
        names = [*(factor.label for factor in self.factors), *groupings, self.series]
        return set(filter(None, names))

    @property
    def is_plain(self) -> bool:
        """Whether there are only ordinary terms, and independent errors of equal variance."""
        return not (self.groups or self.smooths or self.spread or self.time)


def factors_of(terms: Iterable[Term]) -> list[Expression]:
    """Return the distinct factors of some terms, in order."""
    return list({factor.name: factor for term in terms for factor in term.factors}.values())
