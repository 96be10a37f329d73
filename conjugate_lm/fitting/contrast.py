"""A contrast: a frozen distribution that prints as an estimate with its interval."""

from typing import Any

import pandas as pd

from conjugate_lm.base.presentation import Block, Displayed
from conjugate_lm.distributions import Frozen, Marginals, freeze
from conjugate_lm.distributions.freezing import FrozenMarginals
from conjugate_lm.distributions.scipy_classes import Univariate
from conjugate_lm.fitting import tables


def printed(marginal: Marginals, expression: str, response: str) -> Frozen:
    """Freeze a scalar distribution, under the name that it prints with."""
    plain = freeze(marginal)
    result = (
        _PrintedMixture(marginal)
        if isinstance(plain, FrozenMarginals)
        else _PrintedStudent(plain.dist, **plain.kwds)
    )
    result.expression, result.response = expression, response
    return result


class _Printed(Displayed):
    expression: str
    response: str

    def _blocks(self: Frozen) -> list[Block]:
        row = pd.DataFrame(tables.describe(self, 0.95), [self.expression], tables.SUMMARY_COLUMNS)
        return [f"Contrast in {self.response}; 95% interval", row]


class _PrintedStudent(_Printed, Univariate):
    pass


class _PrintedMixture(_Printed, FrozenMarginals):
    def __reduce__(self) -> tuple[Any, ...]:
        return printed, (self._marginals, self.expression, self.response)
