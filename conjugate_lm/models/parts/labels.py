"""The levels of groupings and series."""

from conjugate_lm.formula.labels import Labels

__all__ = ["Labels"]
