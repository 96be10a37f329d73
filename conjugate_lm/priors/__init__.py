"""Priors that people can state, for the ``prior=`` argument of `lm`."""

from conjugate_lm.priors.earlier_fit import from_fit
from conjugate_lm.priors.g_prior import g
from conjugate_lm.priors.normal_prior import normal
from conjugate_lm.priors.reference_prior import reference
from conjugate_lm.priors.ridge_prior import ridge

__all__ = ["from_fit", "g", "normal", "reference", "ridge"]


def __dir__() -> list[str]:
    return __all__
