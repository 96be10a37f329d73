"""Errors that are not independent and equal, for the ``errors=`` argument of `lm`."""

from conjugate_lm.likelihoods.serial import ar1
from conjugate_lm.likelihoods.unequal import unequal

__all__ = ["ar1", "unequal"]
