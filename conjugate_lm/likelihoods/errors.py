"""Errors that are not independent, equal and normal, for the ``errors=`` argument of `lm`."""

from conjugate_lm.likelihoods.serial import ar1
from conjugate_lm.likelihoods.student import student_t
from conjugate_lm.likelihoods.unequal import unequal

__all__ = ["ar1", "student_t", "unequal"]
