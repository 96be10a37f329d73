"""Arithmetic in which a boolean is 0 or 1, and whole numbers stay exact but never overflow."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from conjugate_lm.base import InputError

# numpy does these as logic on booleans, or in half precision.
_ARITHMETIC = {
    *("add", "sub", "truediv", "floordiv", "mod", "pow", "neg", "pos"),
    *("radd", "rsub", "subtract", "div", "divide", "diff"),
}
# These numpy functions take booleans to the right booleans.
_LOGIC = ("logical_", "bitwise_", "invert", "maximum", "minimum", "multiply", "absolute")
# On whole numbers these work bit by bit, where people mean a power or a negation.
_FOR_BOOLEANS_ONLY = (operator.xor, operator.invert)
_LARGEST_WHOLE = 2.0**62


def apply(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call an operator, a function or a column's method."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", "")
    if isinstance(function, np.ufunc) and len(arguments) > function.nin:
        # numpy would take the spare argument as the place to write its result.
        raise InputError(
            f"{name} takes {function.nin} of the {len(arguments)} arguments given. Nest the calls, "
            "as in np.maximum(a, np.maximum(b, c)), and for a base write I(log(x) / log(2))."
        )
    if isinstance(owner, pd.Series | np.ndarray):
        function, arguments = _method(name), (owner, *arguments)
    if name in _ARITHMETIC or (isinstance(function, np.ufunc) and not name.startswith(_LOGIC)):
        arguments = as_floats(arguments, "b")
    if function in _FOR_BOOLEANS_ONLY:
        arguments = as_floats(arguments, "iu")
    if not _holds(arguments, "iu"):
        return function(*arguments, **options)

    # Floats show whether whole numbers would overflow or be truncated.
    try:
        in_floats = function(*as_floats(arguments, "iu"), **options)
    except (TypeError, ValueError, IndexError):
        return function(*arguments, **options)
    if not _holds(in_floats, "f"):
        return function(*arguments, **options)
    if is_whole(in_floats):
        # numpy refuses a negative power of whole numbers.
        with contextlib.suppress(ValueError):
            if _holds(exact := function(*arguments, **options), "iu"):
                return exact
    return in_floats


def as_floats(value: Any, kinds: str) -> Any:
    """Convert arrays of these kinds of dtype, also inside lists and tuples."""
    if type(value) in (list, tuple):
        return type(value)(as_floats(item, kinds) for item in value)
    return value.astype(float) if _holds(value, kinds) else value


def is_whole(values: Any, axis: tuple[()] | None = None) -> Any:
    """Whether floats are whole numbers that int64 can hold; each on its own with ``axis=()``."""
    values = np.asarray(values, dtype=float)
    return ((values == np.rint(values)) & (np.abs(values) < _LARGEST_WHOLE)).all(axis=axis)


def _holds(value: Any, kinds: str) -> bool:
    if type(value) in (list, tuple):
        return any(_holds(item, kinds) for item in value)
    return isinstance(value, pd.Series | np.ndarray | np.generic) and value.dtype.kind in kinds


def _method(name: str) -> Callable[..., Any]:
    return lambda owner, *arguments, **options: getattr(owner, name)(*arguments, **options)
